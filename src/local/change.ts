// Finds and changes local runs on behalf of a command that does not own them.
import { stat } from "node:fs/promises";
import { EditRefusal } from "../engine/edits/refusal.ts";
import { journalPathOf, type RunEntry } from "./store/home.ts";
import { askOwner, type Effect, type RunRequest } from "./store/requests.ts";
import { unlessMissing } from "./system-error.ts";

export const LATEST = "@latest";

/** By `NAME@ID`, by `@latest`, or by name, which means the newest run of that name. `runs` is oldest first. */
export function findRun(runs: readonly RunEntry[], reference: string): RunEntry | undefined {
  return runs.findLast(({ id, name }) => reference === LATEST || reference === id || reference === name);
}

/** The runs of this name that have not ended, oldest first. */
export function liveRunsNamed(runs: readonly RunEntry[], name: string): RunEntry[] {
  return runs.filter((run) => run.name === name && run.ending === undefined);
}

async function isUnderWay(entry: RunEntry): Promise<boolean> {
  const { readJournal } = await import("./store/journal.ts");
  const stored = await readJournal(journalPathOf(entry));
  return stored !== undefined && !stored.run.status?.finishedAt;
}

/** Resolves once the change is stored. */
export async function requestChange(entry: RunEntry, request: RunRequest): Promise<Effect> {
  const acceptance = entry.ending ? undefined : await askOwner(entry.folder, request);
  acceptance?.hangUp();
  if (acceptance === undefined && !entry.ending && (await isUnderWay(entry))) {
    throw new EditRefusal("it has not ended, but no process is running it");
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
