// The ways round `workflowRestrictions` that lead through a run's metadata.
import { expect, test } from "vitest";
import { applyRequest } from "../../src/engine/edits/requests.ts";
import { Stage } from "./stage.ts";

const step = (name: string) => ({ name, container: { image: "busybox", command: ["sh", "-c", name] } });
const steps = [[{ name: "check", template: "check", withItems: [1, 2] }], [{ name: "deploy", template: "deploy" }]];
const approved = { entrypoint: "main", templates: [{ name: "main", steps }, step("check"), step("deploy")] };
const LENIENT = { "wakeless.dev/minSuccesses": "0" };
const ownPod = { restartPolicy: "Never", containers: [{ name: "main", image: "mine", command: ["true"] }] };
const JOB = { "wakeless.dev/job": JSON.stringify({ template: { spec: ownPod } }) };

/** Its checks fail. */
function run({ spec = {}, metadata = {}, template = {}, settings = {} }) {
  return new Stage(
    { metadata, spec: { workflowTemplateRef: { name: "approved" }, ...spec } },
    {
      settings: { requiresTemplateRef: true, ...settings },
      objects: [{ kind: "WorkflowTemplate", metadata: { name: "approved" }, spec: { ...approved, ...template } }],
      behave: (name) => ({ exitCode: name.includes("check") ? 1 : 0 }),
    },
  ).finish();
}

function retry(stage: Stage, edit: object) {
  stage.run = applyRequest({ ...stage.run, ...edit }, { change: "retry" }, Date.UTC(2031, 0, 1));
  return stage.finish();
}

const commandsOf = (stage: Stage) => [
  ...new Set(stage.starts.map(({ manifest }) => manifest.spec.containers[0].command.at(-1))),
];

test("workflowMetadata cannot turn a run into a Job, at its start or for a retry", () => {
  const workflowMetadata = { annotations: JOB };
  const configMapKeyRef = { name: "artifact-repositories", key: "x", optional: true };
  const args = { parameters: [{ name: "p", valueFrom: { configMapKeyRef, default: "d" } }] };
  const fresh = run({ spec: { workflowMetadata, arguments: args } });
  const failed = run({ settings: { artifactRepository: { s3: { endpoint: "e", bucket: "b" } } } });
  const retried = retry(failed, { spec: { ...failed.run.spec, workflowMetadata } });
  expect([commandsOf(fresh), commandsOf(retried)]).toEqual([[], ["check"]]);
  for (const { run: ended } of [fresh, retried]) expect(ended.status.message).toContain("turn the run into a Job");
});

test.each([
  ["its own", { metadata: { annotations: LENIENT } }],
  ["its own, over the template's field", { metadata: { annotations: LENIENT }, template: { minSuccesses: 1 } }],
  ["one from workflowMetadata", { spec: { workflowMetadata: { annotations: LENIENT } } }],
])("an annotation sets no field of a run, nor of its retry: %s", (_, written) => {
  const stage = retry(run(written), {});
  expect([stage.run.status.phase, commandsOf(stage)]).toEqual(["Failed", ["check"]]);
});

test.each([
  ["the template", { template: { minSuccesses: 0 } }],
  ["the operator", { settings: { workflowDefaults: { metadata: { annotations: LENIENT } } } }],
])("%s can set that field", (_, written) => {
  expect(commandsOf(run(written))).toEqual(["check", "deploy"]);
});
