// A parameter's enum holds wherever its value comes from.
import { describe, expect, test } from "vitest";
import { editSuspension } from "../../src/engine/edits/suspension.ts";
import { checkWorkflow } from "../../src/model/manifest/check.ts";
import { awaitedOutputsOf, endedByHand, isSuspendedNode } from "../../src/model/run/suspension.ts";
import { nodesOf, parameters, shell, workflow } from "../support/workflows.ts";
import { play } from "./stage.ts";

const CHOICES = ["yes", "no"];
const gate = ({ input = { enum: CHOICES, default: "no" } as object, output = {}, ...more } = {}) => ({
  name: "gate",
  suspend: {},
  inputs: { parameters: [{ name: "approve", ...input }] },
  outputs: { parameters: [{ name: "approve", globalName: "approve", valueFrom: { supplied: {} }, ...output }] },
  ...more,
});
const go = shell("go", "true");
const gated = (template = gate(), call = {}) =>
  workflow([
    { name: "main", steps: [[{ name: "gate", template: "gate", ...call }], [{ name: "go", template: "go" }]] },
    template,
    go,
  ]);
const resume = (outputs: object) => (run) =>
  Object.assign(run, editSuspension(run, { change: "resume", outputs: Object.entries(outputs) }, 0));
const waitingIn = (run) => nodesOf(run).find(isSuspendedNode);
const answerOf = ({ run }) => run.status.outputs.parameters[0].value;
const given = (approve: string) => ({ arguments: parameters({ approve }) });

describe("a gate", () => {
  test.each([
    ["its input", gated()],
    ["its output", gated(gate({ input: { default: "no" }, output: { enum: CHOICES } }))],
    ["JSON that it is given", gated(gate({ input: {} }), given('{"enum": ["yes", "no"]}'))],
  ])("takes only one of the choices of %s", (_, manifest) => {
    expect(() => play(manifest, { edits: { 10: resume({ approve: "maybe" }) } })).toThrow(
      '"maybe" is not one of yes, no',
    );
    expect(answerOf(play(manifest, { edits: { 10: resume({ approve: "yes" }) } }))).toBe("yes");
  });

  test("is not resumed with a default outside them, which may still stand for nobody having answered", () => {
    const manifest = gated(gate({ input: { enum: CHOICES, default: "silence" }, suspend: { duration: "60" } }));
    expect(() => play(manifest, { edits: { 10: resume({}) } })).toThrow("-p approve=VALUE, one of yes, no");
    expect(answerOf(play(manifest))).toBe("silence");
  });

  test("does not fall back on an argument outside them", () => {
    const stage = play(gated(gate({ suspend: { duration: "60" } }), given("maybe")));
    expect([stage.run.status.phase, stage.steps]).toEqual(["Failed", []]);
  });

  const MENU = '{"enum": ["yes", "no"]}';
  test.each([
    ["an argument", {}, given(MENU)],
    ["a default", { default: MENU }, {}],
  ])("needs an answer if its choices are JSON in %s", (_, input, call) => {
    const manifest = gated(gate({ input, suspend: { duration: "60" } }), call);
    expect(() => play(manifest, { edits: { 10: resume({}) } })).toThrow("-p approve=VALUE, one of yes, no");
    expect(play(manifest).node("[0].gate")).toMatchObject({
      phase: "Error",
      message: expect.stringContaining("not been set"),
    });
  });

  test.each(["Running", "Succeeded", "Failed"])("takes back the global output of a refused answer, if %s", (phase) => {
    // As `argo node set` does.
    const write = (run) => {
      const outputs = { parameters: [{ name: "approve", globalName: "approve", value: "maybe" }] };
      Object.assign(waitingIn(run), { outputs }, phase !== "Running" && endedByHand(phase, undefined, 0));
      run.status.outputs = parameters({ approve: "maybe" });
    };
    const stop = (run) => (run.spec.shutdown = "Stop");
    const first = play(gated(), { edits: { 10: write, 20: stop } });
    expect(first.run.status.outputs.parameters).toEqual([]);
    expect(JSON.stringify(first.node("[0].gate").outputs ?? {})).not.toContain("maybe");

    const steps = ["one", "two"].map((name) => [{ name, template: "gate" }]);
    const edits = { 5: resume({ approve: "yes" }), 10: write, 20: stop };
    expect(answerOf(play(workflow([{ name: "main", steps }, gate()]), { edits }))).toBe("yes");
  });

  const dag = {
    tasks: [
      { name: "gate", template: "gate" },
      { name: "go", template: "go", depends: "gate" },
    ],
  };
  const hooks = { approved: { expression: 'steps.gate.status == "Succeeded"', template: "go" } };
  describe.each([
    ["in steps", gated()],
    ["in a DAG", workflow([{ name: "main", dag }, gate(), go])],
    ["with retries", gated(gate({ retryStrategy: { limit: 1 } }))],
    ["with a hook", gated(gate(), { hooks })],
  ])("%s", (_, manifest) => {
    test.each(["Running", "Succeeded"])("waits on if another client writes another value, and %s", (phase) => {
      const write = (run) => {
        const outputs = { parameters: [{ name: "approve", globalName: "approve", value: "maybe" }] };
        Object.assign(waitingIn(run), { outputs }, phase !== "Running" && endedByHand(phase, undefined, 0));
      };
      const answer = (run) => {
        expect(waitingIn(run).message).toMatch(/refused.*"maybe" is not one of yes, no/);
        expect(awaitedOutputsOf(waitingIn(run))).toEqual([{ name: "approve", fallback: "no", choices: CHOICES }]);
        resume({ approve: "yes" })(run);
      };
      const stage = play(manifest, { edits: { 10: write, 20: answer } });
      expect([stage.run.status.phase, stage.starts[0].second, answerOf(stage)]).toEqual(["Succeeded", 20, "yes"]);
    });
  });
});

describe("a workflow's argument", () => {
  const declaring = (parameter: object) => ({
    arguments: { parameters: [{ name: "env", enum: ["dev"], ...parameter }] },
  });
  const objects = [
    { kind: "WorkflowTemplate", metadata: { name: "base" }, spec: workflow([go], declaring({ value: "dev" })).spec },
    {
      kind: "ConfigMap",
      metadata: { name: "envs", labels: { "workflows.argoproj.io/configmap-type": "Parameter" } },
      data: { dev: "dev", prod: "prod" },
    },
  ].map((object) => ({ apiVersion: object.kind === "ConfigMap" ? "v1" : "argoproj.io/v1alpha1", ...object }));

  test.each([
    [
      "over a template's enum",
      (env) => ({ spec: { workflowTemplateRef: { name: "base" }, arguments: parameters({ env }) } }),
    ],
    ["from a ConfigMap", (key) => workflow([go], declaring({ valueFrom: { configMapKeyRef: { name: "envs", key } } }))],
    ["from a tag", (env) => workflow([go], declaring({ value: `{{="${env}"}}` }))],
  ])("is checked %s", (_, manifest) => {
    expect(play(manifest("dev"), { objects }).run.status.phase).toBe("Succeeded");
    const { run, starts } = play(manifest("prod"), { objects });
    expect([run.status.message, starts]).toEqual([expect.stringContaining('"prod" is not one of dev'), []]);
  });

  test("must be in the enum of the entry template's input before the run starts, and not once it is under way", () => {
    const main = shell("main", "true", { inputs: { parameters: [{ name: "env", enum: ["dev"] }] } });
    const manifest = workflow([main], { arguments: parameters({ env: "prod" }) });
    expect(checkWorkflow(manifest).problems).toMatchObject([
      { severity: "error", message: expect.stringContaining("enum") },
    ]);
    expect(checkWorkflow(manifest, "continue").problems).toEqual([]);
  });
});

test("a step does not start with an input outside its enum, unless that is the template's own default", () => {
  const deploy = shell("deploy", "true", { inputs: { parameters: [{ name: "env", default: "", enum: ["dev"] }] } });
  const each = {
    name: "each",
    template: "deploy",
    withItems: ["dev", "prod"],
    arguments: parameters({ env: "{{item}}" }),
  };
  const stage = play(workflow([{ name: "main", steps: [[each, { name: "plain", template: "deploy" }]] }, deploy]));
  expect(stage.steps.toSorted()).toEqual(["[0].each(0:dev)", "[0].plain"]);
  expect(stage.node("[0].each(1:prod)")).toMatchObject({
    phase: "Error",
    message: expect.stringContaining("not one of dev"),
  });
});
