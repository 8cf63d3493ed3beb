// Plans the next step for each child that no task uses. A plan depends only on the stored run and on the child as it is
// now, so cleanup takes the same path after every kind of ending, and after a restart.
import type { Budget, Child, Claim, Pod } from "../../model/children/child.ts";
import { containersOf, isAlive, isDeleting, isGated, onlyHelpersRun } from "../../model/children/pod-facts.ts";
import type { Action } from "../../model/effects.ts";
import { ANNOTATION, CLAIM_PROTECTION_FINALIZER, FINALIZERS, hasFinalizer } from "../../model/keys.ts";
import { generationsApart, isOfResetStep } from "../../model/run/generation.ts";
import { isOrphaned } from "../../model/run/ownership.ts";
import { claimRetention, podFate, type Retention, retentionOf } from "../../model/run/retention.ts";
import { executedSpec } from "../../model/run/spec.ts";
import { hasEnded, isFinal, type NodeStatus } from "../../model/run/stored-run.ts";
import { verdictOf } from "../../model/run/verdict.ts";
import { timeOf, wholeSeconds } from "../../model/time.ts";
import type { RunRecord } from "../state/record.ts";
import type { RunState } from "../state/run-state.ts";
import { isArtifactGcPod } from "./artifacts/batches.ts";
import { awaitDeletion, type CleanupPlan, type PodStopper } from "./deletion.ts";
import { KeptLogs } from "./kept-logs.ts";

/** Our own helpers end by themselves just after `main`. Stopping them would make a good pod look failed. */
const HELPER_LINGER_MS = 15_000;
/** How long a gated pod that no node names is left for whoever made it. */
const UNCLAIMED_POD_MS = 60_000;
const ORPHANED: CleanupPlan = { state: { retained: "the run was deleted with the Orphan policy" } };

/** Whether the run is being deleted in a way that leaves this child where it is. */
export function isLeftBehind(child: Child, { record }: Pick<RunState, "record">): boolean {
  if (isArtifactGcPod(child)) return false;
  return record.isDeleting && (isOrphaned(child) || Boolean(record.run.metadata.finalizers?.includes("orphan")));
}

export class CleanupPlanner {
  readonly #state: RunState;
  readonly #stopper: PodStopper;
  readonly #keptLogs: KeptLogs;
  #cachedRetention: Retention | undefined;

  constructor(state: RunState, stopper: PodStopper) {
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
    const { workQueue, nodes, record, settings } = this.#state;
    const node = nodes.begun(pod.metadata.annotations?.[ANNOTATION.nodeName] ?? "");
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

    const isHeld = hasFinalizer(pod.metadata, FINALIZERS.result);
    const release: CleanupPlan | undefined = isHeld ? { action: { type: "release", child: pod } } : undefined;
    if (isDeleting(pod)) return release ?? awaitDeletion(pod, settings, workQueue.now);
    if (isLeftBehind(pod, this.#state)) return release ?? ORPHANED;
    if (record.isDeleting || verdictOf(node)?.cleanupOnFailure) return this.#remove(pod, node);
    if (isAlive(pod)) return this.#stop(pod, node);
    if (release) return release;

    const fate = podFate(this.#retention, { pod, node, status: record.status }, settings);
    if (fate === "undecided") return { state: "waiting" };
    if ("retainedBecause" in fate) return { state: { retained: fate.retainedBecause } };
    return workQueue.now < fate.deleteAt ? { state: "waiting", wakeAt: fate.deleteAt } : this.#remove(pod, node);
  }

  /** Claims and the disruption budget go last: once the run has ended and its pods are out of the way. */
  planShared(child: Claim | Budget, podsAreBusy: boolean): CleanupPlan {
    const { workQueue, record, settings } = this.#state;
    const hasRunEnded = isFinal(record.status.phase);
    // A run that is retried makes its claims anew, and must first be rid of any that were already going.
    const isInTheWay = isDeleting(child) && !record.status.persistentVolumeClaims;
    if (!hasRunEnded && !isInTheWay) return { state: "waiting" };
    if (!isDeleting(child)) {
      if (isLeftBehind(child, this.#state)) return ORPHANED;
      const mayBeKept = child.kind === "PersistentVolumeClaim" && !record.isDeleting;
      const retained = mayBeKept ? claimRetention(this.#retention, record.status) : undefined;
      if (retained !== undefined) return { state: { retained } };
      return podsAreBusy ? { state: "waiting" } : { action: deletion(child) };
    }
    if (child.kind === "PersistentVolumeClaim" && child.metadata.finalizers?.includes(CLAIM_PROTECTION_FINALIZER)) {
      if (podsAreBusy && hasRunEnded) return { state: "waiting" };
      // Kubernetes lifts the protection by itself unless a retained pod names the claim.
      return { action: { type: "unprotect", child, patient: !this.#isNamedByOwnPod(child) } };
    }
    return awaitDeletion(child, settings, workQueue.now);
  }

  #remove(pod: Pod, node: NodeStatus | undefined): CleanupPlan {
    return { action: this.#keptLogs.before(pod, node) ?? deletion(pod) };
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
