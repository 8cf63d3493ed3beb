// What the controller last heard of a pod may be minutes old when a timer runs out.
import { expect, it } from "vitest";
import { MINUTE_MS, SECOND_MS } from "../../tools/simulation/virtual-time.ts";
import { claim, shell } from "../support/workflows.ts";
import { inSequence, Scenario } from "./scenario.ts";

/** No request is answered, and the watches die without a word. */
async function cutOffForTenMinutes(world: Scenario) {
  world.network.watchLagsMs.set("Pod", Infinity);
  const mend = world.failAll({}, { lands: "never", hears: "reset" });
  await world.time.runFor(10 * MINUTE_MS);
  world.network.watchLagsMs.clear();
  mend();
}

it.each([{ startGracePeriod: "120s" }, { pendingTimeout: "120s" }, { timeout: "120s" }])(
  "does not write off a pod that started and succeeded within %o while the API server was down",
  async (limit) => {
    const world = new Scenario();
    world.submit([shell("step", "sleep 5", { container: { image: "missing:1" }, ...limit })]);
    await world.until(() => world.run.nodes.get("run")?.message.includes("Pull"));
    world.cluster.kubelet.dependencies.supply("missing:1");
    await cutOffForTenMinutes(world);
    await world.finish();
    expect([world.run.phase, world.names("Pod")]).toEqual(["Succeeded", ["run"]]);
  },
);

const BULKY = { outputs: { parameters: [{ name: "bulk", valueFrom: { path: "/tmp/bulk" } }] } };

it("gives up on outputs whose log stays unreadable although the API server answers", async () => {
  const world = new Scenario();
  world.network.intercept(({ subresource }) => (subresource === "log" ? { hears: "InternalError" } : undefined));
  world.submit([shell("step", "seq 2000 > /tmp/bulk", BULKY)]);
  await world.until(() => world.run.cleanedUp?.status === "True");
  expect(world.run).toMatchObject({ phase: "Error", message: expect.stringContaining("injected InternalError") });
});

it("does not give up on outputs that it could not read because the API server was down, or then slow", async () => {
  const world = new Scenario();
  world.submit([shell("step", "sleep 5; seq 2000 > /tmp/bulk", BULKY)]);
  await world.until(() => world.pod("run")?.status.containerStatuses?.[0]?.state.terminated);
  const mend = world.failAll({ verb: "get" }, { lands: "never", hears: "reset" });
  await world.time.runFor(10 * MINUTE_MS);
  mend();
  world.failNext({ verb: "get" }, {}, { hears: "silence" });
  await world.finish();
  expect(world.run.nodes.get("run")?.outputs?.parameters?.[0]?.value).toMatch(/^1\n2\n[\d\n]+\n2000$/);
});

it("leaves alone the new pod of another controller that is a step ahead", async () => {
  const world = new Scenario();
  world.startController();
  const steps = inSequence(shell("first", "sleep 60; seq 2000 > /tmp/bulk", BULKY), shell("second", "exit 0"));
  world.submit(steps, { disruptionLimit: 0 });
  await world.time.runFor(30 * SECOND_MS);
  // One of the two is held up in reading the outputs, and hears of the next pod before it hears of its node.
  world.network.watchLagsMs.set("Workflow", 20 * SECOND_MS);
  world.failNext({ kind: "Pod", verb: "get" }, { hears: "silence" });
  world.failAll({ kind: "Pod", verb: "patch" }, { lands: 2 * SECOND_MS });
  await world.finish();
  expect([world.run.phase, world.started]).toEqual(["Succeeded", ["run[0].first", "run[1].second"]]);
});

it("does not blame a step's timeout for a deletion that came first, and was heard of late", async () => {
  const world = new Scenario();
  world.submit([shell("step", "sleep 50", { timeout: "60s", retryStrategy: { limit: 1 } })]);
  const pod = await world.untilRunning("run(0)");
  world.controllers[0]!.crash();
  world.user.delete(pod);
  await world.time.runFor(5 * MINUTE_MS);
  await world.finish();
  expect(world.run.nodes.get("run(0)")?.message).toBe("pod deleted [fault: System, reason: PodDeleted]");
});

it("keeps a finished pod that still looks Pending when its run's deadline passes", async () => {
  const world = new Scenario();
  world.submit([shell("step", "sleep 5")], { activeDeadlineSeconds: 60 });
  await world.until(() => world.pod("run")?.spec.nodeName);
  world.network.watchLagsMs.set("Pod", 100 * SECOND_MS);
  await world.finish();
  expect([world.run.nodes.get("run")?.phase, world.names("Pod")]).toEqual(["Succeeded", ["run"]]);
});

it("takes it calmly when an expired run's children go before its deletion is answered", async () => {
  const world = new Scenario();
  world.failNext({ kind: "Workflow", verb: "delete" }, { replyDelayMs: 900 });
  world.network.watchLagsMs.set("Workflow", 20 * SECOND_MS);
  const spec = { volumeClaimTemplates: [claim("work")], ttlStrategy: { secondsAfterCompletion: 0 } };
  world.submit([shell("step", "exit 1")], spec);
  const claimed = await world.until(() => world.cluster.store.list("PersistentVolumeClaim")[0]);
  const letGo = world.user.hold(claimed);
  await world.time.runFor(5 * MINUTE_MS);
  letGo();
  await world.finish();
  expect(world.cluster.store.all("default").filter(({ kind }) => kind !== "Event")).toEqual([]);
});
