import { expect, it } from "vitest";
import { shell } from "../support/workflows.ts";
import { Scenario } from "./scenario.ts";

it("the observer hears of a run's progress, its measurements and its going, and can ask which runs are active", async () => {
  const heard = new Set<string>();
  const observer = {
    progressed: ({ name }, { run }) => void heard.add(`${name} ${run.status.phase}`),
    measured: ({ name }) => void heard.add(`${name} measured`),
    forgotten: ({ name }) => void heard.add(`${name} forgotten`),
  };
  const world = new Scenario({ observer });
  const metrics = { prometheus: [{ name: "steps", help: "Steps", counter: { value: "1" } }] };
  const run = world.submit([shell("step", "sleep 5", { metrics })]);
  await world.untilRunning("run");
  const controller = world.controllers[0]!.controller!;
  expect(controller.activeRuns()).toMatchObject([{ ref: { name: "run" }, run: { status: { phase: "Running" } } }]);

  await world.finish();
  expect(controller.activeRuns()).toEqual([]);
  world.user.delete(run);
  await world.finish();
  expect([...heard].sort()).toEqual(["run Running", "run Succeeded", "run forgotten", "run measured"]);
});
