// What time, chance or a global output can change is evaluated once. `play` starts a new engine at every pass.
import { describe, expect, test } from "vitest";
import { parameters, shell } from "../support/workflows.ts";
import { dag, echo, outcomeOf, say, scriptsOf, step, steps } from "./builders.ts";
import { play, Stage } from "./stage.ts";

const RANDOM = "{{=sprig.randAlpha(12)}}";
const GLOBAL = "{{workflow.outputs.parameters.shared}}";
const setter = shell("set", "set", {
  outputs: { parameters: [{ name: "p", globalName: "shared", valueFrom: { path: "/p" } }] },
});
const set = (name: string) => step(name, { template: "set" });

const restarted = (manifest) => new Stage(manifest, { behave: () => ({ files: { "/p": "late" } }) }).finish(true);

/** The global output is `first` when `subject` begins, and is `second` long before that has ended. */
function whileChanging(subject: object, [first, second]: string[], others = [], fields = {}) {
  const inner = { name: "inner", steps: [[subject], [step("next")]], ...fields };
  const groups = [[set("first")], [step("inner", { template: "inner" }), set("second")]];
  const stage = play(steps(groups, {}, {}, [setter, inner, ...others]), {
    behave: (name) => ({
      seconds: name.endsWith("second") ? 5 : name.endsWith("quick") ? 1 : 10,
      files: { "/p": name.endsWith("first") ? first : second },
    }),
  });
  expect(outcomeOf(stage)).toBe("Succeeded");
  return stage.steps.flatMap((name) => /^\[1\]\.inner\[0\]\.(.*)/.exec(name)?.[1] ?? []);
}

describe("a workflow parameter", () => {
  test.each([RANDOM, "{{=string(now().Unix())}}"])("of %s is the same wherever it is read", (value) => {
    const spec = {
      arguments: parameters({ copy: "{{=workflow.parameters.text}}", text: value }),
      workflowMetadata: { labels: { batch: "{{workflow.parameters.text}}" } },
      onExit: "echo",
    };
    const reads = ["workflow.parameters.text", "inputs.parameters.text", "workflow.parameters.copy"];
    const groups = [...reads, "workflow.labels.batch"].map((name, index) => [say(`s${index}`, `{{${name}}}`)]);
    const scripts = scriptsOf(restarted(steps(groups, { inputs: echo.inputs }, spec)));
    expect(scripts).toEqual(Array(5).fill(expect.stringMatching(/^\w{10,}$/)));
    expect(new Set(scripts).size).toBe(1);
  });

  test("keeps the tags that have a value only later", () => {
    const values = {
      mixed: `${RANDOM} ${GLOBAL} {{workflow.status}}`,
      length: "{{=len(workflow.parameters.mixed)}}",
      guarded: "{{=workflow.outputs.parameters.shared ?? 'none'}}",
    };
    const text = "{{workflow.parameters.mixed}} {{workflow.parameters.length}} {{workflow.parameters.guarded}}";
    const groups = [[set("set")], [say("a", text)], [say("b", text)]];
    const [, first, second] = scriptsOf(restarted(steps(groups, {}, { arguments: parameters(values) }, [setter])));
    expect([first, second]).toEqual([expect.stringMatching(/^\w{12} late Running 25 late$/), first]);
  });
});

describe("a loop's list", () => {
  test.each([
    { withParam: "{{= let batch = sprig.randAlpha(12); toJson([batch, batch, batch]) }}" },
    { withSequence: { count: 3, format: `${RANDOM}%.0s` } },
    { withItems: Array(3).fill("{{=string(now().Unix())}}") },
  ])("comes from one evaluation of %j", (loop) => {
    for (const manifest of [steps([[say("each", "{{item}}", loop)]]), dag([say("each", "{{item}}", loop)])]) {
      const scripts = scriptsOf(restarted({ spec: { ...manifest.spec, parallelism: 1 } }));
      expect([scripts.length, new Set(scripts.map((script) => script.slice(0, 12))).size]).toEqual([3, 1]);
    }
  });

  test.each([
    [{ withParam: GLOBAL }, ["[1,2]", "[7,8,9]"], ["each(0:1)", "each(1:2)"]],
    [{ withSequence: { start: GLOBAL, end: 1 } }, ["2", "5"], ["each(0:2)", "each(1:1)"]],
    [{ withItems: ["a", { k: GLOBAL }] }, ["b", "c"], ["each(0:a)", "each(1:k:b)"]],
  ])("does not follow a global output: %j", (loop, values, items) => {
    expect(whileChanging(step("each", loop), values, [], { parallelism: 1 })).toEqual(items);
  });

  test("that came from a step is still data in a replay", () => {
    const groups = [[set("set")], [say("each", "{{item}}", { withParam: GLOBAL })]];
    const behave = () => ({ files: { "/p": '["a", "{{workflow.name}}"]' } });
    const stage = new Stage(steps(groups, { parallelism: 1 }, {}, [setter]), { behave }).finish(true);
    expect(scriptsOf(stage).at(-1)).toBe("{{workflow.name}}");
  });
});

test.each(["exit", "running"])("the condition of the hook %s stays false after its step has ended", (name) => {
  const hooks = { [name]: { template: "work", expression: "workflow.outputs.parameters.shared == 'b'" } };
  const inner = { name: "pair", steps: [[step("quick", { hooks }), step("slow")]] };
  expect(whileChanging(step("s", { template: "pair" }), ["a", "b"], [inner])).toEqual(["s[0].quick", "s[0].slow"]);
});

test("an exit hook that waits for a slot still runs when its condition has turned false", () => {
  const hooks = { exit: { template: "work", expression: "workflow.outputs.parameters.shared == 'a'" } };
  const inner = { name: "pair", parallelism: 1, steps: [[step("quick", { hooks }), step("slow")]] };
  expect(whileChanging(step("s", { template: "pair" }), ["a", "b"], [inner])).toContain("s[0].quick.onExit");
});

test("a DAG keeps its target", () => {
  const tasks = [step("a"), step("b", { depends: "a" }), step("c")];
  const graph = { name: "graph", dag: { tasks, target: GLOBAL } };
  expect(whileChanging(step("s", { template: "graph" }), ["b", "c"], [graph])).toEqual(["s.a", "s.b"]);
});

test("a step keeps the template that a tag has chosen", () => {
  const others = ["x", "y"].map((name) => ({ name, steps: [[step(`${name}1`)], [step(`${name}2`)]] }));
  expect(whileChanging(step("s", { template: GLOBAL }), ["x", "y"], others)).toEqual(["s[0].x1", "s[1].x2"]);
});
