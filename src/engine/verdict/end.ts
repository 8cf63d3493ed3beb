// Judges a pod whose work is over. Exit code 0 alone is no evidence of success: a process can exit 0 on SIGTERM.
import type { Capture } from "../../model/children/capture.ts";
import type { ContainerStatus, EventReason, Pod, PodEvents, Terminated } from "../../model/children/child.ts";
import { executorTaskOf } from "../../model/children/executor-task.ts";
import {
  conditionOf,
  containersOf,
  hasFinished,
  hasHealthCheck,
  hasStorageLimit,
  isDeleting,
  isHelper,
  type ObservedDeletion,
  strandedMembers,
  workNames,
  workTermination,
} from "../../model/children/pod-facts.ts";
import { withoutSecretProgram } from "../../model/children/secret-programs.ts";
import { FETCH_CONTAINER, OUTAGE_EXIT_CODE } from "../../model/children/transfers.ts";
import { withStartError } from "../../model/children/wrappers.ts";
import { MAIN_CONTAINER } from "../../model/keys.ts";
import { stopReasonOf } from "../../model/record/stops.ts";
import {
  errored,
  failed,
  type Failure,
  POD_DEADLINE_MESSAGE,
  stoppedFailure,
  type Verdict,
} from "../../model/run/verdict.ts";
import { timeOf } from "../../model/time.ts";

export const POD_DELETED_MESSAGE = "pod deleted";

const REJECTION_PREFIX = "Pod was rejected: ";
const OWN_STORAGE_LIMIT =
  /exceeded its local ephemeral storage limit|ephemeral local storage usage exceeds the total limit|Usage of EmptyDir volume/;
/** Rejections that say that the pod's spec does not suit the node. */
const UNSUITABLE_SPEC = new Set([
  "SysctlForbidden",
  "AppArmor",
  "PodOSNotSupported",
  "PodOSSelectorNodeLabelDoesNotMatch",
  "SMTAlignmentError",
  "InitContainerRestartPolicyForbidden",
  "SupplementalGroupsPolicyNotSupported",
  "PodLevelResourcesNotSupported",
  "PodFeatureUnsupported",
]);
/** How a sidecar ends when it is told to. */
const SIGNALLED_EXIT_CODES = new Set([137, 143]);
const INVENTED_TERMINATION = "ContainerStatusUnknown";

export interface EndedPod {
  readonly pod: Pod;
  readonly deletion: ObservedDeletion | undefined;
  readonly wrapped: Capture["wrapped"];
  readonly podEvents?: PodEvents | undefined;
}

/** The failure that the evidence shows, strongest evidence first, or undefined for a success. */
export function judgeEnd(ended: EndedPod): Failure | undefined {
  return (
    endedFromOutside(ended) ??
    failedContainer(ended) ??
    withoutEvidence(ended) ??
    unhealthy(ended) ??
    stoppedUnexplained(ended)
  );
}

function isSidecarOf(pod: Pod, container: ContainerStatus): boolean {
  return !isHelper(container) && !workNames(pod).includes(container.name);
}

/** The Events that could show a step's apparent end not to be its own. For nearly every pod there are none to look for. */
export function eventsToRead(ended: EndedPod): EventReason | undefined {
  const { pod, deletion, wrapped } = ended;
  // A wrapper knows whether its command got the signal.
  if (wrapped && !wrapped.terminated && workNames(pod).length === 1) return undefined;
  // So far only timestamps say that the work ended first. They come from two clocks, and a deletion's is rewritten.
  const isTargeted = typeof deletion === "number" || conditionOf(pod, "DisruptionTarget", "True") !== undefined;
  const mayBeKilled = (isTargeted && deletion !== "after-end") || hasHealthCheck(pod);
  const reason = mayBeKilled ? "Killing" : hasStorageLimit(pod) ? "Evicted" : undefined;
  if (!reason || endedFromOutside(ended)) return undefined;
  // A deletion's time becomes that of the last container's end, so a slow sidecar makes even a failure doubtful.
  const isOutlasted = (pod.status.containerStatuses ?? []).some((each) => isSidecarOf(pod, each));
  return !failedContainer(ended) || (typeof deletion === "number" && isOutlasted) ? reason : undefined;
}

/** The Event of the kubelet stopping one of the containers that do the work. */
function killingOf({ pod, podEvents }: EndedPod): PodEvents["events"][number] | undefined {
  const paths = workNames(pod).map((name) => `spec.containers{${name}}`);
  return podEvents?.events.find(
    ({ reason, involvedObject }) => reason === "Killing" && paths.includes(involvedObject.fieldPath ?? ""),
  );
}

function wasSignalled(ended: EndedPod): boolean {
  return ended.wrapped?.terminated || killingOf(ended) !== undefined;
}

/** Why a pod failed in which every container counts, as in a Job. */
export function judgeFailedPod(pod: Pod, deletion: ObservedDeletion | undefined): Failure {
  const ended = { pod, deletion, wrapped: undefined };
  const exits = containersOf(pod).flatMap((container) => failedExit(container, container.state?.terminated) ?? []);
  const evidence = isDeleting(pod) ? POD_DELETED_MESSAGE : "the pod failed with no record of a failed container";
  const verdict: Verdict = isDeleting(pod)
    ? { fault: "System", reason: "PodDeleted" }
    : { fault: "Unknown", reason: "NoResult" };
  return endedFromOutside(ended) ?? exits[0] ?? errored(evidence, verdict);
}

/** The kubelet reports exit code 137 for a container that it cannot find, even one that never ran. */
export function withoutInventedExits(pod: Pod): Pod {
  // Nor is the exit code of a stranded member its command's.
  const stranded = strandedMembers(pod);
  const real = (statuses: ContainerStatus[] | undefined): ContainerStatus[] | undefined =>
    statuses?.filter(({ name, state }) => state?.terminated?.reason !== INVENTED_TERMINATION && !stranded.has(name));
  const { containerStatuses, initContainerStatuses } = pod.status;
  const status = {
    ...pod.status,
    containerStatuses: real(containerStatuses),
    initContainerStatuses: real(initContainerStatuses),
  };
  return { ...pod, status };
}

function endedFromOutside(ended: EndedPod): Failure | undefined {
  return (
    stoppedByUs(ended) ?? pastDeadline(ended) ?? overOwnStorage(ended) ?? disrupted(ended) ?? endedByKubelet(ended)
  );
}

/** Timestamps are whole seconds, so a tie proves nothing. */
function workEndedBefore(time: number | undefined, ended: EndedPod): boolean {
  const { pod } = ended;
  const precedes = ({ reason, finishedAt }: Terminated): boolean =>
    reason !== INVENTED_TERMINATION && (timeOf(finishedAt) ?? Infinity) < (time ?? -Infinity);
  const end = workTermination(pod);
  if (end) return precedes(end) && !wasSignalled(ended);
  // An init container that fails ends the work too. A native sidecar does not, but then something else ran on.
  const ends = containersOf(pod).flatMap(({ state }) => state?.terminated ?? []);
  return pod.status.phase === "Failed" && ends.some(({ exitCode }) => exitCode !== 0) && ends.every(precedes);
}

function stoppedByUs({ pod, wrapped }: EndedPod): Failure | undefined {
  const why = stopReasonOf(pod);
  // The kubelet fails a pod that it stops, so one that succeeded was done before our request took effect.
  if (why === undefined || (pod.status.phase === "Succeeded" && !wrapped?.terminated)) return undefined;
  return stoppedFailure(why);
}

function pastDeadline(ended: EndedPod): Failure | undefined {
  const { spec, status } = ended.pod;
  const deadline = (timeOf(status.startTime) ?? Infinity) + (spec.activeDeadlineSeconds ?? Infinity) * 1000;
  const workEndedAt = timeOf(workTermination(ended.pod)?.finishedAt) ?? -Infinity;
  // The kubelet gives its reason only with the final phase.
  const isExceeded = hasFinished(ended.pod) ? status.reason === "DeadlineExceeded" : workEndedAt >= deadline;
  if (!isExceeded || (deadline !== Infinity && workEndedBefore(deadline, ended))) return undefined;
  return failed(status.message ?? POD_DEADLINE_MESSAGE, { fault: "User", reason: "DeadlineExceeded" });
}

function overOwnStorage(ended: EndedPod): Failure | undefined {
  const events = ended.podEvents?.events.filter(
    ({ firstTimestamp }) => !workEndedBefore(timeOf(firstTimestamp), ended),
  );
  const eviction = [ended.pod.status, ...(events ?? [])].find(
    ({ reason, message = "" }) => reason === "Evicted" && OWN_STORAGE_LIMIT.test(message),
  );
  return eviction && failed(eviction.message ?? "", { fault: "User", reason: "Evicted" });
}

function unhealthy(ended: EndedPod): Failure | undefined {
  const killing = hasHealthCheck(ended.pod) ? killingOf(ended) : undefined;
  const endedAt = timeOf(workTermination(ended.pod)?.finishedAt) ?? Infinity;
  // A probe also fails because its container has just ended.
  if (!killing || endedAt < (timeOf(killing.firstTimestamp) ?? 0)) return undefined;
  return failed(`the step exited 0 when the kubelet stopped it: ${killing.message}`, {
    fault: "User",
    reason: "Unhealthy",
  });
}

/** The Event of an eviction may have expired, or be out of our reach. */
function stoppedUnexplained({ pod, wrapped }: EndedPod): Failure | undefined {
  if (!wrapped?.terminated || !hasStorageLimit(pod)) return undefined;
  const evidence = `${MAIN_CONTAINER} exited 0 on SIGTERM, which an eviction for its storage limit may have sent`;
  return failed(evidence, { fault: "Unknown", reason: "Terminated" });
}

function disrupted(ended: EndedPod): Failure | undefined {
  const { pod, deletion } = ended;
  const neverBegan = !pod.spec.nodeName && !workTermination(pod);
  const target = conditionOf(pod, "DisruptionTarget", "True");
  if (target) {
    // The kubelet writes its condition after the kill, so its time says nothing.
    const at = target.reason === "TerminationByKubelet" ? undefined : timeOf(target.lastTransitionTime);
    const cameAfterEnd = deletion === "after-end" ? at !== undefined : workEndedBefore(at, ended);
    if (!cameAfterEnd) {
      const reason = target.reason ?? "DisruptionTarget";
      return failed(pod.status.message ?? target.message ?? reason, { fault: "System", reason, neverBegan });
    }
  }
  if (typeof deletion !== "number" || workEndedBefore(deletion, ended)) return undefined;
  return errored(POD_DELETED_MESSAGE, { fault: "System", reason: "PodDeleted", neverBegan });
}

function endedByKubelet({ pod }: EndedPod): Failure | undefined {
  const { phase, reason, message } = pod.status;
  if (phase !== "Failed" || !reason || reason === "DeadlineExceeded") return undefined;
  // A kubelet that restarts admits its running pods again, and may refuse one of them.
  const hasRun = containersOf(pod).some(({ state }) => state?.running ?? state?.terminated?.startedAt);
  const neverBegan = !hasRun && (message?.startsWith(REJECTION_PREFIX) ?? false);
  return failed(message ?? reason, { fault: UNSUITABLE_SPEC.has(reason) ? "User" : "System", reason, neverBegan });
}

function failedContainer(ended: EndedPod): Failure | undefined {
  const { pod } = ended;
  const names = workNames(pod);
  const stranded = strandedMembers(pod);
  const workRan = workTermination(pod) !== undefined;
  // Once the work has run, a helper's end matters only through the outputs that it did or did not deliver. And an init
  // container can then have failed only if it is a native sidecar, which the kubelet restarts and stops.
  const relevant = workRan ? (pod.status.containerStatuses ?? []).filter((one) => !isHelper(one)) : containersOf(pod);
  const work = relevant.filter(({ name }) => names.includes(name) && !stranded.has(name));
  const sidecars = relevant.filter(({ name }) => !names.includes(name));
  for (const container of [...work, ...sidecars]) {
    const end = terminationOf(container, ended);
    if (end && workRan && sidecars.includes(container) && SIGNALLED_EXIT_CODES.has(end.exitCode)) continue;
    if (end?.exitCode === OUTAGE_EXIT_CODE && container.name === MAIN_CONTAINER && executorTaskOf(pod)) {
      return errored(end.message ?? describeExit(container.name, end), { fault: "System", reason: "FetchFailed" });
    }
    const failure = failedExit(container, end && withoutSecretProgram(pod, container.name, end));
    if (failure) return failure;
  }
  return undefined;
}

function failedExit(container: ContainerStatus, end: Terminated | undefined): Failure | undefined {
  if (!end || (end.exitCode === 0 && end.reason !== "OOMKilled")) return undefined;
  if (container.name === FETCH_CONTAINER && end.message && (end.reason ?? "Error") === "Error") {
    // It is the first of the pod's containers.
    const verdict =
      end.exitCode === OUTAGE_EXIT_CODE
        ? ({ fault: "System", neverBegan: true } as const)
        : ({ fault: "User" } as const);
    return errored(end.message, { ...verdict, reason: "FetchFailed" });
  }
  const failure = (isHelper(container) ? errored : failed)(describeExit(container.name, end), verdictOfExit(end));
  return container.name === MAIN_CONTAINER ? { ...failure, reason: "MainExited" } : failure;
}

export function describeExit(container: string, { reason = "Error", exitCode, message }: Terminated): string {
  return `${container}: ${reason} (exit code ${exitCode})${message ? `: ${message}` : ""}`;
}

/** As it would have been without our wrappers. */
function terminationOf({ name, state }: ContainerStatus, { pod, wrapped }: EndedPod): Terminated | undefined {
  const end = state?.terminated;
  if (!end || !wrapped || name !== MAIN_CONTAINER) return end && withStartError(pod, name, end);
  if (wrapped.startError === undefined) return withStartError(pod, name, { ...end, message: wrapped.message });
  return { ...end, reason: "StartError", exitCode: 128, message: wrapped.startError };
}

function verdictOfExit({ reason = "Error", exitCode }: Terminated): Verdict {
  if (reason === INVENTED_TERMINATION) return { fault: "System", reason };
  if (reason === "StartError") return { fault: "User", reason, permanent: true };
  // Something sent SIGKILL, and nothing says what.
  if (exitCode === 137 && reason !== "OOMKilled") return { fault: "Unknown", reason };
  return { fault: "User", reason };
}

function withoutEvidence({ pod }: EndedPod): Failure | undefined {
  // A Job's pod has no container named main.
  const containers = pod.status.containerStatuses ?? [];
  const allExited = containers.length > 0 && containers.every(({ state }) => state?.terminated);
  if (workTermination(pod) || (pod.status.phase === "Succeeded" && allExited)) return undefined;
  const evidence = `the pod ended as ${pod.status.phase} with no record of its main container`;
  return errored(evidence, { fault: "Unknown", reason: "NoResult" });
}
