// `stop`, `terminate`, `delete`, `suspend` and `resume`.
import { deleteRun, liveRunsNamed, requestChange, resolveUid } from "../../backends/local/change.ts";
import { discardUnownedRun } from "../../backends/local/discard.ts";
import { findHome, listHome, type RunEntry } from "../../backends/local/home.ts";
import { remove } from "../../backends/local/housekeeping.ts";
import type { ChangeRequest } from "../../backends/local/store/requests.ts";
import { ActionRefusal } from "../../model/errors.ts";
import type { SourceDocument } from "../../model/manifest/documents.ts";
import { UsageError } from "../../model/service-errors.ts";
import { messageOf } from "../../util/errors.ts";
import { CHANGE_WORDS, describeEffect } from "../../views/change-words.ts";
import { EXIT } from "../exit.ts";
import { findLocalRun } from "../local/runs.ts";
import { type DeleteOptions, meansCluster, type ResumeOptions, type StopOptions } from "../options.ts";
import { printRemark } from "../terminal/remarks.ts";
import { stderr, stdout } from "../terminal/terminal.ts";

/** Whoever stops a run by its name means one that is running, even if a newer one has ended. */
function chooseLive(runs: readonly RunEntry[], name: string): RunEntry | undefined {
  const [newest, ...others] = liveRunsNamed(runs, name).reverse();
  if (others.length > 0) {
    const ids = others.map(({ id }) => id).join(", ");
    stderr.line(`notice: several live runs are named ${name}, and the name means the newest, not ${ids}`, "yellow");
  }
  return newest;
}

/** All are found before any is changed, so a mistyped name changes nothing. */
function chooseByName({ change }: ChangeRequest, runs: readonly RunEntry[], references: readonly string[]): RunEntry[] {
  const chosen = references.map(
    (reference) => (change === "delete" ? undefined : chooseLive(runs, reference)) ?? findLocalRun(runs, reference),
  );
  return [...new Set(chosen)];
}

async function readSecrets(files: readonly string[]): Promise<SourceDocument[]> {
  if (files.length === 0) return [];
  const [{ readFiles }, { checkRenewed }] = await Promise.all([
    import("../inputs.ts"),
    import("../../model/input/supplied.ts"),
  ]);
  return checkRenewed(await readFiles(files), printRemark);
}

async function changeRun(
  request: ChangeRequest,
  entry: RunEntry,
  removeUnowned: Parameters<typeof deleteRun>[1],
): Promise<string> {
  if (request.change === "delete") {
    await deleteRun(entry, removeUnowned, () => stderr.line("Waiting for its steps to stop", "dim"));
    return describeEffect(request, "changed");
  }
  const effect = await requestChange(entry, request);
  const wantsItEnded = request.change === "stop" || request.change === "terminate";
  if (effect === "late" && !wantsItEnded) throw new ActionRefusal("it has already ended");
  return describeEffect(request, effect);
}

async function changeLocalRuns(
  request: ChangeRequest,
  names: readonly string[],
  options: DeleteOptions,
): Promise<number> {
  const { older: olderMs, file = [], force } = options;
  const { verb, doing } = CHANGE_WORDS[request.change];
  const secrets = await readSecrets(file);
  const removeUnowned = (entry: RunEntry): Promise<boolean> =>
    force
      ? discardUnownedRun(entry, (message) => printRemark({ severity: "warning", message }))
      : remove(entry, secrets);
  const { runs } = await listHome(findHome());
  const references = await Promise.all(names.map((name) => resolveUid(runs, name)));
  const targets =
    olderMs === undefined
      ? chooseByName(request, runs, references)
      : runs.filter(({ ending }) => ending !== undefined && ending.endedAtMs <= Date.now() - olderMs);
  if (targets.length === 0) stderr.line("No local run ended that long ago.");

  let status: number = EXIT.success;
  for (const entry of targets) {
    const shownAs = runs.some((other) => other !== entry && other.name === entry.name) ? entry.id : entry.name;
    stderr.line(`${doing} local run ${shownAs}`, "dim");
    try {
      stdout.line(`${shownAs} ${await changeRun(request, entry, removeUnowned)}`);
    } catch (error) {
      const isRefusal = error instanceof ActionRefusal;
      stderr.line(`error: ${isRefusal ? "cannot" : "could not"} ${verb} ${shownAs}: ${messageOf(error)}`, "red");
      status = Math.max(status, isRefusal ? EXIT.usage : EXIT.unavailable);
    }
  }
  return status;
}

export async function changeRuns(request: ChangeRequest, names: string[], options: DeleteOptions): Promise<number> {
  if (!meansCluster(options)) return changeLocalRuns(request, names, options);
  if (options.file || options.force) throw new UsageError("-f and --force apply only to a local run");
  return (await import("../kube/change.ts")).changeClusterRuns(request, names, options);
}

export function deleteRuns(names: string[], options: DeleteOptions): Promise<number> {
  const isByAge = options.older !== undefined;
  if (isByAge && names.length > 0) throw new UsageError("give names or --older, not both");
  if (!isByAge && names.length === 0) throw new UsageError("name the runs to delete, or give --older");
  return changeRuns({ change: "delete" }, names, options);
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
