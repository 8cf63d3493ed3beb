// The retention policies of a run. Each is read by itself, so that an error elsewhere in the spec does not undo it.
import * as z from "zod";
import type { Pod } from "../children/child.ts";
import { lenient } from "../manifest/schema/fields.ts";
import { workflowSpecSchema } from "../manifest/schema/workflow.ts";
import { matchesSelector } from "../manifest/selector.ts";
import { parseDuration, timeOf } from "../time.ts";
import type { EngineSettings } from "./settings.ts";
import { isFinal, type NodeStatus, type RunStatus } from "./stored-run.ts";

const { podGC, volumeClaimGC, ttlStrategy } = workflowSpecSchema.shape;
const retentionSchema = lenient({ podGC, volumeClaimGC, ttlStrategy });

export type Retention = z.infer<typeof retentionSchema>;

export type PodFate = { deleteAt: number } | { retainedBecause: string } | "undecided";

export function retentionOf(spec: unknown): Retention {
  return retentionSchema.parse(spec);
}

/** What becomes of a pod whose step has ended. */
export function podFate(
  { podGC: policy }: Retention,
  { pod, node, status }: { pod: Pod; node: NodeStatus | undefined; status: RunStatus },
  settings: EngineSettings,
): PodFate {
  const strategy = policy?.strategy;
  if (!strategy) return { retainedBecause: "no podGC strategy is set" };
  if (policy.labelSelector && !matchesSelector(policy.labelSelector, pod.metadata.labels ?? {})) {
    return { retainedBecause: "podGC.labelSelector does not match" };
  }
  const followsRun = strategy === "OnWorkflowCompletion" || strategy === "OnWorkflowSuccess";
  if (followsRun && !isFinal(status.phase)) return "undecided";
  const { phase, finishedAt } = followsRun ? status : (node ?? { ...status, phase: pod.status.phase });
  if (strategy.endsWith("Success") && phase !== "Succeeded") return { retainedBecause: `podGC is ${strategy}` };
  const delayMs = policy.deleteDelayDuration === undefined ? undefined : parseDuration(policy.deleteDelayDuration);
  return {
    deleteAt:
      (timeOf(finishedAt) ?? 0) +
      Math.min(delayMs ?? settings.podDeleteDelayMs, settings.maxPodDeleteDelayMs ?? Infinity),
  };
}

/** Why an ended run keeps its claims, if it does. */
export function claimRetention({ volumeClaimGC: policy }: Retention, status: RunStatus): string | undefined {
  if (policy?.strategy === "OnWorkflowCompletion" || status.phase === "Succeeded") return undefined;
  return `volumeClaimGC is OnWorkflowSuccess${policy?.strategy ? "" : " by default"}`;
}

/** When an ended run is to be deleted. */
export function expiryOf({ ttlStrategy: policy }: Retention, { phase, finishedAt }: RunStatus): number | undefined {
  const forPhase = { Succeeded: policy?.secondsAfterSuccess, Failed: policy?.secondsAfterFailure, Error: undefined };
  const seconds = isFinal(phase) ? (forPhase[phase] ?? policy?.secondsAfterCompletion) : undefined;
  const endedAt = timeOf(finishedAt);
  return seconds === undefined || endedAt === undefined ? undefined : endedAt + seconds * 1000;
}
