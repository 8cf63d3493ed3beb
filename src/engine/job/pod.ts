// A Job's pod: what Kubernetes adds to the template, and how its controller reads the result.
import type { Pod } from "../../model/children/child.ts";
import type { PodManifest } from "../../model/children/manifests.ts";
import { containersOf, isAlive, isDeleting } from "../../model/children/pod-facts.ts";
import type { Container, PodSpec } from "../../model/manifest/schema/kubernetes.ts";
import type { DefaultedJobSpec } from "../../model/manifest/workloads/job-schema.ts";
import type { NodeStatus } from "../../model/run/stored-run.ts";
import { timeOf } from "../../model/time.ts";
import type { RunContext } from "../context/frame.ts";
import { stoppedByCause } from "../tasks/pod/conclusion.ts";
import type { Evidence, PodContract } from "../tasks/pod/contract.ts";
import { attemptManifest } from "../tasks/pod/manifest.ts";
import { gated } from "../tasks/pod/spec.ts";
import type { TaskEnd } from "../tasks/task.ts";
import { NO_LIMITS } from "../tasks/time-limits.ts";
import { judgeFailedPod } from "../verdict/end.ts";
import { applyFailurePolicy } from "../verdict/failure-policy.ts";
import type { IndexHistory } from "./tally.ts";

const BATCH = "batch.kubernetes.io";
const COMPLETION_INDEX = `${BATCH}/job-completion-index`;
const INDEX_VARIABLE = "JOB_COMPLETION_INDEX";

/** `history` is set in an Indexed Job. */
export function jobContract(
  run: RunContext,
  job: DefaultedJobSpec,
  node: NodeStatus,
  history?: IndexHistory,
): PodContract {
  return {
    // A pod that cannot start is waited for. Only the Job's own deadline ends that.
    limits: () => NO_LIMITS,
    manifest: () => manifestOf(run, job, node, history),
    isOver: (pod) => !isAlive(pod) || (job.podReplacementPolicy === "TerminatingOrFailed" && isDeleting(pod)),
    hasOutputs: () => false,
    judgeLoss: (pod, failure) => applyFailurePolicy(job.podFailurePolicy, pod, failure),
    conclude: (evidence) => conclude(job, evidence),
  };
}

/** The restarts that count against `backoffLimit`. */
export function restartsOf({ template }: DefaultedJobSpec, pod: Pod): number {
  if (template.spec.restartPolicy !== "OnFailure" || !isAlive(pod)) return 0;
  return containersOf(pod).reduce((sum, { restartCount = 0 }) => sum + restartCount, 0);
}

function manifestOf(run: RunContext, job: DefaultedJobSpec, node: NodeStatus, history?: IndexHistory): PodManifest {
  const { name, uid } = run.record.run.metadata;
  const { metadata, spec } = job.template;
  const identity = {
    "job-name": name,
    [`${BATCH}/job-name`]: name,
    "controller-uid": uid,
    [`${BATCH}/controller-uid`]: uid,
  };
  const index = history && { [COMPLETION_INDEX]: String(history.index) };
  const failureCounts = history && job.backoffLimitPerIndex !== undefined ? failureAnnotations(history) : undefined;
  return attemptManifest(run, node, {
    labels: { ...metadata?.labels, ...identity, ...index },
    annotations: { ...metadata?.annotations, ...index, ...failureCounts },
    spec: gated(history ? indexed(spec, name, history.index) : spec, []),
  });
}

function failureAnnotations({ counted, ignored }: IndexHistory): Record<string, string> {
  return {
    [`${BATCH}/job-index-failure-count`]: String(counted),
    ...(ignored > 0 && { [`${BATCH}/job-index-ignored-failure-count`]: String(ignored) }),
  };
}

function indexed(spec: PodSpec, jobName: string, index: number): PodSpec {
  const withIndex = ({ env = [], ...container }: Container): Container => ({
    ...container,
    env: env.some(({ name }) => name === INDEX_VARIABLE)
      ? env
      : [...env, { name: INDEX_VARIABLE, value: String(index) }],
  });
  return {
    ...spec,
    hostname: `${jobName}-${index}`,
    initContainers: spec.initContainers?.map(withIndex),
    containers: spec.containers.map(withIndex),
  };
}

/** The phase alone decides, so a pod that exits 0 when it is evicted has succeeded. */
function conclude(
  { podFailurePolicy }: DefaultedJobSpec,
  { pod, deletion, stopReason }: Evidence,
): TaskEnd | undefined {
  // The Job must not end while a pod that it is stopping still runs.
  if (stopReason !== undefined && isAlive(pod)) return undefined;
  const result = resultOf(pod);
  if (pod.status.phase === "Succeeded") return { ...result, phase: "Succeeded" };
  const failure = judgeFailedPod(pod, deletion);
  return { ...result, ...(stoppedByCause(failure, stopReason) ?? applyFailurePolicy(podFailurePolicy, pod, failure)) };
}

function resultOf(pod: Pod): Pick<TaskEnd, "outputs" | "finishedAt"> {
  const ends = containersOf(pod).flatMap(({ state }) => state?.terminated ?? []);
  if (isAlive(pod) || ends.length === 0) return {};
  const times = ends.flatMap(({ finishedAt }) => timeOf(finishedAt) ?? []);
  return {
    outputs: { exitCode: String(ends.find(({ exitCode }) => exitCode !== 0)?.exitCode ?? 0) },
    finishedAt: times.length > 0 ? Math.max(...times) : undefined,
  };
}
