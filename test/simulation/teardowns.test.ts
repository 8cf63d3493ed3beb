// Teardowns on a cluster, judged by what is left in the outside world.
import { describe, expect, it } from "vitest";
import { abandon, retry } from "../../tools/simulation/attendant.ts";
import { MINUTE_MS } from "../../tools/simulation/virtual-time.ts";
import { claim, shell } from "../support/workflows.ts";
import { inSequence, Scenario } from "./scenario.ts";

const MOUNTS_CLAIM = { container: { volumeMounts: [{ name: "work", mountPath: "/work" }] } };
const WITH_CLAIM = { volumeClaimTemplates: [claim("work")] };

const maker = (name: string) => shell(name, `make ${name}; sleep 5`, { teardown: { template: `drop-${name}` } });
const entryOf = (world: Scenario, kind: string) =>
  [...world.facts.view.ledger.values()].find((entry) => entry.kind === kind);

it("tears down the latest step first, and none before one that is blocked", async () => {
  const world = new Scenario();
  const { outside } = world.cluster.kubelet;
  world.submit([
    ...inSequence(maker("network"), maker("machine")),
    shell("drop-network", "remove network"),
    shell("drop-machine", "stuck lock; remove machine"),
  ]);
  await world.time.runFor(5 * MINUTE_MS);
  expect([world.run.phase, world.run.cleanedUp?.status]).toEqual(["Succeeded", "False"]);
  expect(outside.names).toEqual(["network", "machine"]);
  outside.cleared.add("lock");
  await world.finish();
  expect(outside.names).toEqual([]);
});

describe("a teardown is blocked", () => {
  it("while no node takes its pod, and can then be abandoned without a name", async () => {
    const world = new Scenario();
    world.submit([maker("disk"), shell("drop-disk", "remove disk", { nodeSelector: { pool: "empty" } })]);
    await world.time.runFor(MINUTE_MS);
    expect(entryOf(world, "Teardown")).toMatchObject({
      state: "blocked",
      reason: expect.stringMatching(/^Unschedulable/),
    });
    abandon(world, world.facts, []);
    await world.finish();
    expect([entryOf(world, "Teardown")?.state, world.cluster.kubelet.outside.names]).toEqual(["abandoned", ["disk"]]);
  });

  it("while its pod cannot be created", async () => {
    const world = new Scenario();
    world.submit([maker("disk"), shell("drop-disk", "remove disk")]);
    await world.untilRunning("run");
    const mend = world.failAll({ kind: "Pod", verb: "create" }, { lands: "never", hears: "InternalError" });
    await world.time.runFor(MINUTE_MS);
    expect(entryOf(world, "Teardown")).toMatchObject({ state: "blocked", reason: expect.stringMatching(/injected/) });
    mend();
    await world.finish();
    expect(world.cluster.kubelet.outside.names).toEqual([]);
  });
});

it("keeps a claim that cannot be deleted blocked, for the same reason, under the next controller", async () => {
  const world = new Scenario();
  const mend = world.failAll({ kind: "PersistentVolumeClaim", verb: "delete" }, { lands: "never", hears: "Forbidden" });
  world.submit([shell("step", "exit 0", MOUNTS_CLAIM)], WITH_CLAIM);
  await world.time.runFor(MINUTE_MS);
  const [blocked, commits] = [entryOf(world, "PersistentVolumeClaim"), world.facts.commits.length];
  expect(blocked?.state).toBe("blocked");
  world.controllers[0]!.crash();
  world.ensureController();
  await world.time.runFor(MINUTE_MS);
  for (const { ledger } of world.facts.commits.slice(commits)) expect([...ledger.values()]).toContainEqual(blocked);
  mend();
  await world.finish();
});

it("tears down what an exit handler made before what the steps of a run that broke down did", async () => {
  const world = new Scenario();
  world.submit(
    [
      shell("disk", "make disk; sleep 600", { teardown: { template: "drop-disk" } }),
      maker("report"),
      shell("drop-disk", "remove disk"),
      shell("drop-report", "sleep 30; remove report"),
    ],
    { onExit: "report" },
  );
  await world.untilRunning("run");
  await world.breakDown();
  await world.finish();
  expect(world.journal.counts.get("exercised: things torn down in order")).toBe(1);
});

it("keeps a deleted run until the pod of its abandoned teardown has stopped", async () => {
  const world = new Scenario();
  const teardown = { template: "drop", strategy: "OnWorkflowDeletion" };
  const run = world.submit([
    shell("disk", "make disk", { teardown }),
    shell("drop", "trap '' TERM; sleep 600; remove disk"),
  ]);
  await world.until(() => world.run.cleanedUp?.status === "True");
  await world.time.runFor(MINUTE_MS);
  world.user.delete(run);
  await world.until(() => world.started.length === 2);
  abandon(world, world.facts, ["run"]);
  await world.until(() => world.names("Workflow").length === 0);
  expect(world.cluster.store.pods().filter(({ status }) => status.phase === "Running")).toEqual([]);
  await world.finish();
});

it("shows a teardown as blocked by a pod that was orphaned, and runs it once that has gone", async () => {
  const world = new Scenario();
  const run = world.submit([
    shell("disk", "make disk; sleep 1000000", { teardown: { template: "drop" } }),
    shell("drop", "remove disk"),
  ]);
  const pod = await world.untilRunning("run");
  world.user.delete(run, { propagationPolicy: "Orphan" });
  await world.time.runFor(MINUTE_MS);
  expect(entryOf(world, "Teardown")).toMatchObject({ state: "blocked", reason: expect.stringMatching(/orphaned/) });
  world.user.delete(pod);
  await world.finish();
  expect(world.cluster.kubelet.outside.names).toEqual([]);
});

it("removes a pod that is created late for a run whose record was deleted", async () => {
  const world = new Scenario();
  world.failNext({ kind: "Pod", verb: "create" }, { lands: 8 * MINUTE_MS, hears: "Timeout" });
  world.submit([shell("step", "exit 0")], { podGC: { strategy: "OnPodCompletion" } });
  await world.time.runFor(4 * MINUTE_MS);
  world.evidence.records.damaged.add(world.facts.uid);
  world.user.delete(world.cluster.store.list("RunRecord")[0]!);
  await world.finish();
  expect(world.names("Pod")).toEqual([]);
});

describe("a claim that is abandoned", () => {
  const templates = [
    ...inSequence(maker("disk"), shell("check", "exit 1")),
    shell("drop-disk", "remove disk", MOUNTS_CLAIM),
  ];

  /** Refuses changes to the claim until it has been blocked and given up. */
  async function giveUpClaim(world: Scenario) {
    const mend = world.failAll(
      { kind: "PersistentVolumeClaim", verb: "patch" },
      { lands: "never", hears: "Forbidden" },
    );
    await world.until(() => entryOf(world, "PersistentVolumeClaim")?.state === "blocked");
    abandon(world, world.facts, []);
    await world.time.runFor(MINUTE_MS);
    mend();
  }

  it("before it could be detached holds up no step", async () => {
    const world = new Scenario();
    world.submit(templates, WITH_CLAIM);
    await giveUpClaim(world);
    await world.finish();
    expect(world.run.phase).toEqual("Failed");
  });

  it("while a finished pod keeps it protected is replaced by a retry", async () => {
    const world = new Scenario();
    world.submit(templates, { ...WITH_CLAIM, volumeClaimGC: { strategy: "OnWorkflowCompletion" } });
    await world.until(() => world.run.phase === "Failed");
    await giveUpClaim(world);
    retry(world, world.facts);
    await world.finish();
    expect([world.run.retries, world.run.phase]).toEqual([1, "Failed"]);
  });
});

it.each(["watched", "was down"])(
  "owes nothing if the run and its claim went before any step could begin, while the controller %s",
  async (controller) => {
    const world = new Scenario();
    const mend = world.failAll(
      { kind: "PersistentVolumeClaim", verb: "patch" },
      { lands: "never", hears: "Forbidden" },
    );
    const run = world.submit(
      [
        { name: "main", steps: [[{ name: "disk", template: "disk" }]], teardown: { template: "drop" } },
        shell("disk", "make disk"),
        shell("drop", "remove disk", MOUNTS_CLAIM),
      ],
      WITH_CLAIM,
    );
    await world.until(() => entryOf(world, "PersistentVolumeClaim")?.state === "blocked");
    if (controller === "was down") world.controllers[0]!.crash();
    world.user.stripOurFinalizer(run);
    world.user.delete(run);
    await world.time.runFor(MINUTE_MS);
    mend();
    await world.finish();
    expect([world.started, world.names("RunRecord")]).toEqual([[], []]);
  },
);

it("tears nothing down again for a first write of the record that lands after the run has gone", async () => {
  const world = new Scenario();
  world.failNext({ kind: "RunRecord", verb: "create" }, { lands: 5 * MINUTE_MS, hears: "Timeout" });
  const run = world.submit([
    {
      name: "main",
      steps: [[{ name: "wait", template: "wait" }], [{ name: "disk", template: "disk" }]],
      teardown: { template: "drop-disk" },
    },
    { name: "wait", suspend: { duration: "1s" } },
    shell("disk", "make disk; sleep 5"),
    shell("drop-disk", "remove disk"),
  ]);
  await world.until(() => world.cluster.kubelet.outside.names.length > 0);
  world.user.delete(run);
  await world.time.runFor(10 * MINUTE_MS);
  await world.finish();
  expect([world.started.length, world.cluster.kubelet.outside.names, world.names("RunRecord")]).toEqual([2, [], []]);
});
