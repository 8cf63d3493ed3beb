import { expect, it } from "vitest";
import { evict, EVICTION_REASONS, loseNode } from "../../tools/simulation/cluster/disruptions.ts";
import { type Pod, withCondition } from "../../tools/simulation/cluster/objects.ts";
import { HOUR_MS, MINUTE_MS } from "../../tools/simulation/virtual-time.ts";
import { shell } from "../support/workflows.ts";
import { Scenario } from "./scenario.ts";

/** A graceful node shutdown: the kubelet's last word is that the pod has failed, and nothing deletes the pod. */
function shutDownNode({ cluster: { kubelet, store }, time }: Scenario, pod: Pod) {
  const worker = kubelet.workerOf(pod)!;
  worker.fallSilent();
  worker.powerOff();
  const now = time.timestamp();
  const target = { type: "DisruptionTarget", status: "True", reason: "TerminationByKubelet", lastTransitionTime: now };
  const status = {
    ...withCondition(pod.status, target),
    phase: "Failed",
    reason: "Terminated",
    message: "Pod was terminated in response to imminent node shutdown.",
    containerStatuses: [{ name: "main", state: { terminated: { exitCode: 137, reason: "Error", finishedAt: now } } }],
  };
  store.put({ ...pod, status }, "kubelet");
}

function verdictsOf({ started, run }: Scenario) {
  return started.map((name) => /\[fault: (.*)\]$/.exec(run.nodes.get(name)?.message ?? "")?.[1]);
}

it("takes a drain, a preemption, a taint, a node's shutdown and its deletion for disruptions, and exit 1 not", async () => {
  const world = new Scenario();
  world.submit([shell("step", "sleep 600; exit 1", { retryStrategy: { limit: 1 } })]);
  for (const [attempt, reason] of EVICTION_REASONS.entries()) {
    evict(world.cluster, await world.untilRunning(`run(${attempt})`), reason);
  }
  shutDownNode(world, await world.untilRunning("run(3)"));
  loseNode(world.cluster, await world.untilRunning("run(4)"), MINUTE_MS, "is deleted");
  await world.finish();
  expect(verdictsOf(world)).toEqual([
    "System, reason: EvictionByEvictionAPI",
    "System, reason: PreemptionByScheduler",
    "System, reason: DeletionByTaintManager",
    "System, reason: TerminationByKubelet",
    "System, reason: DeletionByPodGC",
    "User, reason: Error",
    "User, reason: Error",
  ]);
});

it("does not repeat a step on a silent node unasked, nor take back its verdict when the node returns", async () => {
  const world = new Scenario();
  world.submit([shell("step", "sleep 60")]);
  loseNode(world.cluster, await world.untilRunning("run"), 2 * HOUR_MS, "returns");
  await world.time.runFor(HOUR_MS);
  const lost = ["Error", ["System, reason: NodeLost, written off"]];
  expect([world.run.phase, verdictsOf(world)]).toEqual(lost);
  await world.time.runFor(HOUR_MS);
  await world.finish();
  expect([world.run.phase, verdictsOf(world)]).toEqual(lost);
});

it("replaces a step on a silent node if a rule ignores disruptions", async () => {
  const world = new Scenario();
  const podFailurePolicy = { rules: [{ action: "Ignore", onPodConditions: [{ type: "DisruptionTarget" }] }] };
  world.submit([shell("step", "sleep 60", { podFailurePolicy })]);
  loseNode(world.cluster, await world.untilRunning("run"), 2 * HOUR_MS, "returns");
  await world.time.runFor(HOUR_MS);
  expect([world.run.phase, verdictsOf(world)]).toEqual([
    "Succeeded",
    ["System, reason: NodeLost, written off, rule: Ignore", undefined],
  ]);
});
