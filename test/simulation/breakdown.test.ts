// The reconciler gives a run whose engine has thrown one more engine, for its exit handler.
import { expect, it } from "vitest";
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
