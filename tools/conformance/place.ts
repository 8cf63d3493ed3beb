import type { StoredRun } from "../../src/model/run/stored-run.ts";
import type { PlaceName } from "./rows.ts";

export interface Job {
  readonly file: string;
  /** Files with the other objects that it needs. */
  readonly needs: readonly string[];
  /** `KIND/NAME` of the template or CronWorkflow to run, in a file with no Workflow. */
  readonly from?: string;
  /** What a user would have to add on the command line. */
  readonly flags: readonly string[];
  readonly needsApiRights: boolean;
  /** Aborted when the time is up or the command is interrupted. */
  readonly signal: AbortSignal;
}

export type Ending =
  /** One run for each Workflow in the file. */
  | { readonly kind: "ended"; readonly runs: readonly [StoredRun, ...StoredRun[]] }
  | { readonly kind: "refused"; readonly message: string }
  | { readonly kind: "aborted"; readonly waitingFor: string };

/** Somewhere that workflows run. `run` rejects when the place itself is at fault. */
export interface Place {
  readonly name: PlaceName;
  run(job: Job): Promise<Ending>;
  close(): Promise<void>;
}

/** The unfinished part of a run, in one line. */
export function describeUnfinished(run: StoredRun): string {
  const nodes = Object.values(run.status?.nodes ?? {});
  const pods = nodes.filter(({ type, phase }) => type === "Pod" && (phase === "Pending" || phase === "Running"));
  const conditions = (run.status?.conditions ?? []).filter(({ status, message }) => status === "False" && message);
  return [
    `the run is ${run.status?.phase || "not started"}`,
    ...pods.map(({ displayName, phase, message }) => `${displayName} is ${phase}${message ? ` (${message})` : ""}`),
    ...conditions.map(({ type, message }) => `not ${type}: ${message}`),
  ].join("; ");
}
