// Which findings a fix may act on, and in which order.
import type { Action, Finding, RuleName } from "../../../../model/audit.ts";
import { isOurFinalizer } from "../../../../model/keys.ts";
import { CLAIM, POD, RECORD_KINDS } from "../facts/kinds.ts";

export interface Step extends Pick<Action, "deletes" | "releases"> {
  readonly finding: Finding;
}

export interface Plan {
  /** Each stage is over before the next begins, since pods hold claims and records, and all of those hold runs. */
  readonly stages: readonly (readonly Step[])[];
  /** The leaks that it leaves, and why. */
  readonly left: readonly { readonly finding: Finding; readonly because: "manual" | "unnamed" | "max" }[];
}

export function planFixes(findings: readonly Finding[], named: readonly RuleName[], max: number): Plan {
  const stages: Step[][] = [[], [], []];
  const left: Plan["left"][number][] = [];
  const planned = new Set<string>();
  const leaks = findings.filter(({ severity }) => severity === "leak");
  for (const finding of leaks.sort((a, b) => stageOf(a) - stageOf(b))) {
    const { action, rule, uid } = finding;
    if (action?.needsNaming && !named.includes(rule)) left.push({ finding, because: "unnamed" });
    else if (action && planned.size >= max) left.push({ finding, because: "max" });
    else if (!action?.after.every((pod) => planned.has(pod))) left.push({ finding, because: "manual" });
    else {
      // Another engine's finalizer comes off a pod only under its own rule, even if the pod is deleted.
      const mayRelease = finding.kind !== POD.name || named.includes("stuck-finalizer");
      const releases = action.releases.filter((name) => mayRelease || isOurFinalizer(name));
      stages[stageOf(finding)]?.push({ finding, deletes: action.deletes, releases });
      planned.add(uid);
    }
  }
  return { stages, left };
}

function stageOf({ kind }: Finding): number {
  if (kind === POD.name) return 0;
  return [CLAIM, ...RECORD_KINDS].some(({ name }) => name === kind) ? 1 : 2;
}
