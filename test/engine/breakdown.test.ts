// A run that has passed a limit, or met a bug, stops its steps and then runs its exit handler.
import { expect, test } from "vitest";
import { MAX_NODE_CHARACTERS } from "../../src/model/limits.ts";
import { parameters, shell } from "../support/workflows.ts";
import { outcomeOf, scriptsOf, step, steps, timetableOf } from "./builders.ts";
import { play, Stage } from "./stage.ts";

const mutex = { synchronization: { mutexes: [{ name: "m" }] } };
const handler = shell("bye", "{{workflow.status}}", mutex);
const manifest = steps([[step("a", { template: "locked" })], [step("b")]], {}, { onExit: "bye" }, [
  shell("locked", "true", mutex),
  handler,
]);
const breakDown = (run) => (run.status.breakdown = "over a limit");
const behave = (name: string) => ({ seconds: name === ".onExit" ? 3 : 100 });

test("the handler starts when the pods have stopped, and sees an Error", () => {
  let held;
  const stage = play(manifest, { behave, edits: { 5: breakDown, 6: (run) => (held = run.status.synchronization) } });
  expect([timetableOf(stage), scriptsOf(stage)[1]]).toEqual([{ "[0].a": 0, ".onExit": 7 }, "Error"]);
  expect([outcomeOf(stage), stage.node(".onExit").phase]).toEqual(["Error: over a limit", "Succeeded"]);
  expect(held.mutex.holding).toHaveLength(1);
});

test("no handler runs if the run is terminated meanwhile", () => {
  const stage = play(manifest, { behave, edits: { 5: breakDown, 6: (run) => (run.spec.shutdown = "Terminate") } });
  expect([outcomeOf(stage), stage.steps]).toEqual(["Error: over a limit", ["[0].a"]]);
});

test("the handler has room in a run that is full", () => {
  const fill = (run) => {
    const quarter = "x".repeat(MAX_NODE_CHARACTERS / 4);
    run.status.nodes.wf.inputs = parameters({ a: quarter, b: quarter, c: quarter, d: quarter });
    breakDown(run);
  };
  expect(new Stage(manifest, { behave, edits: { 5: fill } }).finish().node(".onExit").phase).toBe("Succeeded");
});
