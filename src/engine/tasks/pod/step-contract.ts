// The pod of a container, script or container set template.
import type { Pod } from "../../../model/children/child.ts";
import { isBeingEnded, isHelper, strandedMembers, workTermination } from "../../../model/children/pod-facts.ts";
import { MAIN_CONTAINER } from "../../../model/keys.ts";
import { podNameOf } from "../../../model/run/pod-name.ts";
import type { NodeStatus } from "../../../model/run/stored-run.ts";
import { once } from "../../../util/memoize.ts";
import type { Invocation } from "../../context/frame.ts";
import { eventsToRead } from "../../verdict/end.ts";
import { applyFailurePolicy } from "../../verdict/failure-policy.ts";
import type { RunningState } from "../task.ts";
import { declaredProgressOf } from "./argo-files.ts";
import { awaitsReason, conclude, isWorkOver } from "./conclusion.ts";
import { ContainerNodes } from "./container-nodes.ts";
import type { PodContract } from "./contract.ts";
import { podManifestFor } from "./manifest.ts";
import { planPod, type PodPlan } from "./plan.ts";
import { ProgressReports } from "./progress.ts";
import { storesFiles } from "./requests.ts";
import { addResourcesDuration } from "./resources.ts";

export function stepContract(invocation: Invocation, node: NodeStatus): PodContract {
  const podName = podNameOf(invocation.frame.run.record.run.metadata.name, node);
  return contractOf(invocation, node, () => planPod(invocation, node, podName));
}

/** `makePlan` is called at most once, and not at all in a replay of an attempt that has ended. */
export function contractOf(invocation: Invocation, node: NodeStatus, makePlan: () => PodPlan): PodContract {
  const plan = once(makePlan);
  const { daemon = false, containerSet } = invocation.template;
  const members = containerSet && new ContainerNodes(invocation, node);
  const reports =
    declaredProgressOf(invocation.template) === undefined ? undefined : new ProgressReports(invocation, node);
  const isCaptured = (pod: Pod): boolean => plan().capture !== undefined && !strandedMembers(pod).has(MAIN_CONTAINER);
  return {
    limits: plan,
    manifest: () => podManifestFor(invocation, node, plan()),
    isOver: (pod) => isWorkOver(pod) || (daemon && hasLostContainer(pod)),
    judgeLoss: (pod, failure) => applyFailurePolicy(plan().failurePolicy, pod, failure),
    hasOutputs: (pod) => workTermination(pod) !== undefined && (isCaptured(pod) || storesFiles(pod)),
    eventsToRead: ({ pod, capture, deletion }) =>
      daemon || awaitsReason(pod, capture) ? undefined : eventsToRead({ pod, deletion, wrapped: capture?.wrapped }),
    conclude: (evidence) => {
      if (awaitsReason(evidence.pod, evidence.capture)) return undefined;
      addResourcesDuration(invocation.frame.run, node, evidence.pod);
      return conclude(plan(), evidence);
    },
    runningState: (pod) => (daemon ? daemonState(pod, node) : undefined),
    observe: (pod) => (members ?? reports)?.follow(pod),
    close: () => (members ?? reports)?.close(),
  };
}

/** As in Argo, a daemon that has been ready stays so, whatever its probe says later. */
function daemonState(pod: Pod, node: NodeStatus): RunningState {
  const { containerStatuses = [], podIP } = pod.status;
  const live = containerStatuses.filter((container) => !isHelper(container) && !container.state?.terminated);
  const unready = live.filter(({ ready }) => !ready).map(({ name }) => name);
  if (node.daemoned || (live.length > 0 && unready.length === 0)) return { daemon: { podIP: podIP ?? node.podIP } };
  return { message: unready.length > 0 ? `waiting for ${unready.join(", ")} to be ready` : undefined };
}

/** Its other containers would run on for ever, and the pod never be ready. */
function hasLostContainer(pod: Pod): boolean {
  const statuses = pod.status.containerStatuses ?? [];
  return (
    !isBeingEnded(pod) && statuses.some((container) => !isHelper(container) && container.state?.terminated?.exitCode)
  );
}
