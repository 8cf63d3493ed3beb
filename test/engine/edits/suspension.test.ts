import { describe, expect, test } from "vitest";
import { aim, editSuspension } from "../../../src/engine/edits/suspension.ts";
import { inputs, parameters, shell, workflow } from "../../support/workflows.ts";
import { play } from "../stage.ts";

const supplied = (name: string, more = {}) => ({ name, valueFrom: { supplied: {}, ...more } });
const gate = {
  name: "gate",
  suspend: {},
  ...inputs("region"),
  outputs: { parameters: [{ ...supplied("verdict"), globalName: "last" }, supplied("note", { default: "none" })] },
};
const gates = {
  name: "gate",
  template: "gate",
  withItems: ["eu", "us,east"],
  arguments: parameters({ region: "{{item}}" }),
};
const manifest = () =>
  workflow([{ name: "main", steps: [[gates], [{ name: "go", template: "go" }]] }, gate, shell("go", "true")]);

const edit = (change) => (run) => Object.assign(run, editSuspension(run, change, Date.parse(run.status.startedAt)));
const resume = (selector: string | undefined, outputs = {}) =>
  edit({ change: "resume", selector, outputs: Object.entries(outputs) });

test("resume ends the chosen steps with the given outputs, or else their defaults", () => {
  const edits = {
    10: resume(String.raw`inputs.parameters.region.value==us\,east`, { verdict: "no" }),
    20: resume(undefined, { verdict: "yes", note: "" }),
  };
  const stage = play(manifest(), { edits });
  expect(stage.starts).toMatchObject([{ step: "[1].go", second: 20 }]);
  expect(stage.node("[0].gate(0:eu)").outputs.parameters).toMatchObject([{ value: "yes" }, { value: "" }]);
  expect(stage.node("[0].gate(1:us,east)").outputs.parameters).toMatchObject([{ value: "no" }, { value: "none" }]);
  expect(stage.run.status.outputs.parameters).toEqual([{ name: "last", value: "yes" }]);
});

test("a suspended run starts nothing, and a selector does not resume the run itself", () => {
  const edits = {
    5: edit({ change: "suspend" }),
    10: resume("templateName=gate", { verdict: "yes" }),
    30: resume(undefined),
  };
  expect(play(manifest(), { edits }).starts).toMatchObject([{ step: "[1].go", second: 30 }]);
});

test("a suspended step can be failed", () => {
  const stage = play(manifest(), {
    edits: { 10: edit({ change: "fail", selector: "templateName=gate", message: "no" }) },
  });
  expect(stage.node("[0].gate(0:eu)")).toMatchObject({ phase: "Failed", message: "no" });
  expect([stage.run.status.phase, stage.steps]).toEqual(["Failed", []]);
});

test.each([
  [resume(undefined), "raw output parameter 'verdict' has not been set"],
  [resume(undefined, { verdikt: "yes" }), 'did you mean "verdict"'],
  [resume("displayName=other"), "Suspended: gate(0:eu), gate(1:us,east)"],
])("an edit that does not fit is refused: %#", (change, message) => {
  expect(() => play(manifest(), { edits: { 10: change } })).toThrow(message);
});

describe("an edit that was aimed earlier", () => {
  const START = "2030-01-01T00:00:00Z";
  const node = (id: string, phase = "Running", startedAt = START) => ({
    id,
    name: id,
    displayName: id,
    type: "Suspend",
    phase,
    startedAt,
  });
  const runWith = (spec: object, ...nodes) => ({
    spec,
    status: { phase: "Running", nodes: Object.fromEntries(nodes.map((each) => [each.id, each])) },
  });
  const late = (seen, request, latest) => editSuspension(latest, aim(seen, request), Date.parse(START));
  const RESUME = { change: "resume", outputs: [] };

  describe.each([RESUME, { change: "fail", selector: "phase=Running" }])("to $change", (request) => {
    test.each([
      ["a later gate", [node("a")], [node("a", "Succeeded"), node("b")]],
      ["the same gate after a retry", [node("a")], [node("a", "Running", "2030-01-01T00:01:00Z")]],
      ["only some of its gates", [node("a"), node("b")], [node("a"), node("b", "Failed")]],
    ])("does not land on %s", (_, seen, latest) => {
      expect(() => late(runWith({}, ...seen), request, runWith({}, ...latest))).toThrow("is no longer waiting");
    });
  });

  test("at a suspended run leaves a gate that came up since", () => {
    const paused = runWith({ suspend: true });
    expect(late(paused, RESUME, runWith({ suspend: true }, node("a")))).toEqual(runWith({}, node("a")));
    expect(() => late(paused, RESUME, runWith({}, node("a")))).toThrow("no longer suspended");
  });

  test("at a gate leaves a suspension of the run that came since", () => {
    const { spec, status } = late(runWith({}, node("a")), RESUME, runWith({ suspend: true }, node("a")));
    expect([spec, status.nodes.a.phase]).toEqual([{ suspend: true }, "Succeeded"]);
  });
});
