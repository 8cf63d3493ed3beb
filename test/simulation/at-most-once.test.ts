import { describe, expect, it } from "vitest";
import { isWrite } from "../../tools/simulation/cluster/api/route.ts";
import type { Fate } from "../../tools/simulation/connection.ts";
import { HOUR_MS, MINUTE_MS } from "../../tools/simulation/virtual-time.ts";
import { claim, inputs, parameters, shell } from "../support/workflows.ts";
import { inSequence, Scenario } from "./scenario.ts";

const SWEEP_AT_ONCE = { podGC: { strategy: "OnPodCompletion", deleteDelayDuration: "0s" } };
const TWO_STEPS = inSequence(shell("first", "sleep 5"), shell("second", "sleep 200"));
const BOTH = ["run[0].first", "run[1].second"];

describe("a step whose pod has been collected", () => {
  it("does not start again after a relist or a restart", async () => {
    const world = new Scenario();
    world.submit(TWO_STEPS, SWEEP_AT_ONCE);
    await world.untilRunning("run[1].second");
    await world.until(() => !world.pod("run[0].first"));
    world.controllers[0]!.connection.dropWatches();
    world.user.annotate(world.run.object);
    world.cluster.store.compact();
    await world.time.runFor(MINUTE_MS);
    world.controllers[0]!.crash();
    await world.finish();
    expect([world.run.phase, world.started]).toEqual(["Succeeded", BOTH]);
  });

  it.each(["Workflow", "Pod"])("does not start again when news of each %s lags by minutes", async (kind) => {
    const world = new Scenario();
    world.network.watchLagsMs.set(kind, 100_000);
    world.submit(TWO_STEPS, SWEEP_AT_ONCE);
    await world.finish();
    expect([world.run.phase, world.started]).toEqual(["Succeeded", BOTH]);
  });

  it("does not start again when a deposed controller wakes with an old copy of the run", async () => {
    const world = new Scenario();
    world.submit(TWO_STEPS, SWEEP_AT_ONCE);
    await world.until(() => world.pod("run[0].first"));
    world.controllers[0]!.freeze(HOUR_MS);
    const successor = world.startController();
    await world.until(() => world.run.cleanedUp?.status === "True");
    const { nodes } = world.run;
    successor.crash();
    await world.time.runFor(HOUR_MS);
    await world.finish();
    expect([world.run.nodes, world.started, world.names("Pod")]).toEqual([nodes, BOTH, []]);
  });
});

describe("creating a pod", () => {
  it.each<[string, Fate[]]>([
    ["fails before it lands, and then after", [{ lands: "never", hears: "InternalError" }, { hears: "reset" }]],
    ["is never answered", [{ hears: "silence" }]],
    ["times out, and lands long after the run has ended", [{ lands: 8 * MINUTE_MS, hears: "Timeout" }]],
    ["outlives its controller, and lands long after the run has ended", [{ lands: 8 * MINUTE_MS, crashes: true }]],
  ])("runs the step once if it %s", async (_, fates) => {
    const world = new Scenario();
    world.failNext({ kind: "Pod", verb: "create" }, ...fates);
    world.submit([shell("step", "sleep 5")], SWEEP_AT_ONCE);
    await world.time.runFor(MINUTE_MS);
    await world.finish();
    expect([world.run.phase, world.started, world.names("Pod")]).toEqual(["Succeeded", ["run"], []]);
  });
});

describe("a result", () => {
  it("is stored before its pod is released, although writes of the record stall and the pod is deleted", async () => {
    const world = new Scenario();
    world.submit([shell("step", "sleep 10")]);
    const pod = await world.untilRunning("run");
    const mend = world.failAll({ kind: "RunRecord", verb: "update" }, { lands: "never", hears: "silence" });
    await world.time.runFor(MINUTE_MS);
    world.user.delete(pod);
    await world.time.runFor(HOUR_MS);
    expect([world.run.phase, world.pod("run")?.status.phase]).toEqual(["Running", "Succeeded"]);
    mend();
    await world.finish();
    expect([world.run.phase, world.names("Pod")]).toEqual(["Succeeded", []]);
  });

  it.each(["stop", "crash"] as const)(
    "of a long step survives a %s of the controller, with no retry spent",
    async (end) => {
      const world = new Scenario();
      world.submit([shell("step", "sleep 600", { retryStrategy: { limit: 1 } })]);
      const pod = await world.untilRunning("run(0)");
      world.controllers[0]![end]();
      await world.time.runFor(MINUTE_MS);
      await world.finish();
      expect([world.run.phase, world.started]).toEqual(["Succeeded", ["run(0)"]]);
      expect(world.cluster.ledger.recordOf(pod).disturbances).toEqual([]);
    },
  );
});

describe("a controller that dies", () => {
  const given = parameters({ value: "{{steps.produce.outputs.result}}" });
  const templates = [
    {
      name: "main",
      steps: [[{ name: "produce", template: "produce" }], [{ name: "consume", template: "consume", arguments: given }]],
    },
    shell("produce", "echo $RANDOM", { container: { volumeMounts: [{ name: "work", mountPath: "/work" }] } }),
    shell("consume", ": given {{inputs.parameters.value}}", inputs("value")),
    shell("handler", "exit 0"),
  ];
  const spec = {
    ...SWEEP_AT_ONCE,
    onExit: "handler",
    volumeClaimTemplates: [claim("work")],
    podDisruptionBudget: { minAvailable: 1 },
  };

  it.each([
    ["before", "never"],
    ["after", 0],
    ["minutes before", 5 * MINUTE_MS],
  ] as const)("%s any one of its writes lands changes nothing of the outcome", async (_, lands) => {
    let fatalWrite = 0;
    for (let hasDied = true; hasDied; fatalWrite++) {
      const world = new Scenario();
      const [first] = world.controllers;
      let writes = 0;
      world.network.intercept((call) =>
        isWrite(call) && writes++ === fatalWrite ? { crashes: true, lands } : undefined,
      );
      world.submit(templates, spec);
      hasDied = await world.time.runUntil(() => !first!.alive, 10 * MINUTE_MS);
      await world.finish();
      expect([world.run.phase, world.started]).toEqual([
        "Succeeded",
        ["run[0].produce", "run[1].consume", "run.onExit"],
      ]);
    }
    expect(fatalWrite).toBeGreaterThan(20);
  });
});
