// A backup of one cluster is restored into another, in any order and whenever its controller starts.
import { expect, it } from "vitest";
import { statusOf } from "../../tools/simulation/checks/run-view.ts";
import { type ApiObject, objectSchema } from "../../tools/simulation/cluster/objects.ts";
import { MINUTE_MS } from "../../tools/simulation/virtual-time.ts";
import { shell } from "../support/workflows.ts";
import { inSequence, Scenario } from "./scenario.ts";

const BULKY = { outputs: { parameters: [{ name: "bulk", valueFrom: { path: "/tmp/bulk" } }] } };
/** The output of the first fills a page. */
const PAGED = inSequence(shell("first", "seq 20000 > /tmp/bulk", BULKY), shell("second", "sleep 600"));

function backUp({ cluster: { store } }: Scenario) {
  const records = [...store.list("RunRecordPage"), ...store.list("RunRecord")];
  return { records, runs: store.list("Workflow"), pods: store.pods() };
}

/** As backup tools do: the UID goes, and so do the references to the old ones. */
function restore(world: Scenario, objects: readonly ApiObject[]) {
  return objects.map(({ metadata: { name, labels, annotations, finalizers }, ...object }) =>
    world.user.create(objectSchema.parse({ ...object, metadata: { name, labels, annotations, finalizers } })),
  );
}

async function savedInSecondStep() {
  const world = new Scenario();
  world.submit(PAGED);
  await world.untilRunning("run[1].second");
  await world.time.runFor(MINUTE_MS);
  return { world, ...backUp(world) };
}

async function otherCluster(options = {}) {
  const world = new Scenario(options);
  // Every world hands out the same UIDs, in order.
  for (let index = 0; index < 100; index++) world.user.ensureNamespace(`spare-${index}`);
  await world.time.runFor(MINUTE_MS);
  return world;
}

function remaining(world: Scenario, objects: readonly ApiObject[]) {
  return objects.filter((object) => world.cluster.store.latest(object)).length;
}

it("a restored record waits for its run, although a pod of that run came first", async () => {
  const { records, pods } = await savedInSecondStep();
  const world = await otherCluster();
  restore(world, pods);
  await world.time.runFor(MINUTE_MS);
  const restored = restore(world, records);
  await world.time.runFor(5 * MINUTE_MS);
  expect(remaining(world, restored)).toBe(2);
  await world.time.runFor(10 * MINUTE_MS);
  expect(remaining(world, restored)).toBe(0);
});

it("a restored record waits for its run, although that was deleted here a moment ago", async () => {
  const { world, records, runs } = await savedInSecondStep();
  world.user.delete(runs[0]!);
  await world.finish();
  const restored = restore(world, records);
  await world.time.runFor(5 * MINUTE_MS);
  expect(remaining(world, restored)).toBe(2);
});

it("a run finds its record, although the controller starts an hour after the restore", async () => {
  const { records, runs } = await savedInSecondStep();
  const world = await otherCluster();
  world.controllers[0]!.crash();
  const restored = restore(world, records);
  restore(world, [{ ...runs[0]!, status: undefined }]);
  await world.time.runFor(60 * MINUTE_MS);
  world.failNext({ kind: "Workflow", verb: "get" }, {}, { replyDelayMs: 2000 });
  world.ensureController();
  await world.time.runFor(30 * MINUTE_MS);
  expect(remaining(world, restored)).toBe(2);
  expect(world.started).not.toContain("run[0].first");
});

it("the restored record of a run that was imported and never changed deletes none of its artifacts", async () => {
  const config = { image: "wakeless", artifactRepository: { s3: { endpoint: "store", bucket: "artifacts" } } };
  const first = new Scenario({ config });
  const outputs = { ...BULKY.outputs, artifacts: [{ name: "file", path: "/tmp/bulk" }] };
  const step = shell("step", "echo 1 > /tmp/bulk", { outputs });
  const run = first.submit([step], { artifactGC: { strategy: "OnWorkflowDeletion" } });
  await first.finish();
  // It is left as the last release stored it: with neither a record nor a stamp.
  first.controllers[0]!.crash();
  for (const part of backUp(first).records) {
    first.user.stripOurFinalizer(part);
    first.user.delete(part);
  }
  const old = structuredClone(first.cluster.store.latest(run)!);
  delete old.metadata.annotations!["wakeless.dev/projection"];
  first.user.rewrite(old);
  first.ensureController();
  await first.time.runFor(MINUTE_MS);
  const { records } = backUp(first);
  expect(records).not.toEqual([]);

  const world = await otherCluster({ config });
  restore(world, records);
  await world.time.runFor(5 * MINUTE_MS);
  expect(world.cluster.ledger.records().map(({ pod }) => pod.metadata.name)).toEqual([]);
});

it.each([
  ["with", "gone", "Nothing is left."],
  ["without", "abandoned", "Abandoned: teardown make."],
])("of a run that is restored %s its record, an ended step's teardown is %s", async (preposition, state, message) => {
  const first = new Scenario();
  const make = shell("make", "sleep 1", { teardown: { template: "drop" } });
  const steps = inSequence(make, { name: "wait", suspend: { duration: "600" } } as { name: string });
  first.submit([...steps, shell("drop", "sleep 1")], { podGC: { strategy: "OnPodCompletion" } });
  await first.untilRunning("run[1].wait");
  await first.time.runFor(MINUTE_MS);
  const { records, runs } = backUp(first);

  const world = await otherCluster();
  const run = restore(world, preposition === "with" ? [...records, ...runs] : runs).at(-1)!;
  await world.time.runFor(30 * MINUTE_MS);
  expect(statusOf(world.cluster.store.latest(run)!).cleanedUp).toMatchObject({ status: "True", message });
  expect(world.started).toHaveLength(state === "gone" ? 1 : 0);
});
