// Facts about this machine that take no request to a run: for flags, hints and completion. None of it changes anything.
import { findHome, listHome } from "../backends/local/home.ts";
import type { StoredRun } from "../model/run/stored-run.ts";
import { LATEST } from "../util/reference.ts";

export { localCommand } from "../backends/local/home.ts";
export { RUNTIME_CHOICES } from "../backends/local/runtimes/runtime.ts";

/** Newest first. It opens no journal. */
export async function localRunNames(): Promise<string[]> {
  return (await listHome(findHome())).runs.map(({ name }) => name).reverse();
}

export async function peekAtLocalRun(reference: string): Promise<StoredRun | undefined> {
  const { findRun, readStored } = await import("../backends/local/change.ts");
  const { runs } = await listHome(findHome());
  const entry = reference === LATEST ? runs.at(-1) : findRun(runs, reference);
  return entry && readStored(entry);
}

/** The room that is taken by the runs which do not expire, because they hold artifacts. */
export async function surveyKeptRuns(): Promise<{ count: number; bytes: number }> {
  return (await import("../backends/local/kept-runs.ts")).surveyKeptRuns(findHome());
}
