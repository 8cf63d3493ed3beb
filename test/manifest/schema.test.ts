import { expect, test } from "vitest";
import { checkDocument, checkWorkflow } from "../../src/model/manifest/check.ts";
import { call, container, problemsOf, steps, summarise, workflowOf } from "./builders.ts";

test.each([
  [{ container, retry_strategy: {} }, 'unknown field "retry_strategy"; did you mean "retryStrategy"?'],
  [{ Container: container }, 'did you mean "container"?'],
  [{ container: { ...container, env: [{ nmae: "A" }] } }, 'main.container.env[0].nmae: unknown field "nmae"; did you'],
  [{ container, command: ["x"] }, 'it belongs inside a field such as "container"'],
  [{ container: { ...container, retryStrategy: {} } }, "it belongs one level further out"],
  [{ container, constructor: 1 }, 'unknown field "constructor"'],
  [{ container, nodeSelector: { ["__proto__"]: 1 } }, "nodeSelector.__proto__: must be a string"],
  [
    { container: { ...container, args: [5] } },
    "main.container.args[0]: must be a string, but is the number 5; put it in",
  ],
  [{ container: { ...container, args: [null] } }, "must be a string, but is empty"],
  [{ container: { ...container, volumeMounts: [{ name: "a" }] } }, "volumeMounts[0].mountPath: is required"],
  [{ steps: [call("a")] }, 'main.steps[0]: must be a list, but is a map; is a "- " missing?'],
  [{ ...steps([call("a")]), parallelism: "{{x}}" }, "this field cannot hold a tag"],
  [{ container, retryStrategy: { retryPolicy: "always" } }, 'but is "always"; did you mean "Always"?'],
  [{ container, inputs: { parameters: [{ name: "id", value: 2 ** 60 }] } }, "does not keep every digit"],
  [steps([call("a", { withItems: [{ id: -(2 ** 60) }] })]), "withItems[0]: a number this large"],
  [{ container, disruptionLimit: -1 }, "must be at least 0"],
])("%j is one error", (template, expected) => {
  expect(problemsOf(workflowOf(template))).toEqual([expect.stringContaining(expected)]);
  expect(checkWorkflow(workflowOf(template)).workflow).toBeUndefined();
});

test("null and the blanks that Go clients write are unset, and the input is left alone", () => {
  const object = {
    ...workflowOf(
      { container: { ...container, name: "", resources: {} }, steps: null, inputs: { artifacts: [] }, daemon: false },
      { onExit: "", shutdown: "", podGC: null, suspend: false, podMetadata: { labels: { a: null } } },
      { uid: "u", resourceVersion: "1", creationTimestamp: null, managedFields: [{ fieldsV1: {} }] },
    ),
    status: { phase: 7 },
  };
  const before = structuredClone(object);
  const { workflow, problems } = checkWorkflow(object);
  expect(problems).toEqual([]);
  expect(Object.keys(workflow.spec).sort()).toEqual(["entrypoint", "podMetadata", "suspend", "templates"]);
  expect(workflow.spec.podMetadata.labels).toEqual({ a: "" });
  expect(object).toEqual(before);
});

test("parameter values become strings, and items stay as they are", () => {
  const parameters = [1.0, true, 1e21, -1.5e-7, [1]].map((value, index) => ({ name: `p${index}`, value }));
  const withItems = [1, { a: null }];
  const { workflow, problems } = checkWorkflow(
    workflowOf(steps([call("a", { withItems })]), { arguments: { parameters } }),
  );
  const values = workflow.spec.arguments.parameters.map(({ value }) => value);
  expect(values).toEqual(["1", "true", "1000000000000000000000", "-0.00000015", "[1]"]);
  expect(summarise(problems)).toEqual([
    expect.stringMatching(/^warning .*\[4\].value: a map or a list is passed on as JSON/),
  ]);
  expect(workflow.spec.templates[0].steps[0][0].withItems).toEqual(withItems);
});

test("endless nesting is an error, not a crash", () => {
  let template = { container };
  for (let depth = 0; depth < 20_000; depth++) template = steps([{ name: "a", inline: template }]);
  expect(problemsOf(workflowOf(template))).toEqual(["error maps and lists are nested more than 100 levels deep"]);
});

const { spec } = workflowOf({ container });
const argo = (kind, ownSpec, name = "x") => ({
  apiVersion: "argoproj.io/v1alpha1",
  kind,
  metadata: { name },
  spec: ownSpec,
});
const core = (kind, fields) => ({ apiVersion: "v1", kind, metadata: { name: "x" }, ...fields });
const cron = (fields, name?) => argo("CronWorkflow", { workflowSpec: spec, ...fields }, name);
const library = { templates: [{ name: "a", container: { image: "{{workflow.parameters.any}}" } }] };

test.each([
  [core("ConfigMap", { data: { a: "b" } }), []],
  [core("PersistentVolumeClaim", { spec: { accessModes: ["ReadWriteOnce"] } }), []],
  [core("Secret", { data: { a: "aGk=\n", b: "plain text" } }), ["error data.b: must be base64"]],
  [core("Pod", {}), ['refused kind: Wakeless does not read the kind "Pod"']],
  [argo("workflow", spec), ['error kind: unknown kind "workflow"; did you mean "Workflow"?']],
  [{ spec }, ["error kind is required"]],
  ["text", ["error a manifest must be a map"]],
  [argo("Workflow", { ...spec, arguments: { parameters: [{ name: "a" }] } }, ""), ["warning metadata", "warning spec"]],
  [argo("WorkflowTemplate", library), []],
  [argo("ClusterWorkflowTemplate", { ...library, entrypoint: "b" }), ["template name 'b' undefined"]],
  [cron({ schedules: ["*/5 0-6,23 ? JAN-mar sun", "@daily", "@every 1h", "CRON_TZ=UTC 5/15 * * * *"] }), []],
  [cron({ schedule: "0 24 * * *" }), ["the hour takes values from 0 to 23"]],
  [cron({ schedules: ["* * * * * *"] }, "x".repeat(53)), ["no more than 52", "expected 5 fields, found 6"]],
  [cron({ schedule: "@daily", schedules: ["@daily"] }), ["cannot be used together with schedules"]],
  [cron({ schedule: "@daily", timezone: "Asia/Kolkata" }), []],
  [
    cron({ schedule: "TZ=Mars 0 0 * * *", timezone: "Europe/Pariss" }),
    ['unknown time zone "Mars"', "spec.timezone: unknown"],
  ],
  [cron({ schedule: "@daily", stopStrategy: { expression: "nope(1)" } }), ["error spec.stopStrategy.expression"]],
  [
    cron({ schedule: "@daily", workflowMetadata: { name: "a" } }),
    ["warning spec.workflowMetadata.name: has no effect"],
  ],
  [argo("WorkflowEventBinding", { event: { selector: "payload.ref == 'main'" } }), []],
  [
    argo("WorkflowEventBinding", {
      event: { selector: "payload.ref ==" },
      submit: { workflowTemplateRef: { name: "a" }, arguments: { parameters: [{ name: "b" }] } },
    }),
    ["valueFrom.event is required", "spec.event.selector"],
  ],
  [cron({ workflowSpec: {} }), ["at least one schedule", "spec.workflowSpec.entrypoint is required"]],
])("checkDocument %#", (object, expected) => {
  expect(summarise(checkDocument(object))).toEqual(expected.map((text) => expect.stringContaining(text)));
});
