// Resource, HTTP and data templates. Each is a pod like any other step's, whose `main` does an executor task.
import type { PodManifest } from "../../../model/children/manifests.ts";
import { ANNOTATION, MAIN_CONTAINER } from "../../../model/keys.ts";
import type { NodeStatus } from "../../../model/run/stored-run.ts";
import { once } from "../../../util/once.ts";
import { type Invocation, nodeTypeOf } from "../../context/frame.ts";
import type { PodContract } from "../pod/contract.ts";
import { attemptManifest } from "../pod/manifest.ts";
import { podTask } from "../pod/pod-task.ts";
import { contractOf } from "../pod/step-contract.ts";
import type { TaskEnd, TaskKind } from "../task.ts";
import { executorTaskFor, planExecutorPod } from "./plan.ts";

export function executorPodTask(invocation: Invocation): TaskKind {
  return podTask(invocation.frame.run, (node) => executorContract(invocation, node), nodeTypeOf(invocation.template));
}

function executorContract(invocation: Invocation, node: NodeStatus): PodContract {
  const { run } = invocation.frame;
  const plan = once(() => planExecutorPod(invocation, node));
  const step = contractOf(invocation, node, plan);

  const manifest = (): PodManifest => {
    const { metadata, spec } = step.manifest();
    const executorTask = JSON.stringify(executorTaskFor(run.record.run, node, plan()));
    const annotations = { ...metadata.annotations, [ANNOTATION.executorTask]: executorTask };
    return attemptManifest(run, node, { labels: metadata.labels, annotations, spec });
  };
  if (!invocation.template.http) return { ...step, manifest };
  return {
    ...step,
    manifest,
    conclude(evidence) {
      const end = step.conclude(evidence);
      return end && withoutContainer(end);
    },
  };
}

const OWN_EXIT = new RegExp(`^${MAIN_CONTAINER}: Error \\(exit code \\d+\\): `);

/** Argo makes an HTTP request with no container of its own, so the node tells of none. */
function withoutContainer(end: TaskEnd): TaskEnd {
  const outputs = end.outputs && { ...end.outputs, exitCode: undefined };
  return "verdict" in end ? { ...end, outputs, evidence: end.evidence.replace(OWN_EXIT, "") } : { ...end, outputs };
}
