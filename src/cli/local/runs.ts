// Finds runs on this machine, and names them in commands.
import { findRun, LATEST } from "../../backends/local/change.ts";
import { findHome, type RunEntry } from "../../backends/local/home.ts";
import { UsageError } from "../../model/service-errors.ts";
import { commandLine } from "../../util/words.ts";

export function findLocalRun(runs: readonly RunEntry[], reference: string): RunEntry {
  const entry = findRun(runs, reference);
  if (entry !== undefined) return entry;
  const missing = reference === LATEST ? "there is no local run" : `there is no local run named "${reference}"`;
  throw new UsageError(`${missing} in ${findHome()}. For a run on a cluster, add -k or -n NAMESPACE.`);
}

/** A command line for a local run, which stays local whatever the environment says. */
export function localCommand(...words: string[]): string {
  return `${process.env["WAKELESS_CONTEXT"] ? "WAKELESS_CONTEXT= " : ""}wakeless ${commandLine(words)}`;
}
