// `stop`, `terminate`, `delete`, `abandon`, `suspend` and `resume`.
import type { ChangeRequest } from "../../model/run/actions.ts";
import type { LedgerEntry } from "../../model/run/ledger.ts";
import { UsageError } from "../../model/service-errors.ts";
import { RunService } from "../../service/run-service.ts";
import { firstFew } from "../../util/words.ts";
import { EXIT, exitStatusOf } from "../exit.ts";
import {
  callerOf,
  type ChangeOptions,
  type DeleteOptions,
  meansCluster,
  type ResumeOptions,
  type StopOptions,
} from "../options.ts";
import { NARRATING_FEEDBACK } from "../progress/feedback.ts";
import { stderr, stdout } from "../terminal/terminal.ts";

const MAX_ABANDONED_SHOWN = 100;

export async function changeRuns(request: ChangeRequest, names: string[], options: DeleteOptions): Promise<number> {
  const { older: olderMs, file, force, yes } = options;
  if (meansCluster(options) && (file || force)) throw new UsageError("-f and --force apply only to a local run");
  const renewed = file && (await (await import("../inputs.ts")).readFiles(file));
  const service = new RunService(callerOf(options), NARRATING_FEEDBACK);
  let status: number = EXIT.success;
  const runs = olderMs === undefined ? names : { olderMs };
  for await (const result of service.change(runs, request, { renewed, force, yes })) {
    if ("message" in result) stdout.line(result.message);
    else {
      stderr.line(`error: ${result.error.message}`, "red");
      status = Math.max(status, exitStatusOf(result.error));
    }
  }
  return status;
}

export const terminateRuns = changeRuns.bind(undefined, { change: "terminate" });
export const suspendRuns = changeRuns.bind(undefined, { change: "suspend" });

export function deleteRuns(names: string[], options: DeleteOptions): Promise<number> {
  const isByAge = options.older !== undefined;
  if (isByAge && names.length > 0) throw new UsageError("give names or --older, not both");
  if (!isByAge && names.length === 0) throw new UsageError("name the runs to delete, or give --older");
  return changeRuns({ change: "delete" }, names, options);
}

export async function abandon(reference: string, names: string[], options: ChangeOptions): Promise<number> {
  const entries = await new RunService(callerOf(options), NARRATING_FEEDBACK).abandon(reference, names, options);
  const describe = ({ kind, name, state, reason }: LedgerEntry): string =>
    `Abandoned ${kind}/${name}, which was ${state}${reason ? `: ${reason}` : ""}`;
  for (const line of firstFew(entries, describe, MAX_ABANDONED_SHOWN)) stdout.line(line);
  stderr.line("Whatever is left of that is now yours to remove.", "dim");
  return EXIT.success;
}

export function stopRuns(names: string[], options: StopOptions): Promise<number> {
  const { nodeFieldSelector: selector, message } = options;
  if (selector !== undefined) return changeRuns({ change: "fail", selector, message }, names, options);
  if (message !== undefined) throw new UsageError("--message is for the steps that --node-field-selector chooses");
  return changeRuns({ change: "stop" }, names, options);
}

export async function resumeRuns(names: string[], options: ResumeOptions): Promise<number> {
  const outputs = [...(await (await import("../inputs.ts")).readParameters(options))];
  return changeRuns({ change: "resume", selector: options.nodeFieldSelector, outputs }, names, options);
}
