// One seed: generated workflows meet a storm of faults, and afterwards everything must come to rest as promised.
import { startAttendant } from "./attendant.ts";
import { beforeDeletion, mainOf, type RunFacts, templateOf } from "./checks/evidence.ts";
import { hasOurFinalizer } from "./checks/run-view.ts";
import type { ApiObject } from "./cluster/objects.ts";
import { Storm } from "./faults/storm.ts";
import type { Journal } from "./journal.ts";
import { Random, type Range } from "./random.ts";
import { MINUTE_MS, SECOND_MS } from "./virtual-time.ts";
import { generateWorkflow } from "./workflows/generate.ts";
import { LATE_IMAGE } from "./workflows/leaves.ts";
import { LIMITS_CONFIG_MAP, LOCK_NAMESPACE, lockProbe } from "./workflows/locks.ts";
import { traitsOf } from "./workflows/traits.ts";
import { World } from "./world.ts";

/** So few that a status must leave out values, or nodes. */
const TIGHT_STATUS_BYTES: Range = [2500, 12_000];

export async function simulate(seed: number, onLine?: (line: string) => void): Promise<Journal> {
  const random = new Random(seed);
  const locks = random.chance(0.25);
  // Only locks rest on the lease. All else must hold without an election too, even while two controllers act.
  const replicas = locks || random.chance(0.5) ? random.pick([1, 2, 2, 2]) : undefined;
  const world = new World({ seed: random.integer([0, 2 ** 31]), config: configOf(random, locks), replicas, onLine });
  const { journal, cluster, time } = world;
  cluster.server.maxPageSize = random.pick([2, Infinity]);
  if (random.chance(0.2)) cluster.server.maxBytesBesideSpec = random.magnitude(TIGHT_STATUS_BYTES);
  time.after(random.magnitude([SECOND_MS, 5 * MINUTE_MS]), () => cluster.kubelet.dependencies.supply(LATE_IMAGE));

  const expectedPods = new Map<string, Range | undefined>();
  const storm = new Storm(world, random.fork());
  startAttendant(world, random.fork(), { retries: random.pick([0, 0, 0, 1, 2]) });
  if (locks) world.user.create(LIMITS_CONFIG_MAP, LOCK_NAMESPACE);
  for (const name of ["one", "two", "three"].slice(0, locks ? random.integer([2, 3]) : random.chance(0.15) ? 2 : 1)) {
    const workflow = generateWorkflow(random, name, traitsOf(random, { locks }));
    const namespace = random.pick(["default", "other"]);
    expectedPods.set(name, workflow.expectedPods);
    for (const manifest of workflow.manifests) {
      journal.note("user", () => JSON.stringify(manifest));
      world.user.create(JSON.parse(JSON.stringify(manifest)), namespace);
    }
  }
  world.ensureController();

  try {
    await storm.pass();
    journal.note("", () => "the faults have stopped");
    await world.settle();
    await tryWhatLasts(world, locks);
  } catch (error) {
    journal.violation("no internal error", error instanceof Error ? String(error.stack) : String(error));
  }
  for (const run of world.evidence.runs.values()) {
    if (run.name === "probe") continue;
    journal.count("ending", endingOf(beforeDeletion(run)));
    for (const feature of featuresOf(world, run)) journal.count("exercised", feature);
    const expected = expectedPods.get(run.name);
    if (storm.isHarmless && expected !== undefined) checkOutcome(world, run, expected);
  }
  return journal;
}

/** Only a later run shows that the locks are free, and only a deletion that artifacts go with their run. */
async function tryWhatLasts(world: World, locks: boolean): Promise<void> {
  const { store } = world.cluster;
  const headOf = ({ metadata }: ApiObject): ApiObject | undefined =>
    store.get("RunRecord", metadata.namespace, metadata.uid);
  const held = store.list("Workflow").filter((run) => hasOurFinalizer(run) || hasOurFinalizer(headOf(run)));
  for (const run of held)
    world.user.delete(run, { propagationPolicy: world.random.pick(["Background", "Foreground"]) });
  if (locks) world.user.create(lockProbe("probe"), LOCK_NAMESPACE);
  if (locks || held.length > 0) await world.settle();
}

function configOf(random: Random, locks: boolean): object {
  return {
    image: "wakeless",
    artifactRepository: { s3: { endpoint: "store", bucket: "artifacts", keyFormat: "{{workflow.uid}}/{{pod.name}}" } },
    parallelism: locks && random.chance(0.4) ? random.integer([1, 2]) : undefined,
    compression: random.chance(0.1) ? { minNodes: 4 } : undefined,
    keptLogs: random.chance(0.3) ? { lines: 5 } : undefined,
    api: random.chance(0.2) ? { concurrency: 1 } : undefined,
  };
}

function checkOutcome({ evidence, journal }: World, { name, uid, view }: RunFacts, [least, most]: Range): void {
  journal.count("exercised", "runs with a known outcome");
  const pods = evidence.podsOf(uid).filter(mainOf).length;
  if (view.phase === "Succeeded" && least <= pods && pods <= most) return;
  const outcome = `is ${view.phase} "${view.message}" after ${pods} pods`;
  journal.violation("no result lost", `${name} should have succeeded after ${least} to ${most} pods, but ${outcome}`);
}

function* featuresOf({ evidence }: World, run: RunFacts): Iterable<string> {
  for (const node of run.view.nodes.values()) {
    if (node.memoizationStatus?.hit) yield "cache hits";
    if (node.templateRef) yield "imported templates";
    if (node.name.endsWith(".hooks.seen")) yield "hooks";
    if (templateOf(run, node)?.daemon) yield "daemons";
  }
  for (const { processes } of evidence.podsOf(run.uid))
    if (processes.some(({ isSidecar }) => isSidecar)) yield "sidecars";
}

function endingOf({ view, deletedBy, orphaned }: RunFacts): string {
  if (view.finishedAt === undefined) return orphaned ? "deleted with Orphan" : "deleted";
  const cause = /^(invalid spec|Stopped with strategy '\w+')/.exec(view.message)?.[1];
  return [view.phase, cause && `(${cause})`, deletedBy && "then deleted"].filter(Boolean).join(" ");
}
