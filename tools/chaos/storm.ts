// Carries out the plan: creates the runs, disturbs them, and kills what they depend on.
import { setTimeout as sleep } from "node:timers/promises";
import { pathOf } from "../testcluster/direct-api.ts";
import { outputOf } from "../testcluster/process.ts";
import { ledgerVolume } from "./ledger.ts";
import { type Fault, isDeletion, type PlannedRun } from "./plan.ts";
import { listRuns, persist, persistWrite, type Run, type Stage } from "./stage.ts";
import type { Supervisor } from "./supervisor.ts";

const POLL_INTERVAL_MS = 1000;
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
  /** Of the stops and deletions, those that came before their run had ended and was cleaned up. */
  struckMidRun: number;
}

/** Returns once every run says that it is over, or when they have stopped making progress. */
export async function runStorm(storm: Storm): Promise<Tally> {
  const tally: Tally = { created: 0, kills: 0, apiCrashes: 0, struckMidRun: 0 };
  const disturbances: Promise<void>[] = [];
  for (const run of storm.plan) {
    if (!(await waitForRoom(storm, storm.inFlight - 1))) break;
    await create(storm.stage, run);
    tally.created++;
    // One that fails shows in the scan, as a run that should have gone, or in this line.
    disturbances.push(
      disturb(storm.stage, run, tally).catch((error) => storm.narrate(`${run.name}: ${String(error)}`)),
    );
    for (const fault of run.faults) await strike(storm, fault, tally);
  }
  await Promise.all(disturbances);
  await waitForRoom(storm, 0);
  return tally;
}

function isBusy({ metadata, status }: Run, plan: readonly PlannedRun[]): boolean {
  const willExpire = plan.find(({ name }) => name === metadata.name)?.workload.outcome === "deleted";
  const isDueToGo = metadata.deletionTimestamp !== undefined || (willExpire && status.phase === "Succeeded");
  return isDueToGo || !status.conditions.some((each) => each.type === "CleanedUp" && each.status === "True");
}

async function waitForRoom({ stage, plan, supervisor, interrupted }: Storm, mostBusy: number): Promise<boolean> {
  const deadline = Date.now() + STALL_TIMEOUT_MS;
  while (Date.now() < deadline) {
    interrupted.throwIfAborted();
    await supervisor.ensureReady();
    if ((await listRuns(stage)).filter((run) => isBusy(run, plan)).length <= mostBusy) return true;
    await sleep(POLL_INTERVAL_MS);
  }
  return false;
}

function create({ api, namespace, ledgerFile }: Stage, { name, workload, podStrategy }: PlannedRun): Promise<void> {
  const podGC = podStrategy && { strategy: podStrategy };
  const spec = { entrypoint: "main", volumes: [ledgerVolume(ledgerFile)], podGC, ...workload.spec };
  const manifest = { apiVersion: "argoproj.io/v1alpha1", kind: "Workflow", metadata: { name }, spec };
  return persistWrite(() => api.create(pathOf(namespace, "workflows"), manifest));
}

async function disturb({ api, namespace }: Stage, { name, disturbance }: PlannedRun, tally: Tally): Promise<void> {
  if (!disturbance) return;
  const { action, delayMs } = disturbance;
  const path = pathOf(namespace, "workflows", name);
  await sleep(delayMs);
  const { run } = await persist(async () => ({ run: await api.find(path) }));
  await persistWrite(() =>
    isDeletion(disturbance)
      ? api.delete(path, { propagationPolicy: action })
      : api.patch(path, { spec: { shutdown: action } }),
  );
  if (run && (!run.status || run.metadata.finalizers?.length)) tally.struckMidRun++;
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
