import { describe, expect, test } from "vitest";
import { stringify } from "yaml";
import { borrowedParts } from "../../src/backends/local/runtimes/compatibility/references.ts";
import { Part } from "../../src/backends/local/runtimes/compatibility/part.ts";
import { annotateAdditions } from "../../src/model/manifest/annotate-additions.ts";
import { checkDocument, checkWorkflow } from "../../src/model/manifest/check.ts";
import { lintFiles } from "../../src/model/manifest/lint/files.ts";
import { readStoredTemplate, referencesOf } from "../../src/model/manifest/reuse.ts";
import { changedFields, frozenForm } from "../../src/model/run/spec.ts";
import { call, container, expectOnly, leaf, problemsOf, steps, summarise, workflowOf } from "./builders.ts";

const KEY = "wakeless.dev/teardown";
const annotated = (annotations) => ({ metadata: { annotations } });
const FORMS = {
  field: (teardown) => ({ teardown }),
  annotation: (teardown) => annotated({ [KEY]: stringify(teardown) }),
};

const maker = {
  container,
  inputs: { parameters: [{ name: "db", default: "a" }], artifacts: [{ name: "in", path: "/in", optional: true }] },
  outputs: {
    parameters: [
      { name: "id", valueFrom: { path: "/id" } },
      { name: "safe", valueFrom: { path: "/safe", default: "" } },
    ],
    artifacts: [{ name: "state", path: "/state" }],
  },
};
const reader = (name, optional) => ({ name, container, inputs: { artifacts: [{ name: "a", path: "/a", optional }] } });
const templates = [
  { name: "needy", container, inputs: { parameters: [{ name: "p" }] } },
  { name: "cached", container, memoize: { key: "k", cache: { configMap: { name: "c" } } } },
  { name: "approve", suspend: {} },
  { name: "server", container, daemon: true },
  { name: "pause", suspend: { duration: "1s" } },
  { name: "asks", ...steps([call("a", { onExit: "approve" })]) },
  { name: "back", ...steps([{ name: "a", inline: steps([call("b", { template: "main" })]) }]) },
  { name: "again", ...steps([call("a", { template: "again", when: "false" }), call("b", { template: "nested" })]) },
  { name: "nested", container, teardown: { template: "leaf" } },
  reader("strict", false),
  reader("lenient", true),
];
const given = (argument) => ({ template: "leaf", arguments: { parameters: [{ name: "p", ...argument }] } });
const handing = (template, artifact) => ({ template, arguments: { artifacts: [{ name: "a", ...artifact }] } });
const resource = (action) => ({ resource: { action, manifest: "kind: ConfigMap" } });

describe.each(Object.entries(FORMS))("as a %s", (_name, form) => {
  const owing = (teardown, main: object = maker) => workflowOf({ ...main, ...form(teardown) }, { templates });

  test.each([
    { template: "leaf", strategy: "OnWorkflowFailure" },
    { template: "pause" },
    { template: "again" },
    given({ value: "{{inputs.parameters.db}} {{workflow.uid}} {{pod.name}} {{retries}}" }),
    given({ value: "{{outputs.parameters.safe}}" }),
    given({ value: "{{outputs.parameters.id}} {{outputs.result}} {{outputs.exitCode}}", default: "" }),
    given({ value: `{{=upper(outputs.parameters['id'] ?? outputs.result ?? "none")}}` }),
    given({ valueFrom: { parameter: "{{outputs.parameters.id}}", default: "" } }),
    given({ valueFrom: { expression: "trim(outputs.result)", default: "" } }),
    given({ valueFrom: { expression: "outputs.result ?? inputs.parameters.db" } }),
    handing("strict", { from: "{{inputs.artifacts.in}}" }),
    handing("lenient", { from: "{{outputs.artifacts.state}}" }),
  ])("accepts %j", (teardown) => {
    expect(problemsOf(owing(teardown))).toEqual([]);
    expect(checkWorkflow(owing(teardown)).workflow?.spec.templates?.[0]?.teardown).toEqual(teardown);
  });

  test.each([
    ["must be the word Delete, or a map such as { template: NAME }", "leaf"],
    ["must be the word Delete, or a map", [{ template: "leaf" }]],
    ['unknown field "templte"; did you mean "template"?', { templte: "leaf" }],
    ['did you mean "OnWorkflowSuccess"?', { template: "leaf", strategy: "OnWorkflowSucces" }],
    ['parameters: must be a list, but is a map; is a "- " missing?', { arguments: { parameters: { name: "p" } } }],
    ["template name is required", {}],
    [`template name 'laef' undefined; did you mean "leaf"?`, { template: "laef" }],
    ["cannot hold a tag", { template: "{{inputs.parameters.db}}" }],
    ["inputs.parameters.p was not supplied", { template: "needy" }],
    ["p.value is required", given({ default: "x" })],
    ["failed to resolve {{inputs.parameters.other}}", given({ value: "{{inputs.parameters.other}}" })],
    ["the template has no inputs.parameters.other", given({ value: "{{=inputs.parameters.other}}" })],
    ["did you mean outputs.parameters.safe?", given({ value: "{{outputs.parameters.saef}}", default: "" })],
    ["the template has no outputs.parameters.x", given({ value: "{{=outputs.parameters.x ?? ''}}" })],
    ["may die before it has outputs.parameters.id", given({ value: "{{outputs.parameters.id}}" })],
    ["may die before it has outputs.result", given({ valueFrom: { parameter: "{{outputs.result}}" } })],
    ["may die before it has outputs.result", given({ value: "{{=trim(outputs.result) ?? ''}}" })],
    ["may die before it has outputs.exitCode", given({ valueFrom: { expression: "nil ?? outputs.exitCode" } })],
    ["a default cannot use the step's outputs", given({ value: "x", default: "{{outputs.result}}" })],
    ["has both valueFrom and value", given({ value: "x", valueFrom: { expression: "1" } })],
    ["must be a tag", given({ valueFrom: { parameter: "outputs.result", default: "" } })],
    ["make the input artifact 'a' of 'strict' optional", handing("strict", { from: "{{outputs.artifacts.state}}" })],
    ["of 'strict' optional", handing("strict", { fromExpression: "outputs.artifacts.state" })],
    ["the template has no outputs.artifacts.x", handing("lenient", { from: "{{outputs.artifacts.x}}" })],
    ["does not support HDFS", handing("lenient", { hdfs: { path: "/k" } })],
    ["teardown cycle detected: 'main' leads back to 'main'", { template: "main" }],
    ["teardown cycle detected: 'back' leads back to 'main'", { template: "back" }],
    ["cannot use memoize, as 'cached' does", { template: "cached" }],
    ["cannot wait for a person, as 'approve' does", { template: "asks" }],
    ["must end by itself, but 'server' is a daemon", { template: "server" }],
    ["Delete is only valid for resource templates, not for container", "Delete"],
  ])("refuses with: %s", (message, teardown) => {
    expectOnly("error", owing(teardown), message);
    expect(checkWorkflow(owing(teardown)).problems[0]?.path).toContain(_name === "field" ? "teardown" : KEY);
  });

  test("takes Delete only where the step makes something", () => {
    for (const action of ["create", "apply"]) expect(problemsOf(owing("Delete", resource(action)))).toEqual([]);
    expectOnly("error", owing("Delete", resource("patch")), "the action must be create or apply");
  });

  test("is refused beside memoize, and as a default", () => {
    expectOnly("error", owing({ template: "leaf" }, { ...templates[1], name: "main" }), "together with memoize");
    const templateDefaults = form({ template: "leaf" });
    expectOnly("error", workflowOf({ container }, { templateDefaults }), "cannot be a default");
  });

  const ref = (name, template) => ({ templateRef: { name, template } });
  const library = (name, ...own) => ({
    apiVersion: "argoproj.io/v1alpha1",
    kind: "WorkflowTemplate",
    metadata: { name },
    spec: { templates: own },
  });
  const libraries = [
    library("one", leaf, ...templates.slice(0, 3), reader("strict", false), {
      name: "make",
      container,
      ...form(ref("two", "drop")),
    }),
    library("two", { name: "drop", ...steps([{ name: "a", ...ref("one", "make") }]) }),
  ];

  test.each([
    [ref("one", "laef"), 'has no such template; did you mean "leaf"?'],
    [ref("one", "needy"), "inputs.parameters.p was not supplied"],
    [ref("one", "approve"), "cannot wait for a person"],
    [{ ...handing(undefined, { from: "{{outputs.artifacts.state}}" }), ...ref("one", "strict") }, "optional"],
    [ref("one", "make"), `in WorkflowTemplate "one", 'make': teardown cycle detected`],
  ])("follows %j into other objects", (teardown, message) => {
    const files = [owing(teardown), ...libraries].map((object, index) => ({
      name: String(index),
      isFound: true,
      bytes: Buffer.from(stringify(object)),
    }));
    expect(lintFiles(files)[0]?.diagnostics).toMatchObject([
      { severity: "error", message: expect.stringContaining(message) },
    ]);
  });

  test("brings its templateRef along", () => {
    const object = owing(ref("one", "leaf"));
    expect(referencesOf(checkWorkflow(object).workflow!.spec)).toEqual([{ kind: "WorkflowTemplate", name: "one" }]);
    expect(borrowedParts(new Part(object.spec, []), libraries).map(({ part }) => part.value)).toEqual([leaf]);
  });
});

test("survives a client that drops the field", () => {
  const teardown = given({ value: `{{=outputs.result ?? "none"}}` });
  const { spec } = workflowOf({ ...maker, teardown });
  const dropped = JSON.parse(
    JSON.stringify(annotateAdditions(spec).spec, (key, value) => (key === "teardown" ? undefined : value)),
  );
  const { workflow, problems } = checkWorkflow({ ...workflowOf({}), spec: dropped });
  expect(problems).toEqual([]);
  expect(workflow?.spec.templates?.[0]?.teardown).toEqual(teardown);
  expect(changedFields(frozenForm(spec), frozenForm(dropped))).toEqual([]);
});

describe("an annotation that would be passed over", () => {
  test.each([
    "wakeless.dev/teardwon",
    "wakeless.dev/tearDown",
    "wakeless.dev/tear-down",
    "wakeles.dev/teardown",
    "wakeless.io/teardown",
    "Wakeless.dev/teardown",
    "wakeless/teardown",
    "wakeless.dev.teardown",
  ])("%s is taken for a misspelling", (key) => {
    const annotations = { [key]: "Delete" };
    for (const place of [annotated(annotations), { annotations }]) {
      expectOnly("error", workflowOf({ container, ...place }), `unknown annotation; did you mean "${KEY}"?`);
    }
  });

  test("is refused when unknown or empty, but another's annotation is left alone", () => {
    expectOnly("error", workflowOf({ container, ...annotated({ "wakeless.dev/cleanup": "x" }) }), "a template takes");
    expectOnly("error", workflowOf({ container, ...annotated({ [KEY]: "" }) }), "must be the word Delete");
    const others = { teardown: "manual", "example.com/teardown": "x", "wireless.dev/band": "5" };
    expect(problemsOf(workflowOf({ container, ...annotated(others) }))).toEqual([]);
  });

  const stray = { [KEY]: "Delete" };
  test.each([
    workflowOf({ container, annotations: stray }),
    workflowOf({ container, metadata: { labels: stray } }),
    workflowOf({ container }, {}, { annotations: stray }),
    workflowOf({ container }, { podMetadata: { annotations: stray } }),
    workflowOf({ container }, { workflowMetadata: { annotations: stray } }),
    {
      ...workflowOf({}, {}, { annotations: stray }),
      kind: "CronWorkflow",
      spec: { schedules: ["* * * * *"], workflowSpec: workflowOf({ container }).spec },
    },
  ])("is refused in the wrong place: %#", (object) => {
    expect(summarise(checkDocument(object))).toEqual([expect.stringMatching(/^error .*would tear nothing down here/)]);
  });

  test("does not end a run that began with it", () => {
    const template = { container, ...annotated({ "wakeless.dev/note": "x" }) };
    expect(checkWorkflow(workflowOf(template), "continue").workflow).toBeDefined();
    expect(readStoredTemplate(template)).toBeDefined();
  });
});
