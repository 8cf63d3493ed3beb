// What can be done to a run, and when. Whoever offers an action and whoever carries it out both ask here.
import * as z from "zod";
import { memberAt } from "../manifest/data.ts";
import { holdsJob } from "../manifest/workloads/job.ts";
import { isArchivedCopy } from "./archived.ts";
import { copiedFrom } from "./ownership.ts";
import { executedSpec } from "./spec.ts";
import { isFinal, type StoredRun } from "./stored-run.ts";
import type { Setting, SuspensionRequest } from "./suspension.ts";

export const abandonmentSchema = z.object({
  change: z.literal("abandon"),
  /** Of steps, or `KIND/NAME`. None means all that is blocked by a failure of its own. */
  names: z.array(z.string()),
  /** The request may be applied much later, and must not take what was blocked only after this time. */
  blockedBy: z.number().optional(),
});

export type Abandonment = z.infer<typeof abandonmentSchema>;

/** As a person words it. The steps that it means are named before it is sent. */
export type ChangeRequest =
  { readonly change: "stop" | "terminate" | "delete" } | SuspensionRequest | Setting | Abandonment;

/** `late` means that the run had ended, `gone` that it had been deleted, and `held` that its deletion awaits cleanup. */
export type ChangeEffect = "changed" | "unchanged" | "late" | "gone" | "held";

export type Action = "stop" | "terminate" | "resume" | "retry" | "delete";

export type Shutdown = "Stop" | "Terminate";

/** A later Stop must not bring back the exit handler that a Terminate has ruled out. */
export function escalatesShutdown(spec: unknown, wanted: Shutdown): boolean {
  const earlier = memberAt(spec, "shutdown");
  return earlier !== wanted && earlier !== "Terminate";
}

/** `restartsSuccessful` says that steps which succeeded have been chosen to run again. */
export function whyNotRetriable(run: StoredRun, restartsSuccessful: boolean): string | undefined {
  const { metadata, status } = run;
  if (metadata.deletionTimestamp) return "it is being deleted";
  if (!isFinal(status?.phase)) return "it has not ended";
  if (status.gap !== undefined) return `${status.gap}. Use resubmit`;
  const original = copiedFrom(run);
  if (original !== undefined) return `its steps are those of ${original}. Use resubmit`;
  if (holdsJob(metadata)) return "a Job's end is final. Use resubmit";
  if (status.phase === "Succeeded" && !restartsSuccessful) {
    return "it succeeded. Use resubmit, or --restart-successful with --node-field-selector";
  }
  return undefined;
}

/** Those that would change the run as it stands. */
export function actionsFor(run: StoredRun, isSuspended: boolean): Action[] {
  if (run.metadata.deletionTimestamp || isArchivedCopy(run)) return [];
  const isLive = !isFinal(run.status?.phase);
  const offers: [Action, boolean][] = [
    ["resume", isLive && isSuspended],
    ["retry", whyNotRetriable(run, false) === undefined],
    ["stop", isLive && escalatesShutdown(executedSpec(run), "Stop")],
    ["terminate", isLive && escalatesShutdown(executedSpec(run), "Terminate")],
    ["delete", true],
  ];
  return offers.flatMap(([action, isOffered]) => (isOffered ? action : []));
}
