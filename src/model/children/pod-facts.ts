// Plain questions about a pod's state.
import { ANNOTATION, HELPER_PREFIX, MAIN_CONTAINER, SCHEDULING_GATE } from "../keys.ts";
import { timeOf } from "../time.ts";
import type { Child, ContainerStatus, Pod, PodCondition, Terminated } from "./child.ts";
import { containerOrderOf } from "./order.ts";

const DEFAULT_GRACE_PERIOD_SECONDS = 30;
const FINAL_DELETE_LAG_MS = 5000;

export function isDeleting(child: Child): boolean {
  return Boolean(child.metadata.deletionTimestamp);
}

export function isGated(pod: Pod): boolean {
  return pod.spec.schedulingGates?.some(({ name }) => name === SCHEDULING_GATE) ?? false;
}

export function hasFinished(pod: Pod): boolean {
  return pod.status.phase === "Succeeded" || pod.status.phase === "Failed";
}

/** Whether anything of it runs, or still could. A deleted pod is never bound to a node. */
export function isAlive(pod: Pod): boolean {
  return !hasFinished(pod) && !(isDeleting(pod) && !pod.spec.nodeName);
}

export function isPending(pod: Pod): boolean {
  return (pod.status.phase ?? "Pending") === "Pending";
}

export function isHelper(container: ContainerStatus): boolean {
  return container.name.startsWith(HELPER_PREFIX);
}

/** In the order in which they run. */
export function containersOf(pod: Pod): ContainerStatus[] {
  return [...(pod.status.initContainerStatuses ?? []), ...(pod.status.containerStatuses ?? [])];
}

/** Only a kubelet can tell that. The status of a pod that the control plane has given up on may be long out of date. */
export function hasEndedUnstarted(pod: Pod): boolean {
  if (pod.status.phase === "Succeeded" || isAlive(pod)) return false;
  if (!pod.spec.nodeName) return true;
  if (conditionOf(pod, "DisruptionTarget", "True")?.reason === "DeletionByPodGC") return false;
  // That is the end that a kubelet gives a container which it never created.
  const isUnstarted = ({ state }: ContainerStatus): boolean =>
    state?.waiting !== undefined || state?.terminated?.reason === "ContainerStatusUnknown";
  const own = containersOf(pod).filter((container) => !isHelper(container));
  return own.length > 0 && own.every(isUnstarted);
}

/** Whether each container has ended, or is one of our helpers. */
export function onlyHelpersRun(pod: Pod): boolean {
  return containersOf(pod).every((container) => container.state?.terminated || isHelper(container));
}

export function mainTermination(pod: Pod): Terminated | undefined {
  return pod.status.containerStatuses?.find(({ name }) => name === MAIN_CONTAINER)?.state?.terminated;
}

/** The containers whose end is the step's end: `main`, or the members of a container set. */
export function workNames(pod: Pod): string[] {
  const order = containerOrderOf(pod);
  return order ? Object.keys(order.after) : [MAIN_CONTAINER];
}

/** The members of a container set whose command will never start, each with the container whose failure is why. */
export function strandedMembers(pod: Pod): Map<string, string> {
  const members = Object.entries(containerOrderOf(pod)?.after ?? {});
  const downstreamOf = (failures: readonly string[]): Map<string, string> => {
    const reached = new Map<string, string>();
    const visit = (name: string, culprit: string): void => {
      for (const [member, dependencies] of members) {
        if (reached.has(member) || !dependencies.includes(name)) continue;
        reached.set(member, culprit);
        visit(member, culprit);
      }
    };
    for (const name of failures) visit(name, name);
    return reached;
  };
  const failures = (pod.status.containerStatuses ?? []).flatMap(({ name, state }) =>
    state?.terminated?.exitCode ? name : [],
  );
  // A stranded member fails too, but is not the cause.
  const stranded = downstreamOf(failures);
  return downstreamOf(failures.filter((name) => !stranded.has(name)));
}

/**
 * The end of the last container that does the step's work, once none has more to do. A stranded member is not waited
 * for, since a dependency that could not even be started cannot tell it so.
 */
export function workTermination(pod: Pod): Terminated | undefined {
  const stranded = strandedMembers(pod);
  let last: Terminated | undefined;
  for (const name of workNames(pod)) {
    if (stranded.has(name)) continue;
    const end = pod.status.containerStatuses?.find((container) => container.name === name)?.state?.terminated;
    if (!end) return undefined;
    if (!last || (end.finishedAt ?? "") > (last.finishedAt ?? "")) last = end;
  }
  return last;
}

/** Whether something outside has begun to end it. */
export function isBeingEnded(pod: Pod): boolean {
  const isStopped = pod.metadata.annotations?.[ANNOTATION.stopped] !== undefined;
  return isDeleting(pod) || isStopped || conditionOf(pod, "DisruptionTarget", "True") !== undefined;
}

export function conditionOf(pod: Pod, type: string, status: "True" | "False"): PodCondition | undefined {
  return pod.status.conditions?.find((condition) => condition.type === type && condition.status === status);
}

/** Whether the kubelet would evict it for what it writes. A pod's own limit is the sum of its containers'. */
export function hasStorageLimit({ spec: { initContainers = [], containers = [], volumes = [] } }: Pod): boolean {
  return (
    volumes.some(({ emptyDir }) => emptyDir?.sizeLimit !== undefined) ||
    [...initContainers, ...containers].some(({ resources }) => resources?.limits?.["ephemeral-storage"] !== undefined)
  );
}

/** Whether the kubelet would stop one of its containers for a failed probe or hook. */
export function hasHealthCheck({ spec: { containers = [] } }: Pod): boolean {
  return containers.some((each) => each.livenessProbe ?? each.startupProbe ?? each.lifecycle?.postStart);
}

export function gracePeriodMs(pod: Pod): number {
  return (pod.spec.terminationGracePeriodSeconds ?? DEFAULT_GRACE_PERIOD_SECONDS) * 1000;
}

/** When deletion was first asked for, or `after-end` if the work was seen to have ended before that. */
export type ObservedDeletion = number | "after-end";

/** The kubelet's own final delete rewrites the timestamp, so only the first sighting tells when it was asked for. */
export function observeDeletion(pod: Pod, earlier: ObservedDeletion | undefined): ObservedDeletion | undefined {
  if (earlier !== undefined) return earlier;
  const graceEndsAt = timeOf(pod.metadata.deletionTimestamp);
  const graceMs = (pod.metadata.deletionGracePeriodSeconds ?? 0) * 1000;
  if (graceEndsAt !== undefined && !endedUndeleted(pod)) return graceEndsAt - (graceMs || stoppingMs(pod, graceEndsAt));
  // With a disruption already on the pod, this sighting does not tell which came first.
  return workTermination(pod) && !conditionOf(pod, "DisruptionTarget", "True") ? "after-end" : graceEndsAt;
}

/**
 * With no grace period left this may be the kubelet's delete, which follows closely on an end that it brought about.
 * If that end was a SIGKILL, the whole grace period went before it. A SIGKILL after it is that of a deletion by force.
 */
function stoppingMs(pod: Pod, deletedAt: number): number {
  const wasKilled = ({ state: { terminated: end } = {} }: ContainerStatus): boolean => {
    const lagMs = deletedAt - (timeOf(end?.finishedAt) ?? 0);
    return end?.exitCode === 137 && end.reason === "Error" && lagMs >= 0 && lagMs <= FINAL_DELETE_LAG_MS;
  };
  const usedGrace = pod.metadata.annotations?.[ANNOTATION.stopped] === undefined && containersOf(pod).some(wasKilled);
  return FINAL_DELETE_LAG_MS + (usedGrace ? gracePeriodMs(pod) : 0);
}

/** Deletion raises a pod's generation, and since Kubernetes 1.34 the kubelet says which one its status is about. */
function endedUndeleted(pod: Pod): boolean {
  return hasFinished(pod) && (pod.status.observedGeneration ?? Infinity) < (pod.metadata.generation ?? 0);
}
