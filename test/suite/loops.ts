import { expect, it } from "vitest";
import { inputs, nodeNamed, parameters, shell, workflow } from "../support/workflows.ts";
import { edgesOf, expectEnding, outputsOf, statesOf } from "./graph.ts";
import type { Place } from "./place.ts";
import { exporting, fromFiles, SAY, saying } from "./templates.ts";

export function loopBehaviour(place: Place) {
  it("loops over items that are maps, and aggregates their output parameters", async () => {
    const each = {
      name: "each",
      template: "scale",
      withItems: [
        { n: 2, unit: "m" },
        { unit: "kg", n: 3 },
      ],
      arguments: parameters({ n: "{{item.n}}", unit: "{{item.unit}}" }),
    };
    const outputs = exporting({
      all: "{{steps.each.outputs.parameters}}",
      scaled: "{{steps.each.outputs.parameters.scaled}}",
    });
    const scale = shell("scale", "echo {{inputs.parameters.n}}0 > scaled; echo {{inputs.parameters.unit}} > unit", {
      ...inputs("n", "unit"),
      ...fromFiles("scaled", "unit"),
    });
    const run = await place.run(workflow([{ name: "main", steps: [[each]], ...outputs }, scale]));
    expectEnding(run, "Succeeded");
    expect(edgesOf(run)["wf[0]"]).toEqual(["wf[0].each(0:n:2,unit:m)", "wf[0].each(1:n:3,unit:kg)"]);
    expect(outputsOf(run)).toEqual({
      all: '[{"scaled":"20","unit":"m"},{"scaled":"30","unit":"kg"}]',
      scaled: '["20","30"]',
    });
  });

  it("fans out over a task's result, filters by when, and aggregates the results in order", async () => {
    const tasks = [
      saying("list", "[5, 6, 7]"),
      saying("each", '{"n": {{item}} }', {
        depends: "list",
        withParam: "{{tasks.list.outputs.result}}",
        when: "{{item}} != 6",
      }),
      saying("sum-up", "{{tasks.each.outputs.result}}", { depends: "each" }),
    ];
    const main = { name: "main", dag: { tasks }, ...exporting({ said: "{{tasks.sum-up.outputs.result}}" }) };
    const run = await place.run(workflow([main, SAY]));
    expectEnding(run, "Succeeded");
    expect(outputsOf(run)).toEqual({ said: '[{"n":5},{"n":7}]' });
    expect(statesOf(run)).toMatchObject({ "wf.each": "TaskGroup Succeeded", "wf.each(1:6)": "Skipped Skipped" });
    expect(edgesOf(run)).toEqual({
      wf: ["wf.list"],
      "wf.list": ["wf.each"],
      "wf.each": ["wf.each(0:5)", "wf.each(1:6)", "wf.each(2:7)"],
      "wf.each(0:5)": ["wf.sum-up"],
      "wf.each(1:6)": ["wf.sum-up"],
      "wf.each(2:7)": ["wf.sum-up"],
    });
  });

  it("counts down a formatted sequence, and skips an empty loop", async () => {
    const steps = [
      [
        saying("down", '"{{item}}"', { withSequence: { start: "11", end: "10", format: "x%02X" } }),
        saying("none", "{{item}}", { withParam: "[]" }),
      ],
    ];
    const run = await place.run(
      workflow([{ name: "main", steps, ...exporting({ all: "{{steps.down.outputs.result}}" }) }, SAY]),
    );
    expectEnding(run, "Succeeded");
    expect(edgesOf(run)["wf[0]"]).toEqual(["wf[0].down(0:x0B)", "wf[0].down(1:x0A)", "wf[0].none"]);
    expect(outputsOf(run)).toEqual({ all: '["x0B","x0A"]' });
    expect(nodeNamed(run, "none")).toMatchObject({ phase: "Skipped", message: "Skipped, empty params" });
  });
}
