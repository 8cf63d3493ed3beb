// Teardowns on a cluster, judged by what is left in the outside world.
import { describe, expect, it } from "vitest";
import { abandon } from "../../tools/simulation/attendant.ts";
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
