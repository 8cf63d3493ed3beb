// Finds and changes local runs on behalf of a command that does not own them.
import { stat } from "node:fs/promises";
import { discardUnownedRun } from "./discard.ts";
import type { RunEntry } from "./store/home.ts";
import { askOwner } from "./store/requests.ts";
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

/** Resolves once the change is stored, or to false if the run is no longer running. */
export async function shutDownRun(entry: RunEntry, change: "stop" | "terminate"): Promise<boolean> {
  const acceptance = await askOwner(entry.folder, change);
  acceptance?.hangUp();
  return acceptance !== undefined;
}

/** Resolves once the run is gone. A live one is deleted by its owner, and `onWaiting` is called while that happens. */
export async function deleteRun(entry: RunEntry, onWaiting: () => void): Promise<void> {
  while (!(await discardUnownedRun(entry)) && (await unlessMissing(stat(entry.folder)))) {
    const acceptance = await askOwner(entry.folder, "delete");
    if (acceptance === undefined) continue;
    onWaiting();
    await acceptance.released;
  }
}
