// Finds and changes local runs on behalf of a command that does not own them.
import { stat } from "node:fs/promises";
import { aim } from "../../engine/edits/suspension.ts";
import { ActionRefusal } from "../../model/errors.ts";
import type { ChangeEffect, ChangeRequest } from "../../model/run/actions.ts";
import type { StoredRun } from "../../model/run/stored-run.ts";
import { journalPathOf, type RunEntry } from "./home.ts";
import { readJournal } from "./store/journal.ts";
import { askOwner, type RunRequest } from "./store/requests.ts";
import { unlessMissing } from "./system-error.ts";

/** By `NAME@ID` or by name, which means the newest run of that name. `runs` is oldest first. */
export function findRun(runs: readonly RunEntry[], reference: string): RunEntry | undefined {
  return runs.findLast(({ id, name }) => reference === id || reference === name);
}

export function readStored(entry: RunEntry): Promise<StoredRun | undefined> {
  return readJournal(journalPathOf(entry));
}

/** The `NAME@ID` of the run that `NAME@UID` means. Any other reference stays as it is. */
export async function resolveUid(runs: readonly RunEntry[], reference: string): Promise<string> {
  const [name, uid] = reference.split("@");
  if (uid === undefined || findRun(runs, reference)) return reference;
  for (const entry of runs.filter((run) => run.name === name).reverse()) {
    // One run that cannot be read must not hide its namesakes.
    if ((await readStored(entry).catch(() => undefined))?.metadata.uid === uid) return entry.id;
  }
  return reference;
}

async function isUnderWay(entry: RunEntry): Promise<boolean> {
  const run = await readStored(entry);
  return run !== undefined && !run.status?.finishedAt;
}

/** The owner may come to a request much later, so it is aimed here. */
async function aimed(entry: RunEntry, request: ChangeRequest): Promise<RunRequest> {
  if (request.change !== "resume" && request.change !== "fail") return request;
  const seen = await readStored(entry);
  if (!seen) throw new ActionRefusal("it has been deleted");
  return aim(seen, request);
}

/** Resolves once the change is stored. */
export async function requestChange(entry: RunEntry, request: ChangeRequest): Promise<ChangeEffect> {
  const acceptance = entry.ending ? undefined : await askOwner(entry.folder, await aimed(entry, request));
  acceptance?.hangUp();
  if (acceptance === undefined && !entry.ending && (await isUnderWay(entry))) {
    throw new ActionRefusal("it has not ended, but no process is running it");
  }
  return acceptance === undefined ? "late" : acceptance.isUnchanged ? "unchanged" : "changed";
}

/**
 * Resolves once the run is gone. A live one is deleted by its owner, and `onWaiting` is called while that happens.
 * `removeUnowned` resolves to false if the run has an owner, or is gone.
 */
export async function deleteRun(
  entry: RunEntry,
  removeUnowned: (entry: RunEntry) => Promise<boolean>,
  onWaiting: () => void,
): Promise<void> {
  while (!(await removeUnowned(entry)) && (await unlessMissing(stat(entry.folder)))) {
    const acceptance = await askOwner(entry.folder, { change: "delete" });
    if (acceptance === undefined) continue;
    onWaiting();
    await acceptance.released;
  }
}
