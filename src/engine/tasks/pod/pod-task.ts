// One attempt that runs as a pod.
//
// It starts at most once: the only pod whose gate is ever lifted is the one whose UID the stored node names. And it
// holds its pod until the node has ended, after which the garbage collector decides what becomes of it.
import type { ChildKey, Pod } from "../../../model/children/child.ts";
import type { PodManifest } from "../../../model/children/manifests.ts";
import {
  conditionOf,
  isAlive,
  isDeleting,
  isGated,
  isPending,
  type ObservedDeletion,
  workTermination,
} from "../../../model/children/pod-facts.ts";
import type { ActionError } from "../../../model/effects.ts";
import { ANNOTATION } from "../../../model/keys.ts";
import { shorten } from "../../../model/limits.ts";
import { isOfResetStep, podGeneration, runGeneration } from "../../../model/run/generation.ts";
import { CREATING, creatingMessage, problemMessage, SAVING, startingMessage } from "../../../model/run/messages.ts";
import type { Wait } from "../../../model/run/node-state.ts";
import { podNameOf } from "../../../model/run/pod-name.ts";
import { isUncreated, type NodeStatus, type NodeType } from "../../../model/run/stored-run.ts";
import {
  errored,
  failed,
  type Failure,
  POD_DEADLINE_MESSAGE,
  type Stop,
  stoppedFailure,
  verdictOf,
  writtenOff,
} from "../../../model/run/verdict.ts";
import { plausibleEnd, timeOf } from "../../../model/time.ts";
import { confirmArtifacts } from "../../cleanup/artifacts/stored.ts";
import { foreignFinalizers, lostAt } from "../../cleanup/deletion.ts";
import type { Cause } from "../../context/cancellation.ts";
import type { RunContext } from "../../context/frame.ts";
import type { WorkItem } from "../../state/work-queue.ts";
import { POD_DELETED_MESSAGE } from "../../verdict/end.ts";
import { assessStart, type StartProblem } from "../../verdict/start.ts";
import { type PhaseInfo, type Task, type TaskKind, unchanged } from "../task.ts";
import type { PodContract } from "./contract.ts";
import { isUploading, KubeletEvents, PodRequests } from "./requests.ts";

const POD_LOST: Failure = errored(POD_DELETED_MESSAGE, { fault: "System", reason: "PodLost" });
const TIMEOUT: Stop = { message: POD_DEADLINE_MESSAGE, reason: "Timeout" };
/** The stages of a start that is over sooner than this are not worth a write. */
const QUIET_START_MS = 10_000;

export function podTask(
  run: RunContext,
  contractFor: (node: NodeStatus) => PodContract,
  nodeType: NodeType = "Pod",
): TaskKind {
  return {
    initialFields: { type: nodeType, message: CREATING, needsPod: true },
    create: (node, workItem) => new PodTask(run, contractFor(node), node, workItem),
  };
}

class PodTask implements Task {
  readonly #contract: PodContract;
  readonly #run: RunContext;
  readonly #node: NodeStatus;
  readonly #workItem: WorkItem;
  readonly #key: ChildKey;
  readonly #requests: PodRequests;
  #events: KubeletEvents | undefined;
  #cachedManifest: PodManifest | undefined;
  /** The pod that this attempt holds. */
  #uid: string | undefined;

  constructor(run: RunContext, contract: PodContract, node: NodeStatus, workItem: WorkItem) {
    this.#contract = contract;
    this.#run = run;
    this.#node = node;
    this.#workItem = workItem;
    this.#key = `Pod/${podNameOf(run.record.run.metadata.name, node)}`;
    this.#requests = new PodRequests(this.#run, workItem);
    this.#run.children.watch(this.#key, workItem.wake);
  }

  handle(): PhaseInfo {
    const pod = this.#claimPod();
    if (pod) this.#contract.observe?.(pod);
    const { timeoutAt, pendingTimeoutAt } = this.#contract.limits();
    const { now } = this.#run.workQueue;
    if (!pod && !isUncreated(this.#node)) return POD_LOST;
    if (pod && (this.#contract.isOver(pod) || isDeleting(pod) || !isPending(pod))) {
      this.#workItem.wakeAt(timeoutAt > now ? timeoutAt : undefined);
      // The watch may report its end long after it happened.
      const ranUntil = timeOf(workTermination(pod)?.finishedAt) ?? (wasTurnedAway(pod) ? -Infinity : now);
      return this.#follow(pod, Math.min(ranUntil, now) >= timeoutAt ? TIMEOUT : undefined);
    }
    if (now >= pendingTimeoutAt) {
      return this.#writeOff(pod, pendingTimeoutAt, failed("timeout", { fault: "User", reason: "PendingTimeout" }));
    }
    this.#workItem.wakeAt(pendingTimeoutAt);
    return pod ? this.#awaitStart(pod) : createPod(this.#key, this.#run, this.#manifest);
  }

  abort(cause: Cause): PhaseInfo {
    const pod = this.#claimPod();
    if (!pod) return isUncreated(this.#node) ? stoppedFailure(cause) : POD_LOST;
    this.#contract.observe?.(pod);
    return this.#follow(pod, cause);
  }

  finalize(): boolean {
    const { children, garbageCollector, settings, workQueue } = this.#run;
    this.#contract.close?.();
    this.#events?.close();
    children.cancelCreate(this.#key);
    if (this.#uid !== undefined) {
      this.#requests.forget(this.#uid);
      confirmArtifacts(this.#run, this.#node);
      garbageCollector.markUnused(this.#key, this.#uid);
      this.#uid = undefined;
    }
    // A pod that was written off could still start, so nothing follows until it is gone or known to be dead.
    const pod = verdictOf(this.#node)?.cleanupOnFailure ? this.#podOfThatName() : undefined;
    if (pod && (isAlive(pod) || !isDeleting(pod) || foreignFinalizers(pod).length === 0)) {
      const givenUpAt = lostAt(pod, settings);
      this.#workItem.wakeAt(givenUpAt);
      if (workQueue.now < givenUpAt) return false;
    }
    children.unwatch(this.#key);
    return true;
  }

  readonly #manifest = (): PodManifest => (this.#cachedManifest ??= this.#contract.manifest());

  #podOfThatName(): Pod | undefined {
    const child = this.#run.children.cache.get(this.#key);
    return child?.kind === "Pod" ? child : undefined;
  }

  /** This attempt's pod, if it has one. */
  #claimPod(): Pod | undefined {
    const pod = this.#podOfThatName();
    if (!pod || this.#uid !== undefined) return pod?.metadata.uid === this.#uid ? pod : undefined;
    const { uid } = pod.metadata;
    if (isUncreated(this.#node)) {
      if (!isAdoptable(pod, this.#node, this.#run, this.#manifest)) return undefined;
      this.#run.nodes.show(this.#node, startingMessage(uid), undefined);
    } else {
      // An imported node that names no pod has had its pod's gate lifted, so a gated one is a late duplicate.
      const { podUid } = this.#node;
      if (podUid === undefined ? isGated(pod) : podUid !== uid) return undefined;
    }
    this.#run.nodes.update(this.#node, { podUid: uid, needsPod: undefined });
    this.#uid = uid;
    this.#cachedManifest = undefined;
    this.#run.children.cancelCreate(this.#key);
    this.#run.garbageCollector.markInUse(pod);
    return pod;
  }

  /** A timer ran out at `dueAt`. The cache may be stale, so that counts only once the pod has been read directly. */
  #writeOff(pod: Pod | undefined, dueAt: number, failure: Failure): PhaseInfo {
    if (pod) this.#noteHost(pod);
    return !pod || this.#requests.isInspectedSince(pod, dueAt) ? writtenOff(failure) : unchanged(this.#node);
  }

  #noteHost(pod: Pod): void {
    this.#run.nodes.update(this.#node, { hostNodeName: pod.spec.nodeName });
  }

  #deletionOf(pod: Pod): ObservedDeletion | undefined {
    return this.#node.podDeletedAt ?? this.#run.children.cache.deletionOf(pod);
  }

  #awaitStart(pod: Pod): PhaseInfo {
    const { uid, creationTimestamp } = pod.metadata;
    const mayStart = isGated(pod) && this.#run.garbageCollector.areClaimsDetached(this.#workItem.wake);
    const error = this.#requests.want(pod, mayStart ? { type: "ungate", child: pod } : undefined);
    if (isGated(pod)) return { phase: "Pending", message: startingMessage(uid, error), isRoutine: !error };

    const { persistentVolumeClaims } = this.#run.record.status;
    const { message = startingMessage(uid), problem, waiting } = assessStart(pod, persistentVolumeClaims);
    const isRoutine = !problem && !waiting;
    const quietUntil = (timeOf(creationTimestamp) ?? 0) + QUIET_START_MS;
    if (isRoutine && !this.#node.waiting && this.#run.workQueue.now < quietUntil) {
      this.#workItem.wakeAt(Math.min(quietUntil, this.#contract.limits().pendingTimeoutAt));
      return unchanged(this.#node);
    }
    this.#noteHost(pod);
    return problem ? this.#endure(pod, message, problem) : { phase: "Pending", message, waiting, isRoutine };
  }

  /** Waits out a start problem's grace period, if it deserves one. */
  #endure(pod: Pod, message: string, { verdict, mayHeal }: StartProblem): PhaseInfo {
    const { startGracePeriodMs, pendingTimeoutAt } = this.#contract.limits();
    const { now } = this.#run.workQueue;
    const isLasting = this.#run.settings.lastingStartProblems?.includes(verdict.reason) ?? false;
    const isPermanent = isLasting || startGracePeriodMs === 0 || (!mayHeal && startGracePeriodMs !== Infinity);
    if (isPermanent) return writtenOff(failed(message, verdict));
    const recorded = this.#node.waiting?.for === "start" ? this.#node.waiting : undefined;
    const graceEndsAt = (recorded?.since ?? now) + startGracePeriodMs;
    if (now >= graceEndsAt) return this.#writeOff(pod, graceEndsAt, failed(message, verdict));
    this.#workItem.wakeAt(Math.min(graceEndsAt, pendingTimeoutAt));
    // The first message stays, so that a kubelet that alternates between two reasons causes no writes.
    if (recorded) return unchanged(this.#node);
    const waiting = { for: "start", reason: verdict.reason, obstacle: shorten(message), since: now } as const;
    return { phase: "Pending", message: problemMessage(message, now), waiting };
  }

  /** Follows a pod to its end, and brings that about if there is a reason to. */
  #follow(pod: Pod, stopReason: Stop | undefined): PhaseInfo {
    const { workQueue, garbageCollector, settings } = this.#run;
    this.#noteHost(pod);
    const ending = this.#contract.isOver(pod) ? this.#conclude(pod, stopReason) : undefined;
    if (ending) return ending;

    const deletion = this.#deletionOf(pod);
    if (typeof deletion === "number") this.#run.nodes.update(this.#node, { podDeletedAt: deletion });
    if (workQueue.now >= lostAt(pod, settings)) {
      const evidence = `pod deleted, but its node ${pod.spec.nodeName} never confirmed that it has stopped`;
      const failure = this.#contract.judgeLoss(pod, errored(evidence, { fault: "System", reason: "NodeLost" }));
      return this.#writeOff(pod, lostAt(pod, settings), failure);
    }
    const stopping = stopReason === undefined ? undefined : garbageCollector.stop(pod, stopReason);
    const error = this.#requests.want(pod, stopping?.action);
    const wakeAt = isDeleting(pod) ? lostAt(pod, settings) : stopping?.wakeAt;
    if (wakeAt !== undefined) this.#workItem.wakeAt(wakeAt);

    const message = error ? `its pod could not be stopped: ${error}` : describeStop(pod, stopReason);
    if (isGated(pod))
      return { phase: "Pending", message: startingMessage(pod.metadata.uid, message), isRoutine: !message };
    if (isPending(pod)) return { phase: "Pending", message };
    return { phase: "Running", message, ...(message === undefined && this.#contract.runningState?.(pod)) };
  }

  /** Undefined while the pod has more to tell. */
  #conclude(pod: Pod, stopReason: Stop | undefined): PhaseInfo | undefined {
    const { workQueue, children } = this.#run;
    // An upload may take hours, so it is stopped like any other work.
    if (stopReason !== undefined && this.#requests.isStillUploading(pod)) return undefined;
    const capture = this.#contract.hasOutputs(pod) ? this.#requests.collect(pod) : undefined;
    if (capture === "under way") {
      const error = children.outbox.errorOf(pod.metadata.uid);
      if (error) return { phase: "Running", message: `its outputs could not be read yet: ${error.message}` };
      return { phase: "Running", message: isUploading(pod) ? SAVING : undefined, isRoutine: true };
    }
    const evidence = { pod, capture, deletion: this.#deletionOf(pod), stopReason };
    const reason = this.#contract.eventsToRead?.(evidence);
    const podEvents = reason && (this.#events ??= new KubeletEvents(this.#run, this.#workItem)).read(evidence, reason);
    if (reason && !podEvents) {
      const obstacle = this.#events?.obstacle;
      if (obstacle !== undefined && stopReason !== undefined) return stoppedFailure(stopReason);
      return { phase: "Running", message: obstacle && `its pod's Events could not be read yet: ${obstacle}` };
    }
    const info = this.#contract.conclude({ ...evidence, podEvents });
    return info && { ...info, finishedAt: plausibleEnd(info.finishedAt, this.#node.startedAt, workQueue.now) };
  }
}

/** For a pod whose work has no end to go by: its node refused it, or it was disrupted. Neither is a timeout. */
function wasTurnedAway(pod: Pod): boolean {
  const { reason = "DeadlineExceeded" } = pod.status;
  return !isAlive(pod) && (reason !== "DeadlineExceeded" || conditionOf(pod, "DisruptionTarget", "True") !== undefined);
}

/** Whether a pod that no node records yet is this attempt's. If it is not, the garbage collector removes it. */
function isAdoptable(pod: Pod, node: NodeStatus, run: RunContext, manifest: () => PodManifest): boolean {
  const { uid, annotations = {} } = pod.metadata;
  if (annotations[ANNOTATION.nodeName] !== node.name) return false;
  if (podGeneration(pod) !== runGeneration(run.record.status)) return false;
  // It may have begun, so it is the attempt, whoever lifted the gate.
  if (!isGated(pod)) return true;
  // It may have been made, before a crash, from decisions that were never stored.
  const isCurrent = annotations[ANNOTATION.digest] === manifest().metadata.annotations?.[ANNOTATION.digest];
  return isCurrent && !isDeleting(pod) && !run.garbageCollector.mayBeDeleting(uid);
}

/** Creates the attempt's pod with its gate, which may be lifted only once the node records that pod. */
function createPod(key: ChildKey, { children, record }: RunContext, manifest: () => PodManifest): PhaseInfo {
  const earlier = children.cache.get(key);
  // A retry by hand deletes the pods of the steps that it repeats, so nobody asked for this one to run again.
  if (earlier?.kind === "Pod" && !isGated(earlier) && !isDeleting(earlier) && !isOfResetStep(earlier, record)) {
    const evidence = `its pod ${earlier.metadata.name} has run already, but the run's status no longer records it`;
    return errored(evidence, { fault: "Unknown", reason: "StatusLost", permanent: true });
  }
  if (earlier) {
    children.cancelCreate(key);
    return awaitingCreation("waiting for an earlier pod of that name to go");
  }
  const error = children.outbox.errorOf(key);
  if (error?.kind === "denied" || error?.kind === "too-large") {
    return errored(error.message, { fault: "User", reason: "Denied", permanent: true, neverBegan: true });
  }
  children.create(manifest());
  return error ? awaitingCreation(error.message, error.kind) : { phase: "Pending", message: CREATING, isRoutine: true };
}

function awaitingCreation(obstacle: string, kind?: ActionError["kind"]): PhaseInfo {
  // The API server names the quota only in its message.
  const [words, quota] = (kind === "quota" && /exceeded quota: ([^\s,]+).*/s.exec(obstacle)) || [];
  const waiting: Wait =
    words && quota
      ? { for: "quota", quota, obstacle: shorten(words) }
      : { for: "creation", obstacle: shorten(obstacle) };
  return { phase: "Pending", message: creatingMessage(obstacle), waiting };
}

function describeStop(pod: Pod, stopReason: Stop | undefined): string | undefined {
  if (stopReason !== undefined) return `waiting for its pod to stop: ${stopReason.message}`;
  return isDeleting(pod) ? "its pod is being deleted" : undefined;
}
