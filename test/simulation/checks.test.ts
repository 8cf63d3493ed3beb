// The checks must be able to fail. Here the controller is silenced, and an impostor does what it never may.
import { gzipSync } from "node:zlib";
import { expect, it } from "vitest";
import { retry } from "../../tools/simulation/attendant.ts";
import { withMetadata } from "../../tools/simulation/cluster/objects.ts";
import { MINUTE_MS } from "../../tools/simulation/virtual-time.ts";
import { shell, workflow } from "../support/workflows.ts";
import { Scenario } from "./scenario.ts";

const IMPOSTOR = "controller-impostor";

async function midRun() {
  const world = new Scenario();
  world.submit([shell("step", "sleep 30; exit 1")]);
  return { world, registry: world.cluster.registry, pod: await world.untilRunning("run") };
}

it("notices a pod that is never released", async () => {
  const { world } = await midRun();
  world.failAll({ kind: "Pod", verb: "patch" }, { lands: "never", hears: "Forbidden" });
  expect(await world.settle()).toEqual(
    expect.arrayContaining([
      "convergence: the controller never stopped writing",
      "nothing left: Pod run still has our finalizer",
    ]),
  );
});

it("notices an attempt that starts twice", async () => {
  const { world, registry, pod } = await midRun();
  world.controllers[0]!.crash();
  registry.create({ ...withMetadata(pod, { name: "twin" }), spec: { ...pod.spec, nodeName: undefined } }, IMPOSTOR);
  await world.time.runFor(MINUTE_MS);
  expect(world.journal.violations).toEqual([
    "at most once: run started a second time",
    "the ledger: Pod twin started with no open entry",
  ]);
});

it("notices a pod that is released too soon, and a result that is not the true one", async () => {
  const { world, registry, pod } = await midRun();
  world.controllers[0]!.crash();
  registry.update(pod, withMetadata(pod, { finalizers: [] }), IMPOSTOR);
  await world.time.runFor(MINUTE_MS);
  world.user.delete(pod);
  expect(await world.settle()).toEqual([
    "no result lost: the pod of run was released before its result was stored",
    expect.stringMatching(/^no result lost: run exited with 1, but is Error/),
    expect.stringMatching(/^budgets: run failed by fault of the User/),
  ]);
});

/** Puts these entries in the run's record, after those that are there or in their place. */
function commit(world: Scenario, entries: object[], { erases = false } = {}) {
  const [head] = world.cluster.store.list("RunRecord");
  const added = gzipSync(entries.map((entry) => `${JSON.stringify(entry)}\n`).join(""));
  const tail = Buffer.concat([Buffer.from(erases ? "" : String(head!.tail), "base64"), added]).toString("base64");
  world.cluster.registry.update(head!, { ...head!, tail }, IMPOSTOR);
}

it("notices a final state that changes, and a status that is left behind", async () => {
  const { world } = await midRun();
  await world.finish();
  commit(world, [{ type: "run", set: { phase: "Succeeded" } }]);
  expect(await world.settle()).toEqual([
    expect.stringMatching(/^final states: the run run changed from/),
    "true status: the status of run is more than ten seconds behind its record",
    'true status: at rest, run differs from its record: its phase is "Failed", not "Succeeded"',
  ]);
});

const holding = ["one", "two"].map((holder) => ({ mutex: "default/Mutex/m", holder }));

it.each([
  ["locks: one, two are recorded as holding default/Mutex/m", { synchronization: { mutex: { holding } } }, false],
  ["requests: run was retried unasked", { retries: 1 }, false],
  ["the record: RunRecord uid-2 has changed or lost an entry", { phase: "Running" }, true],
])("notices %j", async (violation, set, erases) => {
  const { world } = await midRun();
  commit(world, [{ type: "run", set }], { erases });
  expect(world.journal.violations).toEqual([
    violation,
    ...(erases ? ["the ledger: the entry of Pod run is lost while that exists"] : []),
  ]);
});

it("notices a status that is ahead of its record", async () => {
  const { world, registry } = await midRun();
  const { object } = world.run;
  registry.update(object, { ...object, status: { ...(object.status as object), phase: "Succeeded" } }, IMPOSTOR);
  expect(world.journal.violations).toEqual([expect.stringMatching(/^true status: run shows what was never committed/)]);
});

it("notices a request that is dropped", async () => {
  const { world, registry } = await midRun();
  await world.finish();
  const { annotations } = world.run.object.metadata;
  retry(world, world.facts);
  registry.update(world.run.object, withMetadata(world.run.object, { annotations }), IMPOSTOR);
  expect(await world.settle()).toEqual([
    "requests: a retry of run was never answered",
    expect.stringMatching(/^requests: a retry of run was not applied/),
  ]);
});

it("notices a loop with items of two lists", async () => {
  const { world } = await midRun();
  const names = ["run.each(0:first-item0)", "run.each(1:second-item1)"];
  commit(
    world,
    names.map((name) => ({ type: "node", id: name, set: { name, type: "Pod", phase: "Pending" } })),
  );
  expect(world.journal.violations).toEqual(["evaluated once: run.each has items of two lists"]);
});

it("notices a record that outlasts its run", async () => {
  const { world } = await midRun();
  world.failAll({ kind: "RunRecord", verb: "delete" }, { lands: "never", hears: "NotFound" });
  world.user.delete(world.run.object, { propagationPolicy: "Orphan" });
  expect(await world.settle()).toEqual(["nothing left: RunRecord uid-2 outlived its run"]);
});

it("notices more runs at work than the controller allows", async () => {
  const world = new Scenario({ config: { parallelism: 1 } });
  world.controllers[0]!.crash();
  world.startController({ config: {} });
  for (const name of ["one", "two"]) world.user.create(workflow([shell("step", "sleep 30")], {}, { name }));
  expect(await world.settle()).toContainEqual(expect.stringMatching(/^locks: .* run at once under the controller's/));
});
