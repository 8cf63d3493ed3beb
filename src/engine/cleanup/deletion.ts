// Getting rid of a child: stopping a pod, and waiting until what was deleted is seen to be gone.
import type { Child, Pod } from "../../model/children/child.ts";
import { gracePeriodMs, isAlive, isDeleting, isPending } from "../../model/children/pod-facts.ts";
import type { Action } from "../../model/effects.ts";
import { CLAIM_PROTECTION_FINALIZER, FINALIZERS } from "../../model/keys.ts";
import { stopReasonOf } from "../../model/record/stops.ts";
import type { EngineSettings } from "../../model/run/settings.ts";
import type { Stop } from "../../model/run/verdict.ts";
import { timeOf } from "../../model/time.ts";
import type { RunState } from "../state/run-state.ts";

/** The next step for one child, and its state. With no state, its cleanup is under way. */
export interface CleanupPlan {
  readonly action?: Action;
  readonly wakeAt?: number;
  readonly state?: { retained: string } | { blocked: string } | "waiting";
}

/** Kubernetes' garbage collector removes these itself, at once. */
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

export function awaitDeletion(child: Child, settings: EngineSettings, now: number): CleanupPlan {
  const action: Action = { type: "confirm", child };
  const theirs = foreignFinalizers(child);
  if (theirs.length > 0 && !(child.kind === "Pod" && isAlive(child))) {
    return { action, state: { blocked: `held by the finalizer ${theirs.join(", ")}, which is not ours` } };
  }
  if (child.kind !== "Pod") return { action };
  if (now < lostAt(child, settings)) return { action, wakeAt: lostAt(child, settings) };
  return { action, state: { blocked: `its node ${child.spec.nodeName} has not confirmed the deletion` } };
}

/** Stops live pods. A running one keeps its record and its logs, and is deleted only if it does not stop in time. */
export class PodStopper {
  readonly #state: RunState;
  /** By UID: when a pod that was asked to stop is deleted instead. */
  readonly #deleteAt = new Map<string, number>();

  constructor(state: RunState) {
    this.#state = state;
  }

  plan(pod: Pod, why: Stop): CleanupPlan {
    const { workQueue, children, ledger, record, settings } = this.#state;
    const { uid } = pod.metadata;
    if (isDeleting(pod)) return {};
    const isDenied = children.outbox.errorOf(uid)?.kind === "denied";
    const wakeAt = isDenied
      ? workQueue.now
      : (this.#deleteAt.get(uid) ?? workQueue.now + gracePeriodMs(pod) + settings.lostPodTimeoutMs);
    this.#deleteAt.set(uid, wakeAt);
    // A deleted pod loses its outputs, which may be all that tells a teardown what to remove.
    const isInHurry = record.isDeleting && !ledger.hasOpen("Teardown");
    if (isInHurry || isPending(pod) || workQueue.now >= wakeAt) {
      // It may have finished since we last heard of it, and is then not ours to delete.
      return { action: { type: "delete", child: pod, ifUnchanged: !record.isDeleting } };
    }
    return stopReasonOf(pod) === undefined ? { action: { type: "stop", child: pod, why }, wakeAt } : { wakeAt };
  }

  forget(uid: string): void {
    this.#deleteAt.delete(uid);
  }
}
