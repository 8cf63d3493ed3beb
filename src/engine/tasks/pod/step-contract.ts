// The pod of a container or script template.
import { mainTermination } from "../../children/pod-facts.ts";
import type { Invocation } from "../../graph/frame.ts";
import { podNameOf } from "../../status/pod-name.ts";
import type { NodeStatus } from "../../status/stored-run.ts";
import { applyFailurePolicy } from "../../verdict/failure-policy.ts";
import { awaitsReason, conclude, isWorkOver } from "./conclusion.ts";
import type { PodContract } from "./contract.ts";
import { podManifestFor } from "./manifest.ts";
import { planPod, type PodPlan } from "./plan.ts";

export function stepContract(invocation: Invocation, node: NodeStatus): PodContract {
  const podName = podNameOf(invocation.frame.run.record.run.metadata.name, node);
  let cachedPlan: PodPlan | undefined;
  // A replay passes through ended attempts, which need no plan.
  const plan = (): PodPlan => (cachedPlan ??= planPod(invocation, node, podName));
  return {
    limits: plan,
    manifest: () => podManifestFor(invocation, node, plan()),
    isOver: isWorkOver,
    judgeLoss: (pod, failure) => applyFailurePolicy(plan().failurePolicy, pod, failure),
    hasOutputs: (pod) => plan().capture !== undefined && mainTermination(pod) !== undefined,
    conclude: (evidence) => (awaitsReason(evidence.pod, evidence.capture) ? undefined : conclude(plan(), evidence)),
  };
}
