// A retry with other parameters keeps exactly the steps that would be given the same again.
import { describe, expect, test } from "vitest";
import { describeLosses } from "../../../src/engine/edits/retry-plan.ts";
import { retryRun } from "../../../src/engine/edits/retry.ts";
import { inputs, parameters, shell } from "../../support/workflows.ts";
import { configMap, dag, outcomeOf, say, scriptsOf, step, steps } from "../builders.ts";
import { Stage } from "../stage.ts";

const P = "{{workflow.parameters.p}}";

/** A step fails the first time if its name has `last` or `13` in it, and always if its script is `flaky`. */
function retried(manifest, before: object, after: object, edit = (_spec) => {}) {
  const settings = [1, 2].map((n) => configMap(`settings-${n}`, { key: `value-${n}` }, "Parameter"));
  const objects = [...settings, ...(manifest.objects ?? [])];
  const given = Object.entries(before).map(([name, value]) => ({ name, ...(value.valueFrom ? value : { value }) }));
  const plugin = ({ operation }) => (operation === "handle" ? { phase: "Succeeded" } : undefined);
  let isFirst = true;
  const behave = (name, { spec }) => {
    const script = spec.containers[0].command[2];
    return {
      exitCode: script === "flaky" || (isFirst && /last|13/.test(name)) ? 1 : 0,
      stdout: script,
      files: { "/p": script },
    };
  };
  const stage = new Stage(
    { spec: { ...manifest.spec, arguments: { parameters: given } } },
    { behave, objects, plugin },
  ).finish();
  const count = stage.starts.length;
  edit((stage.run.spec = structuredClone(stage.run.spec)));
  const { run, losses } = retryRun(stage.run, { parameters: new Map(Object.entries(after)) }, stage.second * 1000);
  for (const pod of Array.from(stage.cache.present())) stage.cache.remove(pod);
  [stage.run, isFirst] = [run, false];
  expect(outcomeOf(stage.finish(true))).toBe("Succeeded");
  return {
    stage,
    again: stage.steps.slice(count),
    scripts: scriptsOf(stage).slice(count),
    told: describeLosses(losses),
  };
}

const beside = (task: object, others = [], spec = {}) => dag([task, step("other"), step("last")], {}, spec, others);
const calling = (template: object, fields = {}) => beside(step("a", { template: "t", ...fields }), [template]);
const configured = (name: string) => ({ valueFrom: { configMapKeyRef: { name, key: "key" } } });
const downward = { env: [{ name: "V", valueFrom: { fieldRef: { fieldPath: "metadata.annotations['v']" } } }] };
const fileOutput = { outputs: { parameters: [{ name: "o", valueFrom: { path: "/p" } }] } };
const limit = { resources: { limits: { memory: `${P}Gi` } } };

test.each([
  ["its argument", beside(say("a", P))],
  ["a label that it reads", beside(say("a", "{{workflow.labels.l}}"), [], { workflowMetadata: { labels: { l: P } } })],
  ["its script", calling(shell("t", `echo ${P}`))],
  ["an expression that also reads the attempt", calling(shell("t", "{{=disruptions + workflow.parameters.p}}"))],
  ["its input's default", calling(shell("t", "{{inputs.parameters.x}}", { inputs: parameters({ x: P }) }))],
  ["its artifact", calling(shell("t", "", { inputs: { artifacts: [{ name: "f", path: "/f", raw: { data: P } }] } }))],
  ["its patch", calling(shell("t", "", { podSpecPatch: `containers: [{name: main, workingDir: "/${P}"}]` }))],
  ["its template's name", beside(step("a", { template: `t${P}` }), [shell("t1", ""), shell("t2", "")])],
  [
    "an expression that reads a path",
    calling(shell("t", "{{=outputs.parameters.o.path + workflow.parameters.p}}", fileOutput)),
  ],
  [
    "an annotation that it reads",
    calling(shell("t", "", { container: downward, metadata: { annotations: { v: P } } })),
  ],
  [
    "the run's annotation that it reads",
    beside(step("a", { template: "t" }), [shell("t", "", { container: downward })], {
      podMetadata: { annotations: { v: P } },
    }),
  ],
  ["its hosts", calling(shell("t", "", { hostAliases: [{ ip: `10.0.0.${P}`, hostnames: ["db"] }] }))],
  ["where its artifacts go", calling(shell("t", "", { archiveLocation: { s3: { key: P } } }))],
  [
    "its script, beside a choice from a ConfigMap",
    calling(shell("t", P, inputs("x")), {
      arguments: { parameters: [{ name: "x", enum: ["value-1"], ...configured("settings-1") }] },
    }),
  ],
  ["the condition that skipped it", beside(step("a", { when: `${P} == 2` }))],
])("a step runs again if the parameter is in %s", (_, manifest) => {
  const { again, told } = retried(manifest, { p: "1" }, { p: "2" });
  expect([again.toSorted(), told]).toEqual([[".a", ".last"], [expect.stringMatching(/^a and the steps that follow/)]]);
});

test.each([
  ["its resources", calling(shell("t", "", { container: limit }))],
  [
    "resources in a patch",
    calling(shell("t", "", { podSpecPatch: JSON.stringify({ containers: [{ name: "main", ...limit }] }) })),
  ],
  ["its timeout and retries", calling(shell("t", "", { timeout: `${P}h`, retryStrategy: { limit: P } }))],
  [
    "an input that only places it",
    calling(shell("t", "", { ...inputs("x"), nodeSelector: { pool: "{{inputs.parameters.x}}" } }), {
      arguments: parameters({ x: P }),
    }),
  ],
  ["an annotation that it does not read", calling(shell("t", "", { metadata: { annotations: { v: P } } }))],
  ["a condition that still holds", beside(step("a", { when: `${P} > 0` }))],
  ["no more than chance is", beside(say("a", "{{=sprig.randAlpha(9)}} {{=now()}}"))],
])("a step stays if the parameter is in %s", (_, manifest) => {
  expect(retried(manifest, { p: "1" }, { p: "2" })).toMatchObject({ again: [".last"], told: [] });
});

test.each([
  ["[1,2,13]", "[1,2,3]", ["3", "[1,2,3]"]],
  ["[1,2,13]", "[7,8,9]", ["7", "8", "9", "[7,8,9]"]],
  ["[1,2]", "[1,2,3]", ["3", "[1,2,3]"]],
  ["[1,2,3]", "[1]", ["[1]"]],
  ["[1,2]", "[]", ["[]"]],
  ["[]", "[4]", ["4", "[4]"]],
])("a loop over %s that becomes %s keeps the items that are the same", (before, after, scripts) => {
  const each = say("each", "{{item}}", { withParam: P });
  const inSteps = steps([[each], [say("join", "{{steps.each.outputs.result}}")], [say("last", "end")]]);
  const join = say("join", "{{tasks.each.outputs.result}}", { depends: "each" });
  for (const manifest of [inSteps, dag([each, join, say("last", "end", { depends: "join" })])]) {
    expect(retried(manifest, { p: before }, { p: after }).scripts).toEqual([...scripts, "end"]);
  }
});

test("a list that is mended in the manifest counts too", () => {
  const manifest = steps([[say("each", "{{item}}", { withItems: [1, 2, 13] })]]);
  const mend = (spec) => (spec.templates[0].steps[0][0].withItems = [1, 5, 3]);
  expect(retried(manifest, {}, {}, mend).scripts).toEqual(["5", "3"]);
});

test("inside a template that succeeded, only what is affected runs again, and its outputs and target follow", () => {
  const inner = {
    name: "t",
    dag: { tasks: [step("x1"), step("x2")], target: `x1 x${P}` },
    outputs: parameters({ o: P }),
  };
  const groups = [[step("a", { template: "t" })], [say("b", "{{steps.a.outputs.parameters.o}}")], [step("last")]];
  const { again, scripts } = retried(steps(groups, {}, {}, [inner]), { p: "1" }, { p: "2" });
  expect([again, scripts[1]]).toEqual([["[0].a.x2", "[1].b", "[2].last"], "2"]);
});

test.each([
  [{ other: "2" }, [".last"]],
  [{ p: "b" }, [".a", ".last"]],
])("a random parameter keeps its value unless it reads one of %j", (after, steps) => {
  const id = "{{workflow.parameters.id}}";
  const before = { id: `${P}{{=sprig.randAlpha(12)}}`, p: "a", other: "1" };
  const { stage, again } = retried(dag([say("a", id), say("last", id, { depends: "a" })]), before, after);
  const last = (name) => scriptsOf(stage)[stage.steps.lastIndexOf(name)];
  expect([again, last(".last")]).toEqual([steps, last(".a")]);
});

test.each([
  ["{{=sprig.randAlpha(12)}}", {}, ["[0].t[1].last"]],
  ["{{=string(now().Unix())}}", { p: "2" }, ["[0].t[1].last"]],
  [`${P}{{=sprig.randAlpha(12)}}`, { p: "2" }, ["[0].t[0].a", "[0].t[1].last"]],
])("the steps of a template that goes on agree on its input %s", (text, after, expected) => {
  const read = "{{inputs.parameters.text}}";
  const inner = { name: "t", ...inputs("text"), steps: [[say("a", read)], [say("last", read)]] };
  const { stage, again } = retried(steps([[say("t", text, { template: "t" })]], {}, {}, [inner]), { p: "1" }, after);
  const last = (name) => scriptsOf(stage)[stage.steps.lastIndexOf(name)];
  expect([again, last("[0].t[1].last")]).toEqual([expected, last("[0].t[0].a")]);
});

test.each([
  [{ p: "2" }, ["value-2", "end"]],
  [{ other: "2" }, ["end"]],
])("a parameter is read anew if %j names another ConfigMap", (after, scripts) => {
  const before = { p: "1", other: "1", map: `settings-${P}`, c: configured("{{workflow.parameters.map}}") };
  const manifest = steps([[say("a", "{{workflow.parameters.c}}")], [say("last", "end")]]);
  expect(retried(manifest, before, after).scripts).toEqual(scripts);
});

test("so is one that the run's template takes from a ConfigMap", () => {
  const { spec } = steps([[say("a", "{{workflow.parameters.c}}")], [say("last", "end")]]);
  const args = {
    parameters: [
      { name: "p", value: "1" },
      { name: "c", ...configured(`settings-${P}`) },
    ],
  };
  const objects = [{ kind: "WorkflowTemplate", metadata: { name: "base" }, spec: { ...spec, arguments: args } }];
  const manifest = { spec: { workflowTemplateRef: { name: "base" } }, objects };
  expect(retried(manifest, {}, { p: "2" }).scripts).toEqual(["value-2", "end"]);
  expect(retried(manifest, {}, { other: "2" }).scripts).toEqual(["end"]);
});

test("a parameter follows one that the retry adds", () => {
  const manifest = steps([[say("a", "{{workflow.parameters.q}}")], [say("last", "end")]]);
  const before = { q: "{{=workflow.parameters.p ?? 'unset'}}" };
  expect(retried(manifest, before, { p: "2" }).scripts).toEqual(["2", "end"]);
});

test("a plugin is called again if it would be shown other inputs", () => {
  const manifest = calling({ name: "t", ...inputs("x"), plugin: { mine: {} } }, { arguments: parameters({ x: P }) });
  const { pluginCalls } = retried(manifest, { p: "1" }, { p: "2" }).stage;
  expect(pluginCalls.at(-1)?.task.inputs).toEqual({ x: "2" });
});

test.each([
  [
    "a hook's argument",
    beside(step("a", { hooks: { exit: say("x", P, { name: undefined }) } })),
    [".a.onExit", ".last"],
  ],
  ["the exit handler alone", beside(step("a"), [shell("bye", P)], { onExit: "bye" }), [".last", ".onExit"]],
  [
    "one of the maps of a nested loop",
    calling({ name: "t", dag: { tasks: [say("each", "{{item.v}}", { withItems: [{ v: "0" }, { v: P }] })] } }),
    [".a.each(1:v:2)", ".last"],
  ],
])("only its reader runs again if the parameter is in %s", (_, manifest, again) => {
  expect(retried(manifest, { p: "1" }, { p: "2" }).again.toSorted()).toEqual(again);
});

test("a step is compared as the attempt that succeeded", () => {
  const template = shell("t", "{{=retries == '0' ? 'flaky' : workflow.parameters.p}}", { retryStrategy: { limit: 1 } });
  expect(retried(calling(template), { p: "1" }, { p: "2" }).scripts).toContain("2");
});

test("the global outputs of a step are taken back with it", () => {
  const outputs = (globalName) => ({ parameters: [{ name: "o", globalName, valueFrom: { path: "/p" } }] });
  const make = shell("make", "{{inputs.parameters.text}}", { ...inputs("text"), outputs: outputs("model") });
  const tune = { template: "make", when: P };
  const groups = [
    [say("train", "base", { template: "make" })],
    [say("last", "broken", tune), step("extra", { template: "extra", when: P })],
    [say("publish", "{{workflow.outputs.parameters.model}}")],
  ];
  const manifest = steps(groups, {}, {}, [make, shell("extra", "x", { outputs: outputs("extra") })]);
  const { stage, scripts } = retried(manifest, { p: "true" }, { p: "false" });
  expect([scripts, stage.run.status.outputs]).toEqual([["base"], parameters({ model: "base" })]);
});

describe("a global output that a later step has overwritten", () => {
  const G = "{{workflow.outputs.parameters.g}}";
  const read = "{{inputs.parameters.text}}";
  const outputs = { parameters: [{ name: "o", globalName: "g", valueFrom: { path: "/p" } }] };
  const make = shell("make", read, { ...inputs("text"), outputs });
  const setting = (value: string) => [say(`set-${value}`, value, { template: "make" })];

  test("counts as it was when a step read it", () => {
    const reader = say("a", "{{=workflow.outputs.parameters.g == workflow.parameters.p}}");
    const manifest = steps([setting("1"), [reader], setting("3"), [say("last", "end")]], {}, {}, [make]);
    expect(retried(manifest, { p: "1" }, { p: "2" }).scripts).toEqual(["false", "3", "end"]);
  });

  test("stays the input of a template that goes on", () => {
    const inner = { name: "t", ...inputs("text"), steps: [setting("later"), [say("last", read)]] };
    const manifest = steps([setting("first"), [say("t", G, { template: "t" })]], {}, {}, [make, inner]);
    expect(retried(manifest, {}, {}).scripts).toEqual(["first"]);
  });
});

test.each([
  ["beside one that succeeded", (groups) => groups[0].push(step("new")), ["[0].new", "[1].last"]],
  ["before one that succeeded", (groups) => groups.unshift([step("new")]), ["[0].new", "[1].a", "[2].last"]],
])("a step that is added %s runs", (_, add, again) => {
  const manifest = steps([[step("a")], [step("last")]]);
  expect(retried(manifest, {}, {}, (spec) => add(spec.templates[0].steps)).again).toEqual(again);
});

test("a task that is added to a template that succeeded runs", () => {
  const manifest = steps([[step("a", { template: "t" })], [step("last")]], {}, {}, [
    { name: "t", dag: { tasks: [step("x")] } },
  ]);
  const add = (spec) => spec.templates.find(({ name }) => name === "t").dag.tasks.push(step("new"));
  expect(retried(manifest, {}, {}, add).again).toEqual(["[0].a.new", "[1].last"]);
});

test("nothing is kept from another workflowTemplateRef", () => {
  const { spec } = steps([[say("a", P)], [say("last", P)]]);
  const objects = ["one", "two"].map((name) => ({
    kind: "WorkflowTemplate",
    metadata: { name },
    spec: { ...spec, arguments: parameters({ p: `${name} in {{workflow.name}}` }) },
  }));
  const manifest = { spec: { workflowTemplateRef: { name: "one" } }, objects };
  const { scripts } = retried(manifest, {}, {}, (live) => (live.workflowTemplateRef.name = "two"));
  expect(scripts).toEqual(["two in wf", "two in wf"]);
});

test("a spec that cannot be read is refused, since the results so far belong to the old one", () => {
  expect(() => retried(beside(step("a")), {}, {}, (spec) => (spec.templates = "gone"))).toThrow("spec.templates");
});
