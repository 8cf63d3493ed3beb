// The reconciler gives a run whose engine has thrown one more engine, for its exit handler.
import { expect, it } from "vitest";
import { retry } from "../../tools/simulation/attendant.ts";
import { MINUTE_MS, SECOND_MS } from "../../tools/simulation/virtual-time.ts";
import { shell } from "../support/workflows.ts";
import { Scenario } from "./scenario.ts";

const OVER_LIMIT = /^the run is over a limit: the templates under way/;
const again = (name: string) => ({ name, template: "endless" });
const endless = { name: "endless", steps: [Array.from({ length: 2000 }, (_, index) => again(`s${index}`))] };

it.each([
  ["bye", ["Succeeded"]],
  ["endless", []],
])("a run over a limit ends as Error after the exit handler %s", async (onExit, phases) => {
  const world = new Scenario();
  world.submit([endless, shell("bye", "sleep 1")], { onExit });
  await world.finish();
  expect(world.run).toMatchObject({ phase: "Error", message: expect.stringMatching(OVER_LIMIT) });
  expect(world.cluster.store.pods().map(({ status }) => status.phase)).toEqual(phases);
});

it("the exit handler waits for a pod whose gate was being lifted when the run broke", async () => {
  const world = new Scenario();
  world.failNext({ kind: "Pod", verb: "patch" }, { lands: 10 * SECOND_MS, hears: "silence" });
  const bye = { name: "bye", steps: ["first", "second"].map((name) => [{ name, template: "pause" }]) };
  world.submit([shell("step", "sleep 600"), bye, shell("pause", "sleep 15")], { onExit: "bye" });
  await world.time.runFor(5 * SECOND_MS);
  await world.breakDown();
  await world.finish();
  expect(world.started).toEqual(["run", "run.onExit[0].first", "run.onExit[1].second"]);
});

it("a controller that saw a run break does not end it again once another has retried it", async () => {
  const world = new Scenario();
  world.submit([shell("step", "sleep 600"), shell("bye", "sleep 5")], { onExit: "bye" });
  await world.untilRunning("run");
  await world.breakDown(() => world.run.nodes.has("run.onExit"));
  world.controllers[0]!.freeze(5 * MINUTE_MS);
  world.startController();
  await world.until(() => world.run.phase === "Error");
  retry(world, world.facts);
  await world.finish();
  expect(world.run.phase).toBe("Succeeded");
});

it("a teardown over a limit is blocked, and disturbs neither its run nor the teardown beside it", async () => {
  const world = new Scenario();
  const makers = ["endless", "bye"].map((template) => shell(`for-${template}`, "sleep 1", { teardown: { template } }));
  const main = { name: "main", steps: [makers.map(({ name }) => ({ name, template: name }))] };
  world.submit([main, ...makers, endless, shell("bye", "sleep 1")]);
  await world.until(() => /the teardown is over a limit/.test(world.shown.cleanedUp?.message ?? ""));
  await world.until(() => !world.shown.cleanedUp.message.includes("for-bye") && world.started.length > 2);
  expect(world.run.phase).toBe("Succeeded");
});
