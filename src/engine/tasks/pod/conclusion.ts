// How an attempt whose pod has done its work ends.
import type { Pod } from "../../children/child.ts";
import type { Capture } from "../../children/capture.ts";
import {
  conditionOf,
  containersOf,
  hasFinished,
  isAlive,
  isDeleting,
  isHelper,
  mainTermination,
} from "../../children/pod-facts.ts";
import { ANNOTATION } from "../../keys.ts";
import { timeOf } from "../../status/time.ts";
import { judgeEnd, stoppedFailure, withoutInventedExits } from "../../verdict/end.ts";
import { applyFailurePolicy } from "../../verdict/failure-policy.ts";
import { errored, type Failure } from "../../verdict/verdict.ts";
import type { TaskEnd } from "../task.ts";
import type { Evidence } from "./contract.ts";
import { outputsOf, type PodOutputs } from "./outputs.ts";
import type { PodPlan } from "./plan.ts";

/** Whether the pod has ended, or `main` has and only its company keeps the pod going. */
export function isWorkOver(pod: Pod): boolean {
  if (!isAlive(pod)) return true;
  // A pod that is being ended is judged once it has, when all the evidence is in.
  const isBeingEnded =
    isDeleting(pod) || conditionOf(pod, "DisruptionTarget", "True") || pod.metadata.annotations?.[ANNOTATION.stopped];
  const others = pod.status.containerStatuses ?? [];
  return !isBeingEnded && mainTermination(pod) !== undefined && others.some(({ state }) => !state?.terminated);
}

/** Whether `main` got a signal whose reason the pod will show in a moment, when our helpers have ended too. */
export function awaitsReason(pod: Pod, capture: Capture | undefined): boolean {
  const onlyHelpersRun = containersOf(pod).every((container) => container.state?.terminated || isHelper(container));
  // SIGKILL takes the wrapper with it, and so leaves no report.
  const main = mainTermination(pod);
  const wasKilled = capture !== undefined && !capture.wrapped && main?.exitCode === 137 && main.reason === "Error";
  return (wasKilled || Boolean(capture?.wrapped?.terminated)) && !hasFinished(pod) && onlyHelpersRun;
}

export function conclude(plan: PodPlan, { pod, capture, deletion, stopReason }: Evidence): TaskEnd {
  const main = mainTermination(pod);
  const collected = main && outputsOf(plan, main.exitCode, capture);
  const result = { outputs: collected?.outputs, finishedAt: timeOf(main?.finishedAt) };
  const failure = judgeEnd({ pod, deletion, wrapped: capture?.wrapped });
  if (failure) return { ...result, ...attribute(plan, pod, failure, stopReason) };
  if (collected?.missing) return { ...result, ...outputFailure(collected.missing) };
  return { ...result, phase: "Succeeded", message: collected?.note };
}

/** A deletion or a deadline that we brought about is no disruption, and no matter for the failure policy. */
export function stoppedByCause(failure: Failure, stopReason: string | undefined): Failure | undefined {
  const { reason } = failure.verdict;
  if (reason === "Stopped") return failure;
  const isOurs = stopReason !== undefined && (reason === "PodDeleted" || reason === "DeadlineExceeded");
  return isOurs ? stoppedFailure(stopReason) : undefined;
}

function attribute(plan: PodPlan, pod: Pod, failure: Failure, stopReason: string | undefined): Failure {
  return (
    stoppedByCause(failure, stopReason) ?? applyFailurePolicy(plan.failurePolicy, withoutInventedExits(pod), failure)
  );
}

function outputFailure({ evidence, isLost }: NonNullable<PodOutputs["missing"]>): Failure {
  return errored(
    evidence,
    isLost ? { fault: "System", reason: "OutputsLost" } : { fault: "User", reason: "OutputMissing" },
  );
}
