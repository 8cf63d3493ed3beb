import { expect, test } from "vitest";
import { parameters, shell } from "../support/workflows.ts";
import { dag, failing, outcomeOf, scriptsOf, step, steps, timetableOf } from "./builders.ts";
import { play } from "./stage.ts";

const when = (expression: string, text = "") => ({ expression, template: "echo", arguments: parameters({ text }) });
const onStatus = (subject: string) =>
  Object.fromEntries(
    ["Running", "Succeeded", "Failed"].map((phase) => [phase, when(`${subject}.status == '${phase}'`)]),
  );

test("a step's hooks run beside it, its successors wait for them, and their failure changes nothing", () => {
  const behave = (name: string) => (name.includes("hooks") ? { seconds: 20, exitCode: 1 } : { seconds: 5 });
  const stage = play(steps([[step("a", { hooks: onStatus("steps.a") })], [step("b")]]), { behave });
  expect(timetableOf(stage)).toEqual({ "[0].a": 0, "[0].a.hooks.Running": 0, "[0].a.hooks.Succeeded": 5, "[1].b": 25 });
  expect([outcomeOf(stage), stage.node("[0].a.hooks.Running")?.nodeFlag]).toEqual(["Succeeded", { hooked: true }]);
});

test("the workflow's hooks end before its exit handler starts", () => {
  const stage = play(steps([[step("a")]], {}, { hooks: onStatus("workflow"), onExit: "work" }), failing(/a$/));
  expect(timetableOf(stage)).toEqual({ "[0].a": 0, ".hooks.Running": 0, ".hooks.Failed": 1, ".onExit": 2 });
});

test("a hook can wait for an output, and use it", () => {
  const result = "tasks.a.outputs.result";
  const hooks = { yes: when(`${result} == 'go'`, `{{${result}}}`), no: when(`${result} == 'halt'`) };
  expect(scriptsOf(play(dag([step("a", { hooks })]), { behave: () => ({ stdout: "go" }) }))).toEqual(["true", "go"]);
});

test("a failed attempt does not fire the hook for a failed step", () => {
  const flaky = shell("flaky", "", { retryStrategy: { limit: 1 } });
  const stage = play(
    dag([step("a", { template: "flaky", hooks: onStatus("tasks.a") })], {}, {}, [flaky]),
    failing(/\(0\)/),
  );
  expect(stage.steps.filter((name) => name.includes("hooks"))).toEqual([".a.hooks.Running", ".a.hooks.Succeeded"]);
});

test("a hook on the time fires while nothing else happens", () => {
  const spec = steps([[step("a")]], {}, { hooks: { late: when("asFloat(workflow.duration) >= 7") } });
  expect(timetableOf(play(spec, { behave: () => ({ seconds: 10 }) }))[".hooks.late"]).toBe(7);
});

test("none fires for a skipped step, or after a stop", () => {
  expect(play(steps([[step("a", { when: "false", hooks: { any: when("true") } })]])).steps).toEqual([]);
  const edits = { 2: (run) => (run.spec.shutdown = "Stop") };
  const stage = play(steps([[step("a", { hooks: { failed: onStatus("steps.a").Failed } })]]), {
    edits,
    behave: () => ({ seconds: 9 }),
  });
  expect(stage.steps).toEqual(["[0].a"]);
});

test("a step that never got its lock is not taken to have run", () => {
  const locked = shell("locked", "", { synchronization: { mutex: { name: "m" } } });
  const group = [step("a", { template: "locked", hooks: onStatus("steps.a") }), step("bad")];
  const options = { ...failing(/bad/), heldElsewhere: { "ns/Mutex/m": 30 } };
  expect(play(steps([group], { failFast: true }, {}, [locked]), options).steps).toEqual([
    "[0].bad",
    "[0].a.hooks.Failed",
  ]);
});

test("hooks and exit handlers call imported templates, whose own calls stay in their source", () => {
  const templates = [{ name: "outer", steps: [[step("x", { onExit: "work" })]] }, shell("work", "imported")];
  const objects = [{ kind: "WorkflowTemplate", metadata: { name: "lib" }, spec: { templates } }];
  const templateRef = { name: "lib", template: "outer" };
  const hooks = { exit: { templateRef }, always: { expression: "true", templateRef } };
  const stage = play(dag([step("a", { hooks, withItems: [1, 2] })], {}, { hooks }), {
    objects: (second) => (second === 0 ? objects : []),
  });
  expect([outcomeOf(stage), scriptsOf(stage).map(String).toSorted()]).toEqual([
    "Succeeded",
    [...Array.from({ length: 12 }, () => "imported"), "true", "true"],
  ]);
});
