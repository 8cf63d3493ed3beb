// Runs a mix of workflows on the test cluster amid crashes, stops and deletions, then looks for what is left.
import { mkdir, mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { isInsideTestCluster } from "../testcluster/cluster.ts";
import { DirectApi } from "../testcluster/direct-api.ts";
import { createNamespace, removeNamespace } from "../testcluster/namespaces.ts";
import { outputOf } from "../testcluster/process.ts";
import { wakeless } from "./course.ts";
import { type Options, readOptions, USAGE_STATUS } from "./options.ts";
import { drawPlan, type PlannedRun } from "./plan.ts";
import { plantFaults } from "./plant.ts";
import { formatFigures, formatFindings } from "./report.ts";
import { RULES, scan } from "./scan.ts";
import { type Snapshot, type Stage, takeSnapshot } from "./stage.ts";
import { runStorm, type Storm } from "./storm.ts";
import { Supervisor } from "./supervisor.ts";
import { World } from "./world.ts";

const INTERRUPTED_STATUS = 130;
const COLLECTOR_TIMEOUT_MS = 120_000;

/** What a run had retained when it was deleted is for Kubernetes' garbage collector to remove. Nothing else is waited for. */
async function snapshotAfterCollection(stage: Stage, plan: readonly PlannedRun[]): Promise<Snapshot> {
  const deadline = Date.now() + COLLECTOR_TIMEOUT_MS;
  for (;;) {
    const snapshot = await takeSnapshot(stage);
    const rules = scan(snapshot, plan).map(({ rule }) => rule);
    const mayClear = rules.length > 0 && rules.every((rule) => rule.startsWith("stray"));
    if (!mayClear || Date.now() > deadline) return snapshot;
    await sleep(1000);
  }
}

async function catchesPlantedFaults({ stage, plan }: Storm): Promise<boolean> {
  const planted = await plantFaults(stage);
  const findings = scan(await takeSnapshot(stage), [...plan, planted]);
  const missed = RULES.filter((due) => !findings.some(({ rule }) => rule === due));
  console.log(`\nWith faults planted on purpose, it finds:\n${formatFindings(findings)}`);
  if (missed.length > 0) console.log(`It misses: ${missed.join(", ")}`);
  return missed.length === 0;
}

async function passes(storm: Storm): Promise<boolean> {
  const { stage, plan, supervisor } = storm;
  const tally = await runStorm(storm);
  // Every run has said that it is cleaned up, so the controller gets no chance to make that true afterwards.
  await supervisor.kill();
  const snapshot = await snapshotAfterCollection(stage, plan);
  const findings = scan(snapshot, plan);
  storm.narrate("scanned");
  console.log(`\n${formatFigures(plan, tally, snapshot)}\n`);
  for (const crash of supervisor.crashes) console.log(`The controller ended by itself with ${crash}`);
  console.log(findings.length === 0 ? "The scan finds nothing." : `The scan finds:\n${formatFindings(findings)}`);
  return findings.length === 0 && supervisor.crashes.length === 0 && catchesPlantedFaults(storm);
}

async function main(options: Options, kubeconfig: string, controlScript: string): Promise<number> {
  const interruption = new AbortController();
  for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => interruption.abort());
  const startedAt = Date.now();
  const narrate = (line: string): void =>
    console.log(`${((Date.now() - startedAt) / 1000).toFixed(0).padStart(4)} s  ${line}`);
  narrate(`seed ${options.seed}`);

  await wakeless("install", "--crds-only");
  const folder = await mkdtemp(join(tmpdir(), "wakeless-chaos-"));
  const world = new World(join(folder, "world"));
  await mkdir(world.folder);
  const api = new DirectApi(kubeconfig);
  const stage = { api, namespace: await createNamespace(api, "wakeless-chaos"), world };
  const supervisor = new Supervisor(stage);

  let hasPassed = false;
  try {
    const { signal: interrupted } = interruption;
    hasPassed = await passes({
      ...options,
      stage,
      plan: drawPlan(options),
      supervisor,
      controlScript,
      interrupted,
      narrate,
    });
    return hasPassed ? 0 : 1;
  } catch (error) {
    if (interruption.signal.aborted) return INTERRUPTED_STATUS;
    throw error;
  } finally {
    await supervisor.kill();
    const isExplained = hasPassed || interruption.signal.aborted;
    if (!isExplained) await keepEvidence(stage, supervisor, folder);
    await removeNamespace(api, stage.namespace);
    if (isExplained) await rm(folder, { recursive: true });
  }
}

async function keepEvidence(stage: Stage, supervisor: Supervisor, folder: string): Promise<void> {
  await writeFile(join(folder, "controller.log"), supervisor.log());
  console.log(`\nThe outside world, the controller's log and the objects are kept in ${folder}`);
  const objects = await outputOf("kubectl", [
    "get",
    "workflows,runrecords,runrecordpages,pods,pvc,pdb,events",
    "-n",
    stage.namespace,
    "-o",
    "json",
  ]);
  await writeFile(join(folder, "objects.json"), objects);
}

const options = readOptions();
const { WAKELESS_TEST_KUBECONFIG: kubeconfig, WAKELESS_TESTCLUSTER: controlScript } = process.env;

if (kubeconfig && controlScript && isInsideTestCluster()) {
  process.exitCode = await main(options, kubeconfig, controlScript);
} else {
  console.error(
    "error: this kills an API server, so it runs only on the test cluster. " +
      "Unset WAKELESS_TEST_KUBECONFIG and use `npm run chaos`, which starts one for you.",
  );
  process.exitCode = USAGE_STATUS;
}
