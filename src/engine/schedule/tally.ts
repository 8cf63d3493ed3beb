// Keeps a CronWorkflow's status in step with its runs. A run is counted in the write that takes it off the active list.
import type { CronWorkflow } from "../../model/manifest/schema/workflow.ts";
import { type CronRun, type CronStatus, isClaim, type RunReference, type StoredCron } from "../../model/stored-cron.ts";
import { referenceTo } from "./scheduled-run.ts";

const DEFAULT_HISTORY = { succeeded: 3, failed: 1 };

export interface Tally extends Pick<CronStatus, "active" | "succeeded" | "failed"> {
  /** Claims for which no run is known. They are not in `active`. */
  readonly unmet: readonly RunReference[];
}

export function tally({ metadata, status }: StoredCron, runs: readonly CronRun[]): Tally {
  const counts = { succeeded: status.succeeded, failed: status.failed };
  const unmet: RunReference[] = [];
  for (const reference of status.active) {
    const run = runs.find((each) => isMeant(reference, each));
    if (run?.outcome) counts[run.outcome]++;
    else if (!run && isClaim(reference)) unmet.push(reference);
  }
  const active = runs
    .filter(isUnderWay)
    .toSorted((a, b) => (a.name < b.name ? -1 : 1))
    .map(({ name, uid }) => ({ ...referenceTo(name, metadata.namespace), uid }));
  return { ...counts, active, unmet };
}

/** The names of the runs on which the status and what is known disagree in a way that a stale watch could explain. */
export function disputedRuns({ status }: StoredCron, runs: readonly CronRun[]): string[] {
  const unknown = status.active.filter((reference) => !runs.some((run) => isMeant(reference, run)));
  const unlisted = runs.filter((run) => isUnderWay(run) && !status.active.some((each) => isMeant(each, run)));
  return [...unknown, ...unlisted].map(({ name }) => name);
}

export function surplusRuns(spec: CronWorkflow["spec"], runs: readonly CronRun[]): CronRun[] {
  const newestFirst = runs
    .filter(({ presence }) => presence === "present")
    .toSorted((a, b) => b.finishedAt - a.finishedAt || (a.name < b.name ? 1 : -1));
  const beyond = (outcome: keyof typeof DEFAULT_HISTORY, limit = DEFAULT_HISTORY[outcome]): CronRun[] =>
    newestFirst.filter((run) => run.outcome === outcome).slice(limit);
  return [...beyond("succeeded", spec.successfulJobsHistoryLimit), ...beyond("failed", spec.failedJobsHistoryLimit)];
}

/** A gated run that nobody awaits: its create landed late. */
export function isStray({ status }: StoredCron, run: CronRun): boolean {
  return run.isGated && !status.active.some((reference) => isMeant(reference, run));
}

export function isUnderWay({ outcome, presence }: CronRun): boolean {
  return outcome === undefined && presence !== "gone";
}

function isMeant(entry: RunReference, run: CronRun): boolean {
  // A run that went while it was gated has not used its claim.
  return isClaim(entry) ? entry.name === run.name && !(run.isGated && run.presence === "gone") : entry.uid === run.uid;
}
