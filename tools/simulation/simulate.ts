// One seed: generated workflows meet a storm of faults, and afterwards everything must come to rest as promised.
import { mainOf, type RunRecord } from "./checks/evidence.ts";
import { Storm } from "./faults/storm.ts";
import type { Journal } from "./journal.ts";
import { Random } from "./random.ts";
import { MINUTE_MS, SECOND_MS } from "./virtual-time.ts";
import { generateWorkflow } from "./workflows/generate.ts";
import { LATE_IMAGE } from "./workflows/leaves.ts";
import { World } from "./world.ts";

export async function simulate(seed: number, onLine?: (line: string) => void): Promise<Journal> {
  const random = new Random(seed);
  const world = new World({ seed: random.integer([0, 2 ** 31]), config: configOf(random), onLine });
  const { journal, cluster, time } = world;
  cluster.server.maxPageSize = random.pick([2, Infinity]);
  time.after(random.magnitude([SECOND_MS, 5 * MINUTE_MS]), () => cluster.kubelet.supplies.supply(LATE_IMAGE));

  const expectedPods = new Map<string, number | undefined>();
  const storm = new Storm(world, random.fork());
  for (const name of random.chance(0.15) ? ["one", "two"] : ["one"]) {
    const workflow = generateWorkflow(random, name);
    journal.note("user", () => JSON.stringify(workflow.manifest));
    expectedPods.set(name, workflow.expectedPods);
    world.user.create(JSON.parse(JSON.stringify(workflow.manifest)), random.pick(["default", "other"]));
  }
  world.startController();

  try {
    await storm.pass();
    journal.note("", () => "the faults have stopped");
    await world.settle();
  } catch (error) {
    journal.violation("no internal error", error instanceof Error ? String(error.stack) : String(error));
  }
  for (const run of world.evidence.runs.values()) {
    journal.count("ending", endingOf(run));
    const expected = expectedPods.get(run.name);
    if (storm.isHarmless && expected !== undefined) checkOutcome(world, run, expected);
  }
  return journal;
}

function configOf(random: Random): object {
  return {
    compression: random.chance(0.1) ? { minNodes: 4 } : undefined,
    keptLogs: random.chance(0.3) ? { lines: 5 } : undefined,
    api: random.chance(0.2) ? { concurrency: 1 } : undefined,
  };
}

function checkOutcome({ evidence, journal }: World, { name, uid, view }: RunRecord, expectedPods: number): void {
  journal.count("exercised", "runs with a known outcome");
  const pods = evidence.podsOf(uid).filter(mainOf).length;
  if (view.phase === "Succeeded" && pods === expectedPods) return;
  const outcome = `is ${view.phase} "${view.message}" after ${pods} pods`;
  journal.violation("no result lost", `${name} should have succeeded after ${expectedPods} pods, but ${outcome}`);
}

function endingOf({ view, deletedBy, orphaned }: RunRecord): string {
  if (view.finishedAt === undefined) return orphaned ? "deleted with Orphan" : "deleted";
  const cause = /^(invalid spec|Stopped with strategy '\w+')/.exec(view.message)?.[1];
  return [view.phase, cause && `(${cause})`, deletedBy && "then deleted"].filter(Boolean).join(" ");
}
