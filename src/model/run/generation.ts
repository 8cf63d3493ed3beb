// A retry by hand begins a new generation of a run, which its `startedAt` names and its pods carry.
import type { Annotated, Pod } from "../children/child.ts";
import { ANNOTATION, LABEL } from "../keys.ts";
import { timeOf, wholeSeconds } from "../time.ts";
import { isFinal, runConditionOf, type RunStatus, type StoredRun } from "./stored-run.ts";

export function runGeneration({ startedAt }: RunStatus): string {
  return startedAt ?? "";
}

export function podGeneration({ metadata }: Annotated): string {
  return metadata.annotations?.[ANNOTATION.generation] ?? "";
}

/** Negative if the pod is of an earlier generation than the run, and positive if it is of a later one. */
export function generationsApart(pod: Annotated, status: RunStatus): number {
  const ofRun = runGeneration(status);
  // A run that was read from its status has lost its milliseconds.
  const ofPod = ofRun === wholeSeconds(ofRun) ? wholeSeconds(podGeneration(pod)) : podGeneration(pod);
  return (timeOf(ofPod) ?? 0) - (timeOf(ofRun) ?? 0);
}

/** For a run with no phase. `argo retry` sets this condition to False, and our own retry removes it. */
export function isRetriedByArgo(status: RunStatus): boolean {
  return runConditionOf(status, "Completed")?.status === "False";
}

export function isResubmitted({ metadata }: StoredRun): boolean {
  return Boolean(metadata.labels?.[LABEL.resubmittedFrom]);
}

/** The condition of a run in which the engine has reset steps that whoever retried it had kept. */
export const STEPS_REPEATED = "StepsRepeated";

/** The condition of a run whose claims were made anew, and so lack what its steps had written. */
export const CLAIMS_REPLACED = "ClaimsReplaced";

export function whyStepsAreRepeated(status: RunStatus | undefined): string | undefined {
  return runConditionOf(status, STEPS_REPEATED)?.message;
}

/** For a pod whose node has not ended: whether it is from before its step was taken back, and so is ours to delete. */
export function isOfResetStep(pod: Pod, { status }: { status: RunStatus }): boolean {
  const wasTakenBack = Boolean(status.retries) || whyStepsAreRepeated(status) !== undefined;
  return wasTakenBack && !isFinal(status.phase) && generationsApart(pod, status) < 0;
}
