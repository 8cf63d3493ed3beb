// Pod statuses, in the words of a real kubelet: the engine draws its verdicts from them.
import { formatTime } from "../../../expression/time.ts";
import type { Child, ContainerStatus, Pod, PodStatus } from "../../../model/children/child.ts";
import { conditionOf, hasFinished } from "../../../model/children/pod-facts.ts";
import { type Exit, KILLED_EXIT_CODE } from "../runtimes/runtime.ts";

export type ContainerState = NonNullable<ContainerStatus["state"]>;

export const DEADLINE_EXCEEDED = {
  reason: "DeadlineExceeded",
  message: "Pod was active on the node longer than the specified deadline",
} as const;

export const NOT_LOCATED = "The container could not be located when the pod was terminated";

export function now(): string {
  return formatTime(Date.now());
}

export function hasGates({ spec }: Pod): boolean {
  return (spec.schedulingGates?.length ?? 0) > 0;
}

export function unscheduledStatus(reason: string, message: string): PodStatus {
  return {
    phase: "Pending",
    conditions: [{ type: "PodScheduled", status: "False", reason, message, lastTransitionTime: now() }],
  };
}

export function terminatedState({ exitCode, reason, message }: Exit, startedAt?: string): ContainerState {
  return {
    terminated: {
      exitCode,
      reason: reason ?? (exitCode === 0 ? "Completed" : "Error"),
      message,
      startedAt,
      finishedAt: now(),
    },
  };
}

export function unknownState(message: string): ContainerState {
  return { terminated: { exitCode: KILLED_EXIT_CODE, reason: "ContainerStatusUnknown", message } };
}

/** For a pod that was let run by a process that is gone. */
export function orphaned(pod: Pod): Pod {
  const state = unknownState("The process that ran this step ended before the step did");
  const end = (statuses: ContainerStatus[] | undefined): ContainerStatus[] | undefined =>
    statuses?.map((status) => (status.state?.terminated ? status : { name: status.name, state }));
  const { initContainerStatuses, containerStatuses } = pod.status;
  return {
    ...pod,
    status: {
      ...pod.status,
      phase: "Failed",
      // A pod that never got its turn has no container to say so.
      ...(containerStatuses ? {} : { reason: state.terminated?.reason, message: state.terminated?.message }),
      initContainerStatuses: end(initContainerStatuses),
      containerStatuses: end(containerStatuses),
    },
  };
}

export function markedDeleted<T extends Child>(child: T): T {
  const isOnNode = child.kind === "Pod" && child.spec.nodeName !== undefined && !hasFinished(child);
  const deletionGracePeriodSeconds = isOnNode ? (child.spec.terminationGracePeriodSeconds ?? 0) : 0;
  const deletionTimestamp = formatTime(Date.now() + deletionGracePeriodSeconds * 1000);
  return { ...child, metadata: { ...child.metadata, deletionTimestamp, deletionGracePeriodSeconds } };
}

/** A kubelet's report replaces the status, but for the condition that is not the kubelet's own. */
export function withReport(pod: Pod, status: PodStatus): Pod {
  const target = conditionOf(pod, "DisruptionTarget", "True");
  return { ...pod, status: target ? { ...status, conditions: [...(status.conditions ?? []), target] } : status };
}
