// Plans the next step for each child that no task uses. A plan depends only on the stored run and on the child as it is
// now, so cleanup takes the same path after every kind of ending, and after a restart.
import { type Budget, type Child, type Claim, keyOf, type Pod } from "../../model/children/child.ts";
import { containersOf, isAlive, isDeleting, isGated, onlyHelpersRun } from "../../model/children/pod-facts.ts";
import type { Action, Tie } from "../../model/effects.ts";
import { ANNOTATION, CLAIM_PROTECTION_FINALIZER, FINALIZERS, hasFinalizer } from "../../model/keys.ts";
import { generationsApart, isOfResetStep } from "../../model/run/generation.ts";
import { isDetached, isOrphaned, isOwnedBy, isTeardownPod, referenceToRun } from "../../model/run/ownership.ts";
import { claimRetention, podFate, type Retention, retentionOf } from "../../model/run/retention.ts";
import { executedSpec } from "../../model/run/spec.ts";
import { hasEnded, isFinal, type NodeStatus } from "../../model/run/stored-run.ts";
import { verdictOf } from "../../model/run/verdict.ts";
import { timeOf, wholeSeconds } from "../../model/time.ts";
import type { RunRecord } from "../state/record.ts";
import type { RunState } from "../state/run-state.ts";
import { isArtifactGcPod } from "./artifacts/batches.ts";
import { reviseArtifacts } from "./artifacts/stored.ts";
import { awaitDeletion, type CleanupPlan, type PodStopper } from "./deletion.ts";
import { KeptLogs } from "./kept-logs.ts";
import type { TeardownNeeds } from "./teardown-needs.ts";

/** Our own helpers end by themselves just after `main`. Stopping them would make a good pod look failed. */
const HELPER_LINGER_MS = 15_000;
/** How long a gated pod that no node names is left for whoever made it. */
const UNCLAIMED_POD_MS = 60_000;
const ORPHANED: CleanupPlan = { state: { retained: "the run was deleted with the Orphan policy" } };

/** Whether the run is being deleted in a way that leaves this child where it is. */
export function isLeftBehind(child: Child, { record }: Pick<RunState, "record">): boolean {
  if (!record.isDeleting || isArtifactGcPod(child) || isTeardownPod(child)) return false;
  const { uid, finalizers } = record.run.metadata;
  return (isOrphaned(child) && !isOwnedBy(child, uid)) || Boolean(finalizers?.includes("orphan"));
}

export class CleanupPlanner {
  readonly #state: RunState;
  readonly #stopper: PodStopper;
  readonly #teardowns: TeardownNeeds;
  readonly #keptLogs: KeptLogs;
  #cachedRetention: Retention | undefined;

  constructor(state: RunState, stopper: PodStopper, teardowns: TeardownNeeds) {
    this.#teardowns = teardowns;
    this.#state = state;
    this.#stopper = stopper;
    this.#keptLogs = new KeptLogs(state);
  }

  /** Defaults and templates are merged in while the run is Pending. */
  get #retention(): Retention {
    const { run, status } = this.#state.record;
    const retention = this.#cachedRetention ?? retentionOf(executedSpec(run));
    if (status.phase !== "Pending") this.#cachedRetention = retention;
    return retention;
  }

  planPod(pod: Pod): CleanupPlan {
    if (isTeardownPod(pod)) return this.#planTeardownPod(pod);
    const { workQueue, nodes, record } = this.#state;
    const node = nodes.begun(pod.metadata.annotations?.[ANNOTATION.nodeName] ?? "");
    reviseArtifacts(this.#state, pod, node);
    if (isOfLaterGeneration(pod, node, record)) return { state: "waiting" };
    const isRecorded = isFinal(record.status.phase) || (node !== undefined && hasEnded(node));
    if (!isRecorded && !isDeleting(pod) && isOfResetStep(pod, record)) return { action: deletion(pod) };
    // Nothing will lift its gate. If our copy of the run is old, though, another controller just has, or is about to.
    if (isGated(pod) && !isDeleting(pod)) {
      const wakeAt = node || isRecorded ? 0 : (timeOf(pod.metadata.creationTimestamp) ?? 0) + UNCLAIMED_POD_MS;
      if (workQueue.now < wakeAt) return { state: "waiting", wakeAt };
      return { action: { type: "delete", child: pod, ifUnchanged: !isRecorded } };
    }
    // It may have run, so a node must record its result first. No node will for a deleted pod of an earlier generation.
    const isDiscarded = isDeleting(pod) && generationsApart(pod, record.status) < 0;
    if (!isRecorded && !isGated(pod) && !isDiscarded) return { state: "waiting" };
    return this.#planSpent(pod, node, false);
  }

  /** It goes by its own node, whatever the run's phase, and is of no use once its try has been replaced or given up. */
  #planTeardownPod(pod: Pod): CleanupPlan {
    const { node, isOpen } = this.#teardowns.nodeOf(keyOf(pod)) ?? {};
    reviseArtifacts(this.#state, pod, node);
    if (isOpen && !isGated(pod)) return { state: "waiting" };
    if (isGated(pod) && !isDeleting(pod)) return { action: { type: "delete", child: pod, ifUnchanged: true } };
    return this.#planSpent(pod, node, !node || !hasEnded(node));
  }

  /** For a pod whose result nobody waits for any longer. */
  #planSpent(pod: Pod, node: NodeStatus | undefined, isUseless: boolean): CleanupPlan {
    const { workQueue, record, settings } = this.#state;
    const isHeld = hasFinalizer(pod.metadata, FINALIZERS.result);
    const action: Action | undefined = isHeld ? { type: "release", child: pod } : undefined;
    if (isDeleting(pod)) return action ? { action } : awaitDeletion(pod, settings, workQueue.now);
    if (isLeftBehind(pod, this.#state)) return action ? { action } : ORPHANED;
    if (isUseless || record.isDeleting || verdictOf(node)?.cleanupOnFailure) return this.#remove(pod, node);
    if (isAlive(pod)) return this.#stop(pod, node);
    if (action) return { action };

    const fate = podFate(this.#retention, { pod, node, status: record.status }, settings);
    if (fate === "undecided") return { state: "waiting" };
    if ("retainedBecause" in fate) return { state: { retained: fate.retainedBecause } };
    return workQueue.now < fate.deleteAt ? { state: "waiting", wakeAt: fate.deleteAt } : this.#remove(pod, node);
  }

  /** Claims and the disruption budget go last: once the run has ended, and its pods and teardowns are out of the way. */
  planShared(child: Claim | Budget, podsAreBusy: boolean): CleanupPlan {
    const { workQueue, record, settings } = this.#state;
    if (child.kind === "PersistentVolumeClaim") {
      const tie = this.tieDueFor(child);
      if (tie) return { action: { type: "tie", child, tie } };
    }
    const hasRunEnded = isFinal(record.status.phase);
    // A run that is retried makes its claims anew, and must first be rid of any that were already going.
    const isInTheWay = isDeleting(child) && !record.status.persistentVolumeClaims;
    if (!hasRunEnded && !isInTheWay) return { state: "waiting" };
    if (!isDeleting(child)) {
      if (isLeftBehind(child, this.#state)) return ORPHANED;
      const mayBeKept = child.kind === "PersistentVolumeClaim" && !record.isDeleting;
      const retained = mayBeKept ? claimRetention(this.#retention, record.status) : undefined;
      if (retained !== undefined) return { state: { retained } };
      const hold = this.#teardowns.holdOn(keyOf(child));
      if (hold?.state === "retained") return { state: { retained: hold.reason ?? "" } };
      return hold || podsAreBusy ? { state: "waiting" } : { action: deletion(child) };
    }
    if (child.kind === "PersistentVolumeClaim" && child.metadata.finalizers?.includes(CLAIM_PROTECTION_FINALIZER)) {
      if (podsAreBusy && hasRunEnded) return { state: "waiting" };
      // Kubernetes lifts the protection by itself unless a retained pod names the claim.
      return { action: { type: "unprotect", child, patient: !this.#isNamedByOwnPod(child) } };
    }
    return awaitDeletion(child, settings, workQueue.now);
  }

  /**
   * Kubernetes deletes what a run owns at once if that is deleted in the foreground, or without our finalizers. So a claim
   * has no owner while a teardown may mount it. It gets it back if it is to stay, and else is deleted as it is.
   */
  tieDueFor(claim: Claim): Tie | undefined {
    const { record, settings } = this.#state;
    if (settings.cannotOwnObjects || isDeleting(claim)) return undefined;
    if (isLeftBehind(claim, this.#state)) return isDetached(claim) ? "orphaned" : undefined;
    const { run, status } = record;
    if (this.#teardowns.claims.has(keyOf(claim))) return isOwnedBy(claim, run.metadata.uid) ? "detached" : undefined;
    if (!isDetached(claim) || record.isDeleting || !isFinal(status.phase)) return undefined;
    return claimRetention(this.#retention, status) === undefined ? undefined : referenceToRun(run);
  }

  #remove(pod: Pod, node: NodeStatus | undefined): CleanupPlan {
    return { action: (isTeardownPod(pod) ? undefined : this.#keptLogs.before(pod, node)) ?? deletion(pod) };
  }

  #stop(pod: Pod, node: NodeStatus | undefined): CleanupPlan {
    const wakeAt = (timeOf(node?.finishedAt) ?? 0) + HELPER_LINGER_MS;
    const isEnding = onlyHelpersRun(pod) && containersOf(pod).length > 0 && this.#state.workQueue.now < wakeAt;
    return isEnding ? { wakeAt } : this.#stopper.plan(pod, { message: "its step has ended" });
  }

  #isNamedByOwnPod({ metadata: { name } }: Claim): boolean {
    return this.#state.children.cache.some(
      (child) =>
        child.kind === "Pod" &&
        (child.spec.volumes ?? []).some((volume) => volume.persistentVolumeClaim?.claimName === name),
    );
  }
}

/**
 * Whether the pod shows that our copy of the run is stale: it has been retried since, under another controller.
 * Comparing generations is not enough, since a retry is dated by its client's clock.
 */
function isOfLaterGeneration(pod: Pod, node: NodeStatus | undefined, record: RunRecord): boolean {
  const endedAt = node?.finishedAt ?? record.status.finishedAt;
  if (record.isDeleting || !endedAt) return false;
  return generationsApart(pod, record.status) > 0 && pod.metadata.creationTimestamp > wholeSeconds(endedAt);
}

function deletion(child: Child): Action {
  return { type: "delete", child, ifUnchanged: false };
}
