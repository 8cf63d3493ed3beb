import type { LabelSelector } from "./schema/kubernetes.ts";

type Requirement = NonNullable<LabelSelector["matchExpressions"]>[number];

const TERM =
  /^(?<not>!)?\s*(?<key>[\w./-]+)(?:\s*(?<sign>==?|!=)\s*(?<value>[\w.-]*)|\s+(?<set>in|notin)\s*\((?<values>[\w.,\s-]*)\))?$/;

export const SELECTOR_FORMS = `KEY=VALUE, KEY!=VALUE, KEY, !KEY, "KEY in (A,B)" or "KEY notin (A,B)", joined by commas`;

function parseTerm(term: string): Requirement | undefined {
  const { not, key, sign, value = "", set, values = "" } = TERM.exec(term.trim())?.groups ?? {};
  if (key === undefined || (not && (sign ?? set))) return undefined;
  if (sign) return { key, operator: sign === "!=" ? "NotIn" : "In", values: [value] };
  if (set)
    return { key, operator: set === "in" ? "In" : "NotIn", values: values.split(",").map((each) => each.trim()) };
  return { key, operator: not ? "DoesNotExist" : "Exists" };
}

/** As kubectl spells it. Undefined if it is malformed. */
export function parseSelector(text: string): LabelSelector | undefined {
  const terms = text.split(/,(?![^()]*\))/).map(parseTerm);
  return terms.every((term) => term !== undefined) ? { matchExpressions: terms } : undefined;
}

/** Reads `KEY=VALUE`, joined by commas. Undefined if it is malformed. */
export function parsePairs(text: string): Record<string, string> | undefined {
  const pairs = text.split(",").map((pair) => /^([^=]+)=([^=]*)$/.exec(pair));
  return pairs.every((pair) => pair !== null)
    ? Object.fromEntries(pairs.map(([, key = "", value = ""]) => [key, value]))
    : undefined;
}

export function requirementsOf({ matchLabels = {}, matchExpressions = [] }: LabelSelector = {}): Requirement[] {
  const equalities = Object.entries(matchLabels).map(([key, value]) => ({ key, operator: "In", values: [value] }));
  return [...equalities, ...matchExpressions];
}

export function formatSelector(selector: LabelSelector | undefined): string {
  const terms = requirementsOf(selector).map(({ key, operator, values }) =>
    values ? `${key} ${operator.toLowerCase()} (${values.join()})` : operator === "Exists" ? key : `!${key}`,
  );
  return terms.join();
}

/** No selector, like an empty one, matches everything. An unknown operator matches nothing. */
export function matchesSelector(
  selector: LabelSelector | undefined,
  labels: Readonly<Record<string, string>> | undefined,
): boolean {
  const valueOf = (key: string): string | undefined => (labels && Object.hasOwn(labels, key) ? labels[key] : undefined);
  return requirementsOf(selector).every(({ key, operator, values }) => meets(valueOf(key), operator, values ?? []));
}

function meets(value: string | undefined, operator: string, values: readonly string[]): boolean {
  switch (operator) {
    case "In":
      return value !== undefined && values.includes(value);
    case "NotIn":
      return value === undefined || !values.includes(value);
    case "Exists":
      return value !== undefined;
    case "DoesNotExist":
      return value === undefined;
    default:
      return false;
  }
}
