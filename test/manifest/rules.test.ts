import { describe, expect, test } from "vitest";
import { checkWorkflow } from "../../src/model/manifest/check.ts";
import { call, container, dag, expectOnly, leaf, passing, problemsOf, steps, workflowOf } from "./builders.ts";

const pod = (fields = {}, spec = {}) => workflowOf({ container, ...fields }, spec);
const echo = (text, fields = {}, spec = {}) => pod({ container: { ...container, args: [text] }, ...fields }, spec);
const inSteps = (...groups) => workflowOf(steps(...groups));
const inDag = (...tasks) => workflowOf(dag(...tasks));
const globals = (...parameters) => ({ arguments: { parameters } });
const output = (fields) => ({ outputs: { parameters: [{ name: "o", ...fields }] } });
const needy = { templates: [{ name: "needy", inputs: { parameters: [{ name: "p" }] }, container }] };
const failureRule = (rule) => pod({ podFailurePolicy: { rules: [{ action: "FailIndex", ...rule }] } });
const exitCodes = (values, fields = {}) => failureRule({ onExitCodes: { operator: "In", values, ...fields } });
const mounting = (...volumeMounts) => ({ container: { ...container, volumeMounts } });

test.each([
  ["error spec.entrypoint is required", pod({}, { entrypoint: null })],
  [`template name 'mian' undefined; did you mean "main"?`, pod({}, { entrypoint: "mian" })],
  ["template name 'gone' undefined", pod({}, { onExit: "gone" })],
  ["metadata: name or generateName is required", workflowOf({ container }, {}, { name: null })],
  ["metadata.name: '../x' is invalid", workflowOf({ container }, {}, { name: "../x" })],
  ["metadata.generateName: 'A-' is invalid", workflowOf({ container }, {}, { name: null, generateName: "A-" })],
  ["must be no more than 63 characters", workflowOf({ container }, {}, { name: "x".repeat(64) })],
  ["spec.templates[2].name: 'leaf' is not unique", workflowOf(steps([call("a")]), { templates: [leaf] })],
  ["'a_b' is invalid", inSteps([call("a_b")])],
  ["main.steps[1][0].name: 'a' is not unique", inSteps([call("a")], [call("a")])],
  ["template type unspecified", workflowOf({})],
  ["multiple template types specified: container, script", pod({ script: container })],
  ["main.container.image: may not be empty", workflowOf({ container: {} })],
  ["only one of template, inline", inSteps([call("a", { inline: { container } })])],
  ["main.steps[0][0].inline.container.image", inSteps([{ name: "a", inline: { container: {} } }])],
  ["inputs.parameters.p was not supplied", workflowOf(steps([call("a", { template: "needy" })]), needy)],
  ["spec.onExit: inputs.parameters.p was not supplied", pod({}, { ...needy, onExit: "needy" })],
  ["a.value is required", pod({}, globals({ name: "a" }))],
  ["a.value should be present in a.enum list", pod({}, globals({ name: "a", value: 3, enum: [1, 2] }))],
  ["to pass a tag, use value", pod({}, globals({ name: "a", valueFrom: { parameter: "x" } }))],
  ["path must be specified for container templates", pod(output({ valueFrom: { parameter: "x" } }))],
  ["has both valueFrom and value", pod(output({ value: "x", valueFrom: { path: "/x" } }))],
  ["does not have valueFrom or value", pod(output({}))],
  ["only one of withItems, withParam", inSteps([call("a", { withItems: [1], withParam: "[]" })])],
  ["only one of count or end", inSteps([call("a", { withSequence: { count: 1, end: 2 } })])],
  ["must be an integer or a tag", inSteps([call("a", { withSequence: { count: "many" } })])],
  ["dependency cycle detected: a->c->b->a", inDag(...["ac", "ba", "cb"].map(([a, depends]) => call(a, { depends })))],
  [
    `dependency 'biuld' not defined; did you mean "build"?`,
    inDag(call("build"), call("b", { dependencies: ["biuld"] })),
  ],
  ["task result 'Done' for task 'a' is invalid", inDag(call("a"), call("b", { depends: "a.Done" }))],
  ["does not contain any items", inDag(call("a"), call("b", { depends: "a.AnySucceeded" }))],
  ["cannot use both", inDag(call("a"), call("b", { depends: "a" }), call("c", { dependencies: ["a"] }))],
  ["cannot use 'continueOn'", inDag(call("a", { continueOn: {} }), call("b", { depends: "a" }))],
  ["cannot begin with a digit", inDag(call("a"), call("2b", { depends: "a" }))],
  ["target 'z' not defined", workflowOf({ dag: { tasks: [call("a")], target: "a z" } })],
  ["missing dependency 'a' for parameter 'p'", inDag(call("a"), call("b", passing("{{tasks.a.status}}")))],
  [
    "did you mean {{workflow.parameters.size}}?",
    echo("{{workflow.parameters.sise}}", {}, globals({ name: "size", value: 1 })),
  ],
  ["did you mean {{workflow.parameters.n}}?", echo("{{inputs.parameters.n}}", {}, globals({ name: "n", value: 1 }))],
  ["did you mean {{steps.a.outputs.result}}?", inSteps([call("a")], [call("b", passing("{{steps.a.result}}"))])],
  ["did you mean {{steps.build.id}}?", inSteps([call("build")], [call("b", passing("{{ steps.biuld.id }}"))])],
  ["runs in the same group", inSteps([call("a"), call("b", passing("{{steps.a.outputs.result}}"))])],
  ["runs in a later group", inSteps([call("a", { when: "{{steps.b.status}} == x" })], [call("b")])],
  ["failed to resolve {{item.b}}", inSteps([call("a", { withItems: [{ a: 1 }], ...passing("{{item.b}}") })])],
  ["does not run as a pod", inSteps([call("a", passing("{{pod.name}}"))])],
  ["sprig.genPrivateKey", echo("{{=sprig.genPrivateKey('rsa')}}")],
  ["main.retryStrategy.expression: unknown function", pod({ retryStrategy: { expression: "nope(1)" } })],
  ['invalid duration "30"', pod({ timeout: "30" })],
  ['invalid duration "1d"', pod({ retryStrategy: { backoff: { duration: "1d" } } })],
  ['spec.startGracePeriod: invalid duration "never"', pod({}, { startGracePeriod: "never" })],
  ["main.timeout: is only valid for leaf templates", workflowOf({ ...steps([call("a")]), timeout: "1s" })],
  ["main.minSuccesses: is only valid for steps and dag", pod({ minSuccesses: 1 })],
  ["main.disruptionLimit: is only valid for pod", workflowOf({ ...dag(call("a")), disruptionLimit: 1 })],
  ["only one of minSuccesses and minSuccessRatio", pod({}, { minSuccesses: 1, minSuccessRatio: 0.5 })],
  ["specifying one of OnExitCodes and OnPodConditions is required", failureRule({ onPodConditions: [] })],
  ["'not valid' is invalid", failureRule({ onPodConditions: [{ type: "not valid" }] })],
  ["must not be 0 for the In operator", exitCodes([0])],
  ["must be ordered", exitCodes([2, 1])],
  ["Duplicate value: 1", exitCodes([1, 1])],
  ["at least one value is required", exitCodes([])],
  ["must have at most 255 items", exitCodes(Array.from({ length: 256 }, (_, index) => index + 1))],
  ["must be one of the container or initContainer names", exitCodes([1], { containerName: "other" })],
  ['"1GB" is not a quantity', pod({ podResources: { limits: { memory: "1GB" } } })],
  [
    "the operator In needs values",
    pod(
      {},
      { podGC: { strategy: "OnPodSuccess", labelSelector: { matchExpressions: [{ key: "a", operator: "In" }] } } },
    ),
  ],
  ["volumeClaimTemplates[0].metadata.name: is required", pod({}, { volumeClaimTemplates: [{ spec: {} }] })],
])("error: %s", (text, object) => expectOnly("error", object, text));

test.each([
  [
    `volume 'dta' not found in workflow spec; did you mean "data"?`,
    pod(mounting({ name: "dta", mountPath: "/d" }), { volumes: [{ name: "data" }] }),
  ],
  ["missing dependency 'a' for {{tasks.a.status}}", inDag(call("a"), call("b", { when: "{{tasks.a.status}} == x" }))],
  ["the expression does not parse", echo("{{=1 +}}")],
  ["did you mean {{inputs.parameters}}?", echo("{{input.parameters}}")],
  ["{{item}} stays as text", echo("{{item}}")],
  ['the template has no input "q"', inSteps([call("a", globals({ name: "q", value: 1 }))])],
  ["the step runs once", inSteps([call("a", { withItems: [] })])],
  ["inputs.parameters.p was not supplied", workflowOf(steps([call("a", { onExit: "needy" })]), needy)],
  ["main.failFast: has no effect", pod({ failFast: true })],
  ["main.serviceAccountName: has no effect", workflowOf({ ...dag(call("a")), serviceAccountName: "x" })],
  ["nothing in this template loops", workflowOf({ ...dag(call("a")), minSuccesses: 1 })],
  [
    "finalizers: has no effect",
    pod({}, { volumeClaimTemplates: [{ metadata: { name: "c", finalizers: ["a/b"] }, spec: {} }] }),
  ],
  ["hooks.exit.expression: has no effect", pod({}, { hooks: { exit: { template: "leaf", expression: "true" } } })],
  ['did you mean "hostPID"?', pod({ podSpecPatch: "hostPid: true" })],
  [`Argo's "wait" container has no effect`, pod({}, { podSpecPatch: "containers: [{name: wait}]" })],
  ["spec.volumes[0].name: failed to resolve", pod({}, { volumes: [{ name: "{{workflow.nmae}}" }] })],
])("warning: %s", (text, object) => expectOnly("warning", object, text));

test.each([
  ["other tools' braces", echo("{{ .Values.x }} {{ user.name }} {{unclosed")],
  ["a nested tag", echo("{{workflow.parameters.{{workflow.name}}}}")],
  ["tags in numbers and durations", pod({ timeout: "{{retries}}s", retryStrategy: { limit: "{{=1 + 1}}" } })],
  [
    "a claim's mount",
    pod(mounting({ name: "w", mountPath: "/w" }), { volumeClaimTemplates: [{ metadata: { name: "w" } }] }),
  ],
  ["a global output", echo("{{workflow.outputs.parameters.g}}", output({ value: "x", globalName: "g" }))],
  [
    "a loop's outputs",
    inSteps(
      [call("a", { withParam: "[]", ...passing("{{item.any}}") })],
      [call("b", passing("{{steps.a.outputs.parameters}}"))],
    ),
  ],
  [
    "a hook that reads its own step",
    inSteps([call("a", { hooks: { exit: { template: "leaf", ...passing("{{steps.a.outputs.result}}") } } })]),
  ],
  [
    "a distant ancestor",
    inDag(
      call("c", { depends: "b", ...passing("{{tasks.a.outputs.parameters.out}}") }),
      call("b", { depends: "a" }),
      call("a"),
    ),
  ],
  [
    "outputs that read any task",
    workflowOf({ ...dag(call("a")), ...output({ valueFrom: { parameter: "{{tasks.a.exitCode}}" } }) }),
  ],
  [
    "an inline template that reads its step's item",
    inSteps([{ name: "a", withItems: [{ k: 1 }], inline: { container: { image: "{{item.k}}" } } }]),
  ],
  ["recursion", inSteps([call("again", { template: "main" })])],
  ["names that every object has", inDag(call("constructor"), call("toString", { depends: "constructor" }))],
  ["exit code 0 with NotIn", exitCodes([0, 1], { operator: "NotIn", containerName: "main" })],
])("accepted: %s", (_name, object) => expect(problemsOf(object)).toEqual([]));

describe("additions written as annotations", () => {
  const annotated = (annotations, spec = {}) => workflowOf({ container }, spec, { annotations });

  test("are folded into the spec and into templates, inline ones too", () => {
    const policy = { rules: [{ action: "Ignore", onPodConditions: [{ type: "DisruptionTarget" }] }] };
    const inline = {
      container,
      metadata: { annotations: { "wakeless.dev/podFailurePolicy": JSON.stringify(policy) } },
    };
    const annotations = { "wakeless.dev/disruptionLimit": "2", "wakeless.dev/startGracePeriod": "Never" };
    const { spec } = checkWorkflow(workflowOf(steps([{ name: "a", inline }]), {}, { annotations })).workflow;
    expect(spec).toMatchObject({ disruptionLimit: 2, startGracePeriod: "Never" });
    expect(spec.templates[0].steps[0][0].inline.podFailurePolicy).toEqual(policy);
  });

  test("yield to the field", () => {
    const object = annotated({ "wakeless.dev/disruptionLimit": "2" }, { disruptionLimit: 3 });
    expectOnly("warning", object, "because the field disruptionLimit is also set");
    expect(checkWorkflow(object).workflow.spec.disruptionLimit).toBe(3);
  });

  test.each([
    ["disruptionLimt", "2", ': unknown annotation; did you mean "wakeless.dev/disruptionLimit"?'],
    ["disruptionLimit", "[", ": invalid YAML"],
    ["minSuccessRatio", "1.5", ": must be at most 1"],
    ["podFailurePolicy", "rules: [{action: Count}]", ".rules[0]: specifying one of"],
  ])("a fault in %s is reported at the annotation", (field, value, rest) => {
    const key = `wakeless.dev/${field}`;
    expectOnly("error", annotated({ [key]: value }), `metadata.annotations["${key}"]${rest}`);
  });
});

test("an output's enum is not said to have no effect", () => {
  expect(problemsOf(pod(output({ enum: ["a"], valueFrom: { path: "out" } })))).toEqual([]);
});
