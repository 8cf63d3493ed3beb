// A retry by hand begins a new generation of a run, which its `startedAt` names and its pods carry.
import type { Pod } from "../children/child.ts";
import { ANNOTATION } from "../keys.ts";
import type { RunStatus } from "./stored-run.ts";

/** The condition of a run in which the engine has taken back steps that whoever retried it had kept. */
export const STEPS_REPEATED = "StepsRepeated";

export function whyStepsAreRepeated(status: RunStatus | undefined): string | undefined {
  return status?.conditions?.find(({ type }) => type === STEPS_REPEATED)?.message;
}

/** For a pod whose node has not ended: whether it is from before its step was taken back, and is ours to delete. */
export function isOfResetStep({ metadata }: Pod, { status }: { status: RunStatus }): boolean {
  if (status.phase !== "Running" || whyStepsAreRepeated(status) === undefined) return false;
  return (metadata.annotations?.[ANNOTATION.generation] ?? "") < (status.startedAt ?? "");
}
