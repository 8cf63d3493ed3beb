import { expect, it } from "vitest";
import { evict, loseNode } from "../../tools/simulation/cluster/disruptions.ts";
import { HOUR_MS, SECOND_MS } from "../../tools/simulation/virtual-time.ts";
import { shell } from "../support/workflows.ts";
import { inSequence, Scenario } from "./scenario.ts";

function faultsOf(world: Scenario) {
  return world.started.map((name) => /fault: (\w+)/.exec(world.run.nodes.get(name)?.message ?? "")?.[1]);
}

it("charges three preemptions to the disruption budget, and then two failures to a limit of one", async () => {
  const world = new Scenario();
  world.submit([shell("step", "sleep 60; exit 1", { retryStrategy: { limit: 1 } })]);
  for (const attempt of [0, 1, 2])
    evict(world.cluster, await world.untilRunning(`run(${attempt})`), "PreemptionByScheduler");
  await world.finish();
  expect([world.run.phase, faultsOf(world)]).toEqual(["Failed", ["System", "System", "System", "User", "User"]]);
});

it("gives up on a step that is disrupted beyond its disruptionLimit, whatever its retry limit", async () => {
  const world = new Scenario();
  world.submit([shell("step", "sleep 60", { retryStrategy: { limit: 9 }, disruptionLimit: 1 })]);
  for (const attempt of [0, 1])
    evict(world.cluster, await world.untilRunning(`run(${attempt})`), "EvictionByEvictionAPI");
  await world.finish();
  expect([world.run.phase, faultsOf(world)]).toEqual(["Failed", ["System", "System"]]);
});

it("takes no exit code 0 on eviction for a success, although the controller was down all the while", async () => {
  const world = new Scenario();
  world.submit(inSequence(shell("half", "trap 'exit 0' TERM; sleep 600"), shell("next", "exit 0")));
  const pod = await world.untilRunning("run[0].half");
  world.controllers[0]!.crash();
  evict(world.cluster, pod, "EvictionByEvictionAPI");
  await world.time.runFor(HOUR_MS);
  expect(world.pod("run[0].half")?.status.phase).toBe("Succeeded");
  await world.finish();
  expect([world.run.phase, faultsOf(world)]).toEqual(["Failed", ["System"]]);
});

it("takes no exit code 0 on a plain deletion for a success, although the time of the request is lost", async () => {
  for (const seed of [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12]) {
    const world = new Scenario({ seed });
    world.submit([shell("step", "trap 'exit 0' TERM; sleep 600")]);
    const pod = await world.untilRunning("run");
    world.controllers[0]!.crash();
    world.user.delete(pod);
    await world.time.runFor(HOUR_MS);
    await world.finish();
    expect(faultsOf(world)).toEqual(["System"]);
  }
});

it.each([
  { witness: "the controller before it", seenForMs: 10 * SECOND_MS, readsEvents: false },
  { witness: "the kubelet's Event", seenForMs: 0, readsEvents: true },
])("learns from $witness of a deletion that a sidecar has drawn out", async ({ seenForMs, readsEvents }) => {
  const world = new Scenario();
  const sidecars = [{ name: "deaf", image: "busybox", command: ["sh", "-c", "trap '' TERM; sleep 600"] }];
  if (!readsEvents) world.failAll({ kind: "Event", verb: "list" }, { lands: "never", hears: "Forbidden" });
  world.submit([shell("step", "trap 'exit 0' TERM; sleep 600", { sidecars })]);
  world.user.delete(await world.untilRunning("run"));
  await world.time.runFor(seenForMs);
  world.controllers[0]!.crash();
  await world.time.runFor(HOUR_MS);
  await world.finish();
  expect(faultsOf(world)).toEqual(["System"]);
});

it("waits for the reason when node pressure kills a step together with its wrapper", async () => {
  for (const seed of [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12]) {
    const world = new Scenario({ seed });
    const outputs = { parameters: [{ name: "out", valueFrom: { path: "/tmp/out" } }] };
    world.submit([shell("step", "trap '' TERM; sleep 600", { outputs })]);
    world.cluster.kubelet.workerOf(await world.untilRunning("run"))!.relievePressure();
    await world.finish();
    expect(faultsOf(world)).toEqual(["System"]);
  }
});

it("replaces an attempt on a silent node after a bounded wait, and says that its pod is still there", async () => {
  const world = new Scenario();
  world.submit([shell("step", "sleep 60", { retryStrategy: { limit: 1 } })]);
  loseNode(world.cluster, await world.untilRunning("run(0)"), 2 * HOUR_MS, "is deleted");
  await world.time.runFor(HOUR_MS);
  expect([world.run.phase, faultsOf(world)]).toEqual(["Succeeded", ["System", undefined]]);
  expect(world.run.nodes.get("run(0)")?.message).toContain("confirmed");
  expect(world.run.cleanedUp).toMatchObject({
    status: "False",
    message: expect.stringContaining(world.pod("run(0)")!.metadata.name),
  });
  await world.time.runFor(HOUR_MS);
  await world.finish();
});

it("takes a pod that its node refused for no timeout, however late it is seen", async () => {
  const world = new Scenario();
  world.cluster.kubelet.rejections = 1;
  world.submit([shell("step", "sleep 1", { timeout: "30s" })]);
  await world.until(() => world.pod("run")?.status.phase === "Failed");
  world.controllers[0]!.crash();
  await world.time.runFor(HOUR_MS);
  await world.finish();
  expect(world.run.nodes.get("run")?.message).toContain("fault: System, reason: OutOfcpu");
});

it("takes a deletion that it missed for a disruption, although a sidecar outlasted the step", async () => {
  const world = new Scenario();
  const sidecars = [{ ...shell("deaf", "trap '' TERM; sleep 600").container, name: "deaf" }];
  world.submit([shell("step", "sleep 600", { sidecars })]);
  const pod = await world.untilRunning("run");
  world.controllers[0]!.crash();
  world.user.delete(pod);
  await world.time.runFor(5 * 60 * SECOND_MS);
  await world.finish();
  expect(faultsOf(world)).toEqual(["System"]);
});
