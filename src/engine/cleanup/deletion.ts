// A child that has been deleted, until it is seen to be gone.
import type { Child } from "../../model/children/child.ts";
import { isAlive } from "../../model/children/pod-facts.ts";
import type { Action } from "../../model/effects.ts";
import { CLAIM_PROTECTION_FINALIZER, FINALIZERS } from "../../model/keys.ts";
import type { EngineSettings } from "../../model/run/settings.ts";
import { timeOf } from "../../model/time.ts";

/** The next step for one child, and where it stands. With no standing, work on it is under way. */
export interface Plan {
  readonly action?: Action;
  readonly wakeAt?: number;
  readonly standing?: { retained: string } | { blocked: string } | "waiting";
}

/** The garbage collector's own, which it removes at once. */
const PROPAGATION_FINALIZERS = ["orphan", "foregroundDeletion"];

export function foreignFinalizers({ metadata }: Child): string[] {
  return (metadata.finalizers ?? []).filter(
    (entry) =>
      entry !== FINALIZERS.result && entry !== CLAIM_PROTECTION_FINALIZER && !PROPAGATION_FINALIZERS.includes(entry),
  );
}

/** When we stop waiting for a node to confirm the end of a deleted pod. Infinity if it is not deleted. */
export function lostAt({ metadata }: Child, settings: EngineSettings): number {
  return (timeOf(metadata.deletionTimestamp) ?? Infinity) + settings.lostPodTimeoutMs;
}

export function awaitDeletion(child: Child, settings: EngineSettings, now: number): Plan {
  const action: Action = { type: "confirm", child };
  const theirs = foreignFinalizers(child);
  if (theirs.length > 0 && !(child.kind === "Pod" && isAlive(child))) {
    return { action, standing: { blocked: `held by the finalizer ${theirs.join(", ")}, which is not ours` } };
  }
  if (child.kind !== "Pod") return { action };
  if (now < lostAt(child, settings)) return { action, wakeAt: lostAt(child, settings) };
  return { action, standing: { blocked: `its node ${child.spec.nodeName} has not confirmed the deletion` } };
}
