import { InvalidArgumentError } from "commander";
import type { LabelSelector } from "../../model/manifest/schema/kubernetes.ts";

type Requirement = NonNullable<LabelSelector["matchExpressions"]>[number];

const TERM =
  /^(?<not>!)?\s*(?<key>[\w./-]+)(?:\s*(?<sign>==?|!=)\s*(?<value>[\w.-]*)|\s+(?<set>in|notin)\s*\((?<values>[\w.,\s-]*)\))?$/;

function readTerm(term: string): Requirement {
  const { not, key, sign, value = "", set, values = "" } = TERM.exec(term.trim())?.groups ?? {};
  if (key === undefined || (not && (sign ?? set))) {
    throw new InvalidArgumentError(
      `Write KEY=VALUE, KEY!=VALUE, KEY, !KEY, "KEY in (A,B)" or "KEY notin (A,B)", joined by commas.`,
    );
  }
  if (sign) return { key, operator: sign === "!=" ? "NotIn" : "In", values: [value] };
  if (set)
    return { key, operator: set === "in" ? "In" : "NotIn", values: values.split(",").map((each) => each.trim()) };
  return { key, operator: not ? "DoesNotExist" : "Exists" };
}

/** As kubectl spells it. A repeated flag adds to the earlier one. */
export function readLabelSelector(text: string, earlier?: LabelSelector): LabelSelector {
  return { matchExpressions: [...(earlier?.matchExpressions ?? []), ...text.split(/,(?![^()]*\))/).map(readTerm)] };
}
