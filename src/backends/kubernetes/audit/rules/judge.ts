// The scan and the check before a fix both come here, so they cannot disagree on what a leak is.
import { type Finding, RULES } from "../../../../model/audit.ts";
import type { Subject } from "../facts/subject.ts";
import type { Surroundings } from "../facts/surroundings.ts";
import { stuckClaim, uncollectedClaim } from "./claims.ts";
import { strayPod } from "./pods.ts";
import { ownerlessRecord } from "./records.ts";
import { stuckObject } from "./stuck.ts";
import type { Suspicion } from "./suspicion.ts";

export interface Moment {
  readonly now: number;
  readonly minAgeMs: number;
}

/** One at most, so that nothing is totalled twice. */
export async function suspect(subject: Subject, around: Surroundings, now: number): Promise<Suspicion | undefined> {
  return (
    (await stuckObject(subject, around, now)) ??
    (await strayPod(subject, around, now)) ??
    (await ownerlessRecord(subject, around)) ??
    (await stuckClaim(subject, around, now)) ??
    (await uncollectedClaim(subject, around))
  );
}

export async function judge(subject: Subject, around: Surroundings, moment: Moment): Promise<Finding | undefined> {
  return findingOf(subject, await suspect(subject, around, moment.now), moment);
}

/** Undefined while it is too young. */
export function findingOf(subject: Subject, suspicion: Suspicion | undefined, moment: Moment): Finding | undefined {
  if (!suspicion) return undefined;
  const { kind, namespace, name, uid, createdAt } = subject;
  const { rule, since, evidence, fix, action, holds = subject.holds, pods = [] } = suspicion;
  const ageMs = Math.max(0, moment.now - (since ?? createdAt));
  if (since !== undefined && ageMs < moment.minAgeMs) return undefined;
  return {
    rule,
    severity: RULES[rule].severity,
    kind: kind.name,
    namespace,
    name,
    uid,
    evidence,
    ageSeconds: Math.floor(ageMs / 1000),
    holds,
    pods: pods.map((pod) => pod.name),
    fix,
    action,
  };
}
