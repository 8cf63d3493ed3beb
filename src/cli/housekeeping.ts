// What every command does first: it finishes the runs whose owners died, and removes the runs that have expired.
// With nothing to do, that costs a folder listing, a stat for each run and a connection to each live one. It loads no
// engine.
import { AGE_EXAMPLES } from "../local/age.ts";
import { DEFAULT_RETENTION, expiryOf, parseRetention } from "../local/retention.ts";
import { findHome, listHome, removeLitter, type RunEntry } from "../local/store/home.ts";
import { hasOwner } from "../local/store/ownership.ts";
import { messageOf } from "../runner/message-of.ts";
import { UsageError } from "./errors.ts";
import { counted, stderr } from "./terminal.ts";

export function readRetentionMs(): number {
  const text = process.env["WAKELESS_RETAIN"] || DEFAULT_RETENTION;
  const retentionMs = parseRetention(text);
  if (retentionMs === undefined) {
    throw new UsageError(`WAKELESS_RETAIN is "${text}". Give "forever", or an age such as ${AGE_EXAMPLES}.`);
  }
  return retentionMs;
}

/** Trouble with an earlier run is reported, and never fails the command at hand. */
async function attempt<T>(what: string, work: () => Promise<T>): Promise<T | undefined> {
  try {
    return await work();
  } catch (error) {
    stderr.line(`warning: could not ${what}: ${messageOf(error)}`, "yellow");
    return undefined;
  }
}

async function recover(entry: RunEntry): Promise<void> {
  if (await hasOwner(entry.folder)) return;
  const { recoverRun } = await import("../local/recovery.ts");
  const recovery = await recoverRun(entry);
  if (recovery === "interrupted") {
    stderr.line(`Run ${entry.name} was interrupted. It is now recorded as an Error, and cleaned up.`, "yellow");
  } else if (recovery === "tidied") {
    stderr.line(`Run ${entry.name} was interrupted during its cleanup, which is now finished.`, "yellow");
  }
}

async function expire(entry: RunEntry): Promise<boolean> {
  const { discardUnownedRun } = await import("../local/discard.ts");
  return discardUnownedRun(entry);
}

export async function keepHouse(): Promise<void> {
  const retentionMs = readRetentionMs();
  const { runs = [], litter = [] } = (await attempt("look for earlier runs", () => listHome(findHome()))) ?? {};

  let expired = 0;
  for (const entry of runs) {
    if (entry.ending === undefined) {
      await attempt(`clean up after run ${entry.id}`, () => recover(entry));
    } else if (expiryOf(entry.ending, retentionMs) <= Date.now()) {
      if (await attempt(`remove the expired run ${entry.id}`, () => expire(entry))) expired += 1;
    }
  }
  for (const path of litter) await attempt(`remove ${path}`, () => removeLitter(path));
  if (expired > 0) stderr.line(`Removed ${counted(expired, "expired run")}.`, "dim");
}
