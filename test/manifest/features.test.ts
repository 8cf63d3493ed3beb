// The rules for reuse, artifacts, pods with company, control, and the template types that run no user's container.
import { expect, test } from "vitest";
import { call, container, dag, expectOnly, passing, problemsOf, steps, workflowOf } from "./builders.ts";

const pod = (fields = {}, spec = {}) => workflowOf({ container, ...fields }, spec);
const input = (fields) => pod({ inputs: { artifacts: [{ name: "a", path: "/a", raw: { data: "x" }, ...fields }] } });
const output = (fields) => pod({ outputs: { artifacts: [{ name: "a", path: "/a", ...fields }] } });
const taker = { name: "taker", container, inputs: { artifacts: [{ name: "a", path: "/a" }] } };
const maker = { name: "maker", container, outputs: { artifacts: [{ name: "a", path: "/a" }] } };
const handing = (...artifacts) =>
  workflowOf(steps([{ name: "m", template: "maker" }], [{ name: "t", template: "taker", arguments: { artifacts } }]), {
    templates: [maker, taker],
  });
const MADE = "{{steps.m.outputs.artifacts.a}}";
const member = (name, ...dependencies) => ({ name, ...container, dependencies });
const set = (containers, fields = {}) => workflowOf({ containerSet: { containers }, ...fields });
const resource = (fields, rest = {}) =>
  workflowOf({ resource: { action: "create", manifest: "a: b", ...fields }, ...rest });
const http = (fields, rest = {}) => workflowOf({ http: { url: "https://example.test", ...fields }, ...rest });
const metric = (fields) => pod({ metrics: { prometheus: [{ name: "m", help: "h", ...fields }] } });
const valueFrom = (source) => ({ outputs: { parameters: [{ name: "o", valueFrom: source }] } });
const memoize = (fields) => pod({ memoize: { key: "k", cache: { configMap: { name: "c" } }, ...fields } });
const askingForAddress = (daemon) =>
  workflowOf(dag({ name: "d", template: "d" }, call("c", { depends: "d", ...passing("{{tasks.d.ip}}") })), {
    templates: [{ name: "d", container, daemon }],
  });
const executor = { executor: { serviceAccountName: "other" } };

test.each([
  ["cannot be used together with workflowTemplateRef", pod({}, { workflowTemplateRef: { name: "a" } })],
  ["templateRef.template: is required", workflowOf(steps([{ name: "a", templateRef: { name: "a" } }]))],
  ["spec.templateDefaults.timeout: invalid duration", pod({}, { templateDefaults: { timeout: "1d" } })],
  ["workflowMetadata.labels.a: 'b c' is invalid", pod({}, { workflowMetadata: { labels: { a: "b c" } } })],
  ["labelsFrom.a.expression", pod({}, { workflowMetadata: { labelsFrom: { a: { expression: "nope()" } } } })],
  [
    "configMapKeyRef.name: is required",
    pod({}, { arguments: { parameters: [{ name: "a", valueFrom: { configMapKeyRef: { key: "k" } } }] } }),
  ],

  ["did not specify a path", input({ path: "" })],
  ["only one location can be specified", input({ s3: { key: "k" } })],
  ["an octal number starts with 0", input({ mode: 755 })],
  ["from: not valid in inputs", input({ from: "x" })],
  ["singleBranch: needs a branch", input({ raw: null, git: { repo: "r", singleBranch: true } })],
  ["nothing can be saved to a git location", output({ git: { repo: "r" } })],
  ["only one of tar, zip, none", output({ archive: { zip: {}, none: {} } })],
  ["compressionLevel: must be from -2 to 9", output({ archive: { tar: { compressionLevel: 10 } } })],
  ["inputs.artifacts.a was not supplied", handing()],
  ["a.from, artifact location, or key is required", handing({ name: "a" })],
  ["both `from` and `fromExpression`", handing({ name: "a", from: MADE, fromExpression: "1" })],
  [`did you mean ${MADE}`, handing({ name: "a", from: "{{steps.m.outputs.artifact.a}}" })],

  ['names that start with "wakeless-" are reserved', pod({ sidecars: [{ name: "wakeless-x", ...container }] })],
  ["must have at least one container", set([])],
  ["dependency 'b' not defined", set([member("a", "b")])],
  ["dependency cycle detected", set([member("a", "b"), member("b", "a")])],
  ['must have a container named "main"', set([member("a")], valueFrom({ path: "/o" }))],
  ["failed to resolve {{tasks.d.ip}}", askingForAddress(false)],

  ["suspend.duration: invalid duration", workflowOf({ suspend: { duration: "1d" } })],
  ["supplied must be specified for suspend templates", workflowOf({ suspend: {}, ...valueFrom({ path: "/o" }) })],
  ["hooks.running.expression: is required", pod({}, { hooks: { running: { template: "leaf" } } })],
  ["synchronization.mutex.name: is required", pod({ synchronization: { mutex: {} } })],
  ["semaphores[0].configMapKeyRef: is required", pod({}, { synchronization: { semaphores: [{}] } })],
  ["invalid cache key", memoize({ key: "a b" })],
  ["maxAge: invalid duration", memoize({ maxAge: "10" })],

  ['did you mean "create"', resource({ action: "craete" })],
  ["either manifest or manifestFrom", resource({ manifest: "" })],
  ["must be a valid yaml", resource({ manifest: "a: [" })],
  [
    "must be the name of one of inputs.artifacts",
    resource({ manifest: "", manifestFrom: { artifact: { name: "a" } } }),
  ],
  ["the flag --all does not go with create", resource({ flags: ["--all"] })],
  ["successCondition: in 'status.failed > x'", resource({ successCondition: "status.failed > x" })],
  ["valueFrom.jsonPath", resource({}, valueFrom({ jsonPath: "{.a" }))],
  ["is not an http or https address", http({ url: "ftp://example.test" })],
  ["valueFrom.secretKeyRef: is required", http({ headers: [{ name: "a", valueFrom: {} }] })],
  ["source.artifactPaths: is required", workflowOf({ data: {} })],
  ["must have exactly one key", workflowOf({ plugin: { a: {}, b: {} } })],
  ["exactly one of gauge, counter, histogram", metric({})],
  ["metric name 'a-b' is invalid", metric({ name: "a-b", counter: { value: "1" } })],
  ["can be used in real-time", metric({ gauge: { value: "1", realtime: true } })],
  ["may not be restarted by the kubelet", pod({ container: { ...container, restartPolicy: "OnFailure" } })],
])("error: %s", (text, object) => expectOnly("error", object, text));

test.each([
  [
    "writing to ARGO_PROGRESS_FILE has no effect",
    pod({ container: { ...container, args: ["echo 1/2 > $ARGO_PROGRESS_FILE"] } }),
  ],
  ["main.progress: has no effect unless", pod({ progress: "half" })],
  ["main.progress: has no effect: only", http({}, { progress: "0/3" })],
  ["the kubelet stops the container", pod({ metadata: { annotations: { "workflows.argoproj.io/kill-cmd-a": "[]" } } })],
  [
    "unless it is a JSON list",
    pod({
      sidecars: [{ name: "a", ...container }],
      metadata: { annotations: { "workflows.argoproj.io/kill-cmd-a": "kill 1" } },
    }),
  ],
  ["spec.executor.serviceAccountName: has no effect", pod({}, executor)],
  ["main.sidecars: has no effect", http({}, { sidecars: [{ name: "a", ...container }] })],
  ["valueFrom: has no effect in http templates", http({}, valueFrom({ path: "/o" }))],
  ["has no effect without singleBranch", input({ raw: undefined, git: { repo: "https://a.test/r", branch: "b" } })],
  ["subPath: has no effect", output({ subPath: "b" })],
  [
    "cannot delete from an http location",
    output({ http: { url: "https://a.test" }, artifactGC: { strategy: "OnWorkflowDeletion" } }),
  ],
  ["deleted: has no effect", output({ deleted: true })],
  ["artifactGC: has no effect on an input", input({ artifactGC: { strategy: "Never" } })],
])("warning: %s", (text, object) => expectOnly("warning", object, text));

test.each([
  ["an artifact from an earlier step", handing({ name: "a", from: MADE, subPath: "b" })],
  ["a daemon's address", askingForAddress(true)],
  ["an image from the defaults", workflowOf({ container: {} }, { templateDefaults: { container } })],
  ["a default timeout, which passes steps by", workflowOf(steps([call("a")]), { templateDefaults: { timeout: "1m" } })],
  [
    "any output of an imported template",
    workflowOf(
      steps(
        [{ name: "a", templateRef: { name: "a", template: "b" } }],
        [call("b", passing("{{steps.a.outputs.parameters.x}}"))],
      ),
    ),
  ],
  [
    "Argo 3's locks",
    pod({ synchronization: { mutex: { name: "m" }, semaphore: { configMapKeyRef: { name: "c", key: "k" } } } }),
  ],
  ["Argo 3's cache", pod({ memoize: { key: "k", cache: { configMap: { name: "c", key: "k" } } } })],
  ["Argo 3's priorities", pod({ priority: 1 }, { podPriority: 1 })],
  ["a run that starts suspended", pod({}, { suspend: true, priority: 1 })],
  ["an executor's account for a resource", resource({}, executor)],
  [
    "tags in flags and conditions",
    resource({ action: "delete", flags: ["{{workflow.name}}"], successCondition: "a > {{x}}" }),
  ],
  ["pod settings on an HTTP template", http({}, { serviceAccountName: "a", disruptionLimit: 1 })],
  [
    "a sidecar's kill command",
    pod({
      sidecars: [{ name: "a", ...container }],
      metadata: { annotations: { "workflows.argoproj.io/kill-cmd-a": '["true"]' } },
    }),
  ],
  ["a resource duration", metric({ counter: { value: "{{resourcesDuration.cpu}}" } })],
])("accepted: %s", (_name, object) => expect(problemsOf(object)).toEqual([]));
