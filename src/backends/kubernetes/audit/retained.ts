// What ended runs keep by policy.
import type { Retained } from "../../../model/audit.ts";
import { CLAIM } from "./facts/kinds.ts";
import type { Subject } from "./facts/subject.ts";
import { NOTHING, sumOf } from "./holdings.ts";

export function totalRetained(
  subjects: readonly Subject[],
  ownerOf: (subject: Subject) => Subject | undefined,
): Retained[] {
  const totals = new Map<string, Retained>();
  for (const subject of subjects) {
    const reason = retentionOf(subject, ownerOf(subject));
    if (reason === undefined) continue;
    const { count = 0, holds = NOTHING } = totals.get(reason) ?? {};
    totals.set(reason, { kind: subject.kind.name, reason, count: count + 1, holds: sumOf([holds, subject.holds]) });
  }
  return [...totals.values()].sort((a, b) => b.count - a.count);
}

function retentionOf(
  { kind, name, pod, deletion, owner: link }: Subject,
  owner: Subject | undefined,
): string | undefined {
  if (deletion || owner?.deletion || typeof link !== "object" || link.by !== "reference") return undefined;
  const { ending, claims } = owner?.run ?? {};
  if (pod) return pod.isLive ? undefined : ending?.keepsPods;
  return kind === CLAIM && claims?.names.includes(name) ? claims.keptBecause : undefined;
}
