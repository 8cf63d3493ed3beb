import { expect, it } from "vitest";
import { inputs, nodeNamed, parameters, shell, workflow } from "../support/workflows.ts";
import { boundariesOf, edgesOf, expectEnding, outputsOf, statesOf } from "./graph.ts";
import { note, noting, runJournaled, until } from "./journal.ts";
import type { Place } from "./place.ts";
import { exporting, FAIL, SAY, saying } from "./templates.ts";

export function stepsBehaviour(place: Place) {
  it("runs groups in turn, and the steps of a group together", async () => {
    const steps = [
      [noting("a")],
      [
        noting("b", { text: "met", after: `${until("met", 2)}; ${note("b")}` }),
        noting("c", { text: "met", after: `${until("^b")}; ${note("c")}` }),
      ],
      [noting("d")],
    ];
    const { run, journal } = await runJournaled(place, [{ name: "main", steps }]);
    expectEnding(run, "Succeeded");
    expect(journal).toEqual(["a", "met", "met", "b", "c", "d", "exit Succeeded"]);
    expect(statesOf(run)).toEqual({
      wf: "Steps Succeeded",
      "wf[0]": "StepGroup Succeeded",
      "wf[0].a": "Pod Succeeded",
      "wf[1]": "StepGroup Succeeded",
      "wf[1].b": "Pod Succeeded",
      "wf[1].c": "Pod Succeeded",
      "wf[2]": "StepGroup Succeeded",
      "wf[2].d": "Pod Succeeded",
      "wf.onExit": "Pod Succeeded",
    });
    expect(edgesOf(run)).toEqual({
      wf: ["wf[0]"],
      "wf[0]": ["wf[0].a"],
      "wf[0].a": ["wf[1]"],
      "wf[1]": ["wf[1].b", "wf[1].c"],
      "wf[1].b": ["wf[2]"],
      "wf[1].c": ["wf[2]"],
      "wf[2]": ["wf[2].d"],
    });
    expect(edgesOf(run, "outboundNodes")).toEqual({ wf: ["wf[2].d"] });
  });

  it("lets a failed step's siblings finish, and starts no later group", async () => {
    const steps = [
      [noting("bad", { after: "exit 1" }), noting("slow", { after: `${until("bad")}; sleep 1; ${note("slow done")}` })],
      [noting("never")],
    ];
    const { run, journal } = await runJournaled(place, [{ name: "main", steps }]);
    expectEnding(run, "Failed");
    expect(journal.slice(2)).toEqual(["slow done", "exit Failed"]);
    expect(run.status?.message).toBe(`child '${nodeNamed(run, "bad").id}' failed`);
    expect(Object.keys(statesOf(run)).sort()).toEqual(["wf", "wf.onExit", "wf[0]", "wf[0].bad", "wf[0].slow"]);
  });

  it("carries on past a failure with continueOn, and chooses steps by when", async () => {
    const steps = [
      [{ name: "try", template: "fail", continueOn: { failed: true } }],
      [
        saying("recover", "code {{steps.try.exitCode}}", { when: "{{steps.try.status}} == Failed" }),
        saying("cheer", "hooray", { when: "{{steps.try.exitCode}} < 1 || {{steps.try.status}} == Succeeded" }),
      ],
    ];
    const main = { name: "main", steps, ...exporting({ said: "{{steps.recover.outputs.result}}" }) };
    const run = await place.run(workflow([main, FAIL, SAY]));
    expectEnding(run, "Succeeded");
    expect(nodeNamed(run, "try").phase).toBe("Failed");
    expect(outputsOf(run)).toEqual({ said: "code 3" });
    expect(nodeNamed(run, "cheer")).toMatchObject({
      type: "Skipped",
      phase: "Skipped",
      message: "when '3 < 1 || Failed == Succeeded' evaluated false",
    });
  });

  it("does not let continueOn.error cover a failure", async () => {
    const steps = [[{ name: "try", template: "fail", continueOn: { error: true } }], [saying("never", "no")]];
    const run = await place.run(workflow([{ name: "main", steps }, FAIL, SAY]));
    expectEnding(run, "Failed");
    expect(statesOf(run)).toEqual({ wf: "Steps Failed", "wf[0]": "StepGroup Failed", "wf[0].try": "Pod Failed" });
  });

  it("nests a DAG and an inline template in steps, and passes outputs up", async () => {
    const { container } = shell("", "echo {{inputs.parameters.word}} and out");
    const inline = { ...inputs("word"), container };
    const steps = [
      [{ name: "outer", template: "inner" }],
      [{ name: "last", inline, arguments: parameters({ word: "{{steps.outer.outputs.parameters.word}}" }) }],
    ];
    const run = await place.run(
      workflow([
        { name: "main", steps, ...exporting({ said: "{{steps.last.outputs.result}}" }) },
        {
          name: "inner",
          dag: { tasks: [saying("deep", "up")] },
          ...exporting({ word: "{{tasks.deep.outputs.result}}" }),
        },
        SAY,
      ]),
    );
    expectEnding(run, "Succeeded");
    expect(outputsOf(run)).toEqual({ said: "up and out" });
    expect(edgesOf(run)).toMatchObject({ "wf[0].outer": ["wf[0].outer.deep"], "wf[0].outer.deep": ["wf[1]"] });
    expect(boundariesOf(run)).toEqual({
      "wf[0]": "wf",
      "wf[0].outer": "wf",
      "wf[0].outer.deep": "wf[0].outer",
      "wf[1]": "wf",
      "wf[1].last": "wf",
    });
  });

  it("recurses until a step's own result ends it", async () => {
    const left = "{{steps.less.outputs.result}}";
    const steps = [
      [{ name: "less", template: "less", arguments: parameters({ n: "{{inputs.parameters.n}}" }) }],
      [{ name: "again", template: "count", when: `${left} > 0`, arguments: parameters({ n: left }) }],
    ];
    const templates = [
      { name: "count", ...inputs("n"), steps },
      shell("less", "expr {{inputs.parameters.n}} - 1; true", inputs("n")),
    ];
    const run = await place.run(workflow(templates, { arguments: parameters({ n: 2 }) }));
    expectEnding(run, "Succeeded");
    expect(statesOf(run)).toMatchObject({
      "wf[0].less": "Pod Succeeded",
      "wf[1].again": "Steps Succeeded",
      "wf[1].again[0].less": "Pod Succeeded",
      "wf[1].again[1].again": "Skipped Skipped",
    });
  });
}
