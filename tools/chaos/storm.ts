// Carries out the plan: creates the runs, disturbs them, and kills what they depend on.
import { setTimeout as sleep } from "node:timers/promises";
import { outputOf } from "../testcluster/process.ts";
import { Course } from "./course.ts";
import type { Action, Fault, PlannedRun } from "./plan.ts";
import { persist, type Stage } from "./stage.ts";
import type { Supervisor } from "./supervisor.ts";

const POLL_INTERVAL_MS = 100;
/** Runs that make no room for this long are stuck. The storm then ends, and the scan names them. */
const STALL_TIMEOUT_MS = 300_000;

export interface Storm {
  readonly stage: Stage;
  readonly plan: readonly PlannedRun[];
  readonly supervisor: Supervisor;
  /** The test cluster's. */
  readonly controlScript: string;
  readonly inFlight: number;
  readonly interrupted: AbortSignal;
  readonly narrate: (line: string) => void;
}

/** What was really done. */
export interface Tally {
  created: number;
  kills: number;
  apiCrashes: number;
  /** The disturbances that met something to disturb: a run that was not yet cleaned up, or a live pod to evict. */
  readonly hits: Action[];
}

/** Returns once every run is at rest, or when they have stopped making progress. */
export async function runStorm(storm: Storm): Promise<Tally> {
  const tally: Tally = { created: 0, kills: 0, apiCrashes: 0, hits: [] };
  const open = new Set<Course>();
  try {
    for (const run of storm.plan) {
      if (!(await waitForRoom(storm, open, storm.inFlight - 1))) break;
      const course = new Course(storm.stage, run, (action) => tally.hits.push(action));
      open.add(course);
      tally.created++;
      void course
        .follow()
        // The scan shows what came of it.
        .catch((error: unknown) => open.has(course) && storm.narrate(`${run.name}: ${String(error)}`))
        .finally(() => open.delete(course));
      for (const fault of run.faults) await strike(storm, fault, tally);
    }
    await waitForRoom(storm, open, 0);
    return tally;
  } finally {
    for (const course of open) course.cancel();
    open.clear();
  }
}

async function waitForRoom(
  { supervisor, interrupted }: Storm,
  open: ReadonlySet<Course>,
  most: number,
): Promise<boolean> {
  const deadline = Date.now() + STALL_TIMEOUT_MS;
  while (Date.now() < deadline) {
    interrupted.throwIfAborted();
    await supervisor.ensureReady();
    if (open.size <= most) return true;
    await sleep(POLL_INTERVAL_MS);
  }
  return false;
}

async function strike({ stage, supervisor, controlScript, narrate }: Storm, fault: Fault, tally: Tally): Promise<void> {
  await sleep(fault.delayMs);
  narrate(`killing the ${fault.target}, after ${tally.created} runs`);
  if (fault.target === "controller") {
    await supervisor.killAndRestart(fault.downtimeMs);
    tally.kills++;
  } else {
    await outputOf(controlScript, ["crash-api"]);
    await persist(() => stage.api.text("GET", "/readyz"));
    tally.apiCrashes++;
  }
}
