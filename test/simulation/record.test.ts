// The record outlasts whatever is done to the status, and goes with its run.
import { expect, it } from "vitest";
import { resume, retry } from "../../tools/simulation/attendant.ts";
import { finalizersOf } from "../../tools/simulation/cluster/objects.ts";
import { overwrite } from "../../tools/simulation/faults/tampering.ts";
import { FOREIGN_FINALIZER } from "../../tools/simulation/user.ts";
import { MINUTE_MS } from "../../tools/simulation/virtual-time.ts";
import { shell, workflow } from "../support/workflows.ts";
import { inSequence, Scenario } from "./scenario.ts";

const BULKY = { outputs: { parameters: [{ name: "bulk", valueFrom: { path: "/tmp/bulk" } }] } };
/** The output of the first fills a page. */
const PAGED = inSequence(shell("first", "seq 20000 > /tmp/bulk", BULKY), shell("second", "sleep 60; exit 1"));
const BOTH = ["run[0].first", "run[1].second"];

async function inSecondStep(options = {}) {
  const world = new Scenario(options);
  world.submit(PAGED);
  await world.untilRunning("run[1].second");
  return world;
}

it.each(["RunRecord", "RunRecordPage"])("a deleted %s stays until the status shows the end", async (kind) => {
  const world = await inSecondStep();
  const part = world.cluster.store.list(kind)[0]!;
  world.user.delete(part);
  const mend = world.failAll({ kind: "Workflow", verb: "update" }, { lands: "never", hears: "reset" });
  await world.time.runFor(5 * MINUTE_MS);
  world.controllers[0]!.crash();
  mend();
  world.ensureController();
  await world.until(() => !world.cluster.store.latest(part));
  expect(world.shown.phase).toBe("Failed");
  // News that comes after the record has gone has a new one made from the status.
  world.evidence.records.damaged.add(world.facts.uid);
  await world.finish();
  expect([world.shown.phase, world.started]).toEqual(["Failed", BOTH]);
});

it("a cleanup that begins again is finished, even if its controller dies before the status shows that", async () => {
  const world = new Scenario();
  world.submit([shell("step", "sleep 5")], { podDisruptionBudget: { minAvailable: 1 } });
  const budget = await world.until(() => world.cluster.store.list("PodDisruptionBudget")[0]);
  await world.finish();
  const mend = world.failAll({ kind: "Workflow", verb: "update" }, { lands: "never", hears: "reset" });
  // As a create that lands late would.
  const { name, labels, ownerReferences } = budget.metadata;
  const late = world.user.create({ ...budget, metadata: { name, labels, ownerReferences } });
  const letGo = world.user.hold(late);
  await world.until(() => world.run.cleanedUp?.status === "False");
  world.controllers[0]!.crash();
  mend();
  letGo();
  world.user.delete(late);
  world.ensureController();
  await world.finish();
  expect(world.run.cleanedUp?.status).toBe("True");
});

it.each([
  ["RunRecord", "argo"],
  ["RunRecord", "wakeless"],
  ["RunRecordPage", "argo"],
  ["RunRecordPage", "wakeless"],
] as const)("a run that has ended and lost its %s is retried once with %s", async (kind, client) => {
  const world = await inSecondStep();
  await world.finish();
  world.evidence.records.damaged.add(world.facts.uid);
  world.user.delete(world.cluster.store.list(kind)[0]!);
  retry(world, world.facts, client);
  await world.finish();
  expect([world.run.retries, world.started]).toEqual([1, [...BOTH, "run[1].second"]]);
});

it("a page that lands too late for any head to name it is released", async () => {
  const world = new Scenario();
  const deposed = world.controllers[0]!;
  world.failNext({ kind: "RunRecordPage", verb: "create" }, { crashes: true, lands: 8 * MINUTE_MS });
  world.submit(PAGED);
  await world.until(() => !deposed.alive);
  await world.time.runFor(MINUTE_MS);
  await world.finish();
  const pages = world.cluster.store.list("RunRecordPage");
  expect(pages.map(finalizersOf)).toEqual([[], []]);
});

it("a page keeps another party's finalizer when it loses ours", async () => {
  const world = await inSecondStep();
  world.user.hold(world.cluster.store.list("RunRecordPage")[0]!);
  await world.finish();
  expect(world.cluster.store.list("RunRecordPage").map(finalizersOf)).toEqual([[FOREIGN_FINALIZER]]);
});

it("a run that is replaced by one which claims to have succeeded, while no controller runs, goes on", async () => {
  const world = await inSecondStep();
  await world.until(() => world.pod("run[1].second")?.status.phase === "Failed");
  await world.until(() => finalizersOf(world.pod("run[1].second")).length === 0);
  world.controllers[0]!.crash();
  overwrite(world, world.facts, { ...world.facts.versions[0]!.object, status: { phase: "Succeeded" } });
  await world.finish();
  expect([world.shown.phase, world.started]).toEqual(["Failed", BOTH]);
});

it.each(["wakeless", "argo"] as const)(
  "no copy of a request of %s's that is written back counts again",
  async (client) => {
    const world = new Scenario();
    world.submit(inSequence({ name: "gate", suspend: {} } as { name: string }, shell("last", "exit 1")));
    await world.until(() => world.shown.nodes.get("run[0].gate"));
    resume(world, world.facts, client);
    await world.finish();
    retry(world, world.facts, client);
    await world.finish();
    for (const { object } of world.facts.versions.slice()) {
      overwrite(world, world.facts, object);
      await world.time.runFor(MINUTE_MS);
    }
    await world.finish();
    expect([world.run.retries, world.started]).toEqual([1, ["run[1].last", "run[1].last"]]);
  },
);

it("a status that must fit in 64 KiB leaves out a value that the record keeps", async () => {
  const world = await inSecondStep({ config: { maxRunBytes: 64 * 1024 } });
  await world.finish();
  const [shown, recorded] = [world.shown, world.run].map(({ nodes }) => nodes.get("run[0].first")?.outputs?.parameters);
  expect([world.shown.isAbridged, shown]).toEqual([true, [{}]]);
  expect(recorded?.[0]?.value).toMatch(/^1\n2\n[\d\n]+\n20000$/);
});

it("a run that is made to look finished, while no controller runs, keeps its turn", async () => {
  const world = await inSecondStep({ config: { parallelism: 1 } });
  world.controllers[0]!.crash();
  overwrite(world, world.facts, { ...world.facts.versions[0]!.object, status: { phase: "Succeeded" } });
  world.user.create(workflow([shell("step", "sleep 1")], {}, { name: "rival" }));
  world.failNext({ kind: "RunRecord", verb: "list" }, { replyDelayMs: 5000 });
  await world.finish();
  expect(world.started).toEqual([...BOTH, "rival"]);
});

it("a run that is retried does not take back a turn that only its lagging status still shows", async () => {
  const world = await inSecondStep({ config: { parallelism: 1 } });
  world.user.create(workflow([shell("step", "sleep 600")], {}, { name: "rival" }));
  const mend = world.failAll({ kind: "Workflow", verb: "update" }, { lands: "never", hears: "reset" });
  const rival = [...world.evidence.runs.values()].at(-1)!;
  await world.until(() => rival.view.phase === "Running");
  world.controllers[0]!.crash();
  mend();
  retry(world, world.facts);
  await world.finish();
  expect(world.started).toEqual([...BOTH, "rival", "run[1].second"]);
});

it.each(["wakeless", "argo"] as const)(
  "a retry with %s makes anew what was torn down, although the record is gone",
  async (client) => {
    const world = new Scenario();
    const disk = shell("disk", "make disk", { teardown: { template: "drop" } });
    world.submit([...inSequence(disk, shell("check", "exit 1")), shell("drop", "remove disk")]);
    await world.finish();
    world.evidence.records.damaged.add(world.facts.uid);
    world.user.delete(world.cluster.store.list("RunRecord")[0]!);
    retry(world, world.facts, client);
    await world.finish();
    expect(world.started.filter((name) => name === "run[0].disk")).toHaveLength(2);
  },
);
