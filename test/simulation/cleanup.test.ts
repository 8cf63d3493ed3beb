import { describe, expect, it, onTestFinished, vi } from "vitest";
import { hasOurFinalizer } from "../../tools/simulation/checks/run-view.ts";
import { Engine } from "../../src/engine/engine.ts";
import { finalizersOf } from "../../tools/simulation/cluster/objects.ts";
import { FOREIGN_FINALIZER } from "../../tools/simulation/user.ts";
import { HOUR_MS, MINUTE_MS, SECOND_MS } from "../../tools/simulation/virtual-time.ts";
import { claim, shell, workflow } from "../support/workflows.ts";
import { Scenario } from "./scenario.ts";

const MISSING_IMAGE = { container: { image: "missing:1" } };
const MOUNTS_CLAIM = { container: { volumeMounts: [{ name: "work", mountPath: "/work" }] } };
const WITH_CLAIM = { volumeClaimTemplates: [claim("work")] };

describe("a step that cannot start", () => {
  it("never runs once it is written off, even when its image turns up", async () => {
    const world = new Scenario();
    world.submit([shell("step", "exit 0", MISSING_IMAGE)]);
    await world.until(() => world.run.phase === "Failed");
    expect(world.names("Pod")).toEqual([]);
    world.cluster.kubelet.dependencies.supply("missing:1");
    await world.finish();
    expect(world.started).toEqual([]);
    expect(world.run.nodes.get("run")?.message).toContain("ImagePullBackOff");
  });

  it("hands its quota to the step that waits for it", async () => {
    const world = new Scenario();
    world.cluster.registry.podQuotas.set("default", 1);
    const steps = [
      { name: "stuck", template: "stuck", continueOn: { failed: true } },
      { name: "next", template: "next" },
    ];
    world.submit([
      { name: "main", steps: steps.map((step) => [step]) },
      shell("stuck", "exit 0", MISSING_IMAGE),
      shell("next", "exit 0"),
    ]);
    await world.finish();
    expect([world.run.phase, world.started]).toEqual(["Succeeded", ["run[1].next"]]);
  });

  it("spends no retry on a registry that is down for less than the grace period", async () => {
    const world = new Scenario();
    const { dependencies } = world.cluster.kubelet;
    dependencies.registryIsDown = true;
    world.submit([shell("step", "exit 0", { retryStrategy: { limit: 1 } })]);
    await world.time.runFor(2 * MINUTE_MS);
    expect(world.run.nodes.get("run(0)")).toMatchObject({ phase: "Pending", message: expect.stringMatching(/Pull/) });
    dependencies.registryIsDown = false;
    await world.finish();
    expect([world.run.phase, world.started]).toEqual(["Succeeded", ["run(0)"]]);
  });
});

describe("cleanup that is held up", () => {
  it.each([
    ["refused", "Forbidden", "injected Forbidden"],
    ["never answered", "silence", "did not answer"],
  ] as const)("names the pod whose updates are %s for hours, and then finishes unaided", async (_, hears, reason) => {
    const world = new Scenario();
    world.submit([shell("step", "sleep 10")], { podGC: { strategy: "OnPodCompletion" } });
    await world.untilRunning("run");
    const mend = world.failAll({ kind: "Pod", verb: "patch" }, { lands: "never", hears });
    await world.time.runFor(3 * HOUR_MS);
    expect(world.run.phase).toBe("Succeeded");
    expect(world.run.cleanedUp).toMatchObject({ status: "False", message: expect.stringContaining(reason) });
    expect(world.run.cleanedUp?.message).toMatch(/Pod.run\b/i);
    mend();
    await world.time.runFor(2 * MINUTE_MS);
    expect([world.run.cleanedUp?.status, world.names("Pod")]).toEqual(["True", []]);
    await world.finish();
  });

  it("says by one event that the run's record cannot be written, and goes on when it can", async () => {
    const world = new Scenario();
    world.submit([shell("step", "sleep 10")]);
    await world.untilRunning("run");
    const mend = world.failAll({ kind: "RunRecord", verb: "update" }, { lands: "never", hears: "Forbidden" });
    let events = 0;
    world.network.intercept(({ kind }) => void (events += kind === "Event" ? 1 : 0));
    await world.time.runFor(HOUR_MS);
    expect([world.run.phase, events]).toEqual(["Running", 1]);
    mend();
    await world.finish();
    expect(world.run.phase).toBe("Succeeded");
  });

  it("takes our finalizer off a pod, leaves another controller's, and says that this blocks it", async () => {
    const world = new Scenario();
    world.submit([shell("step", "sleep 10")], { podGC: { strategy: "OnPodCompletion" } });
    const letGo = world.user.hold(await world.untilRunning("run"));
    await world.time.runFor(HOUR_MS);
    expect(finalizersOf(world.pod("run"))).toEqual([FOREIGN_FINALIZER]);
    expect(world.run.cleanedUp).toMatchObject({ status: "False", message: expect.stringContaining(FOREIGN_FINALIZER) });
    letGo();
    await world.finish();
  });
});

it("ends a run that meets a bug of ours as Error, stops its pod, removes its claim, and disturbs no other run", async () => {
  const world = new Scenario();
  const volumeClaimGC = { strategy: "OnWorkflowCompletion" };
  const run = world.submit([shell("step", "sleep 600", MOUNTS_CLAIM)], { ...WITH_CLAIM, volumeClaimGC });
  const bystander = world.user.create(workflow([shell("step", "sleep 300")], {}, { name: "bystander" }));
  await world.time.runFor(MINUTE_MS);
  const advance = vi.spyOn(Engine.prototype, "advance").mockImplementationOnce(() => {
    throw new TypeError("a planted bug");
  });
  onTestFinished(() => advance.mockRestore());
  world.user.annotate(run);

  expect(await world.settle()).toEqual([expect.stringMatching(/^no internal error: .*a planted bug/)]);
  expect(world.run).toMatchObject({ phase: "Error", message: "internal error: a planted bug" });
  expect([world.pod("run")?.status.phase, world.names("PersistentVolumeClaim")]).toEqual(["Failed", []]);
  expect(world.cluster.store.latest(bystander)?.status).toMatchObject({ phase: "Succeeded" });
});

it("ends a run that has grown too large to store with a short error, and cleans up", async () => {
  const world = new Scenario();
  world.network.intercept(({ kind, body = "" }) =>
    kind?.startsWith("RunRecord") && body.length > 10_000
      ? { lands: "never", hears: "RequestEntityTooLarge" }
      : undefined,
  );
  const outputs = { parameters: [{ name: "bulk", valueFrom: { path: "/tmp/bulk" } }] };
  world.submit([shell("step", "seq 9000 > /tmp/bulk", { outputs })], { podGC: { strategy: "OnPodCompletion" } });
  await world.until(() => world.run.cleanedUp?.status === "True");
  expect(world.run).toMatchObject({ phase: "Error", message: expect.stringContaining("too large to store") });
  expect([world.names("Pod"), world.journal.violations]).toEqual([[], []]);
});

describe("deleting a run", () => {
  it.each([undefined, "Background", "Foreground"] as const)(
    "with propagation %s removes its pod, then its claim, then itself, and last its record",
    async (propagationPolicy) => {
      const world = new Scenario();
      const run = world.submit([shell("step", "trap '' TERM; sleep 600", MOUNTS_CLAIM)], WITH_CLAIM);
      await world.untilRunning("run");
      const removed = new Set<string>();
      // In the foreground, a run that we have let go is still there until the garbage collector's next round.
      const isLetGo = (object) => object.kind === "Workflow" && !hasOurFinalizer(object);
      world.cluster.store.subscribe(
        ({ type, object }) => (type === "DELETED" || isLetGo(object)) && removed.add(object.kind),
      );
      world.user.delete(run, { propagationPolicy });
      await world.finish();
      expect([...removed]).toEqual(["Pod", "PersistentVolumeClaim", "Workflow", "RunRecord"]);
    },
  );

  it("with Orphan lets its pod run to the end, free of our finalizer", async () => {
    const world = new Scenario();
    const run = world.submit([shell("step", "sleep 600", MOUNTS_CLAIM)], WITH_CLAIM);
    await world.untilRunning("run");
    world.user.delete(run, { propagationPolicy: "Orphan" });
    await world.finish();
    expect([world.pod("run")?.status.phase, world.names("PersistentVolumeClaim")]).toEqual(["Succeeded", ["run-work"]]);
  });

  it("with Orphan is not overruled by an expiry that was already on its way", async () => {
    const world = new Scenario();
    const run = world.submit([shell("step", "exit 0")], { ttlStrategy: { secondsAfterCompletion: 0 } });
    world.network.intercept(({ verb, kind }) => {
      if (verb === "delete" && kind === "Workflow") world.user.delete(run, { propagationPolicy: "Orphan" });
      return undefined;
    });
    await world.finish();
    expect([world.names("Workflow"), world.names("Pod")]).toEqual([[], ["run"]]);
  });

  it("after its finalizer was stripped, while no controller runs, still removes its pod", async () => {
    const world = new Scenario();
    const run = world.submit([shell("step", "sleep 600")]);
    await world.untilRunning("run");
    world.controllers[0]!.crash();
    world.user.stripOurFinalizer(run);
    world.user.delete(run);
    await world.time.runFor(HOUR_MS);
    expect([world.names("Workflow"), world.names("Pod")]).toEqual([[], ["run"]]);
    await world.finish();
    expect(world.names("Pod")).toEqual([]);
  });

  it("by way of its namespace leaves nothing, not even the namespace", async () => {
    const world = new Scenario();
    const templates = [shell("step", "sleep 600", { ...MOUNTS_CLAIM, retryStrategy: {} }), shell("handler", "exit 0")];
    world.submit(templates, { ...WITH_CLAIM, onExit: "handler" });
    await world.untilRunning("run(0)");
    world.user.delete(world.cluster.store.list("Namespace")[0]!);
    await world.finish();
    expect([world.cluster.store.all(), world.started]).toEqual([[], ["run(0)"]]);
  });
});

describe("across a restart", () => {
  it("a delayed podGC and a time to live both come due, and not early", async () => {
    const world = new Scenario();
    const podGC = { strategy: "OnPodCompletion", deleteDelayDuration: "3m" };
    world.submit([shell("step", "exit 0")], { podGC, ttlStrategy: { secondsAfterCompletion: 600 } });
    await world.until(() => world.run.phase === "Succeeded");
    const left = [];
    for (const waitMs of [170 * SECOND_MS, 20 * SECOND_MS, 400 * SECOND_MS, 20 * SECOND_MS]) {
      world.controllers[0]!.crash();
      world.startController();
      await world.time.runFor(waitMs);
      left.push({ pods: world.names("Pod").length, runs: world.names("Workflow").length });
    }
    expect(left).toEqual([
      { pods: 1, runs: 1 },
      { pods: 0, runs: 1 },
      { pods: 0, runs: 1 },
      { pods: 0, runs: 0 },
    ]);
    await world.finish();
  });
});
