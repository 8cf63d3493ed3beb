// A run follows its spec as it was at the start. Of later edits only those of its controls count, until it is retried.
import { expect, test } from "vitest";
import { retryRun } from "../../src/engine/edits/retry.ts";
import { executedSpec, importedSpec, shownSpec } from "../../src/model/run/spec.ts";
import { conditionOf, parameters, shell, workflow } from "../support/workflows.ts";
import { configMap, outcomeOf, say, scriptsOf, step, steps, timetableOf } from "./builders.ts";
import { play, Stage } from "./stage.ts";

const slow = () => ({ seconds: 10 });
const twoSteps = (spec = {}) => steps([[say("a", "one")], [say("b", "two")]], {}, spec);
const noticeOf = ({ run }: Stage) => conditionOf(run, "SpecEdited")?.message;
const editedAt5 = (manifest, edit, options = {}) => play(manifest, { behave: slow, edits: { 5: edit }, ...options });

function retry(stage: Stage, values = {}) {
  stage.run = retryRun(stage.run, { parameters: new Map(Object.entries(values)) }, stage.second * 1000).run;
  for (const pod of Array.from(stage.cache.present())) stage.cache.remove(pod);
  return stage.finish();
}

test.each([
  ["another manifest", steps([[step("first")], [say("a", "new")]]).spec, "templates"],
  ["an invalid one", { ...twoSteps().spec, entrypoint: "gone" }, "entrypoint"],
])("a run whose spec is replaced by %s goes on as it began, and says so", (_, spec, field) => {
  const stage = editedAt5(twoSteps(), (run) => (run.spec = spec));
  expect([outcomeOf(stage), scriptsOf(stage)]).toEqual(["Succeeded", ["one", "two"]]);
  expect(noticeOf(stage)).toBe(`the edit of spec.${field} takes effect only if the run is retried`);
});

test("defaults that a replace drops still hold, and are no edit", () => {
  const spec = { serviceAccountName: "robot", arguments: parameters({ d: "1" }), podGC: { strategy: "OnPodSuccess" } };
  const manifest = twoSteps({ arguments: parameters({ own: "2" }), disruptionLimit: 2 });
  const replace = (run) => (Object.assign(run, { spec: manifest.spec }).metadata.annotations = {});
  const stage = editedAt5(manifest, replace, { settings: { workflowDefaults: { spec } } });
  expect(stage.starts[1].manifest.spec.serviceAccountName).toBe("robot");
  expect([noticeOf(stage), [...stage.cache.present()]]).toEqual([undefined, []]);
  expect(stage.run.metadata.annotations["wakeless.dev/disruptionLimit"]).toBe("2");
});

test("an addition that was given as an annotation outlives it", () => {
  const manifest = steps([[step("each", { withItems: [1, 2] })]]);
  const annotations = { "wakeless.dev/minSuccesses": "1" };
  const stage = editedAt5({ ...manifest, metadata: { annotations } }, (run) => (run.metadata.annotations = {}), {
    behave: (name) => ({ seconds: 10, exitCode: name.includes("(0:") ? 1 : 0 }),
  });
  expect([outcomeOf(stage), noticeOf(stage)]).toEqual(["Succeeded", expect.stringContaining("spec.minSuccesses")]);
});

test("a spec that Go's types have rewritten is no edit", () => {
  const container = { resources: { limits: { cpu: 0.5, memory: "1024Mi" } } };
  const spec = { disruptionLimit: 1, arguments: parameters({ n: 3 }) };
  const stage = editedAt5(workflow([shell("main", "true", { container, disruptionLimit: 2 })], spec), (run) => {
    const [{ disruptionLimit: _, ...main }] = run.spec.templates;
    main.container = { ...main.container, name: "", resources: { limits: { cpu: "500m", memory: "1Gi" } } };
    run.spec = { entrypoint: "main", arguments: parameters({ n: "3" }), templates: [{ ...main, inputs: {} }] };
  });
  expect(noticeOf(stage)).toBeUndefined();
});

test("controls count at once", () => {
  const manifest = steps([[step("a"), step("b")]], {}, { parallelism: 1 });
  const stage = editedAt5(manifest, (run) => Object.assign(run.spec, { parallelism: 2, activeDeadlineSeconds: 12 }));
  expect(timetableOf(stage)).toEqual({ "[0].a": 0, "[0].b": 5 });
  expect([stage.node("[0].b").phase, noticeOf(stage)]).toEqual(["Failed", undefined]);
});

test.each([
  ["parallelism", "many"],
  ["shutdown", "Halt"],
  ["podGC", { strategy: "OnPodCompletion", deleteDelayDuration: "soon" }],
])("an invalid %s is reported, and breaks nothing", (field, value) => {
  const stage = editedAt5(twoSteps(), (run) => (run.spec[field] = value));
  expect([outcomeOf(stage), noticeOf(stage)]).toEqual(["Succeeded", expect.stringContaining(`${field} is invalid`)]);
});

test.each([
  ["Stop", undefined, ["[0].a", ".onExit"]],
  ["Terminate", "Stop", ["[0].a"]],
])("%s is not taken back by a later %s, but by a retry", (first, later, started) => {
  const edits = { 5: (run) => (run.spec.shutdown = first), 6: (run) => (run.spec.shutdown = later) };
  const stage = play(twoSteps({ onExit: "work" }), { behave: slow, edits });
  expect([outcomeOf(stage), stage.steps]).toEqual([`Failed: Stopped with strategy '${first}'`, started]);
  expect(outcomeOf(retry(stage))).toBe("Succeeded");
});

test("a retry takes up a mended template, and keeps what came from a ConfigMap", () => {
  const args = { parameters: [{ name: "p", valueFrom: { configMapKeyRef: { name: "c", key: "k" } } }] };
  const stage = new Stage(workflow([shell("main", "broken")], { arguments: args }), {
    objects: (second) => [configMap("c", { k: second === 0 ? "first" : "later" }, "Parameter")],
    behave: (_, { spec }) => ({ seconds: 10, exitCode: spec.containers[0].command[2] === "broken" ? 1 : 0 }),
    edits: { 5: (run) => (run.spec.templates = [shell("main", "{{workflow.parameters.p}}")]) },
  }).finish();
  expect(noticeOf(stage)).toBe("the edit of spec.templates takes effect only if the run is retried");
  expect([scriptsOf(retry(stage)), noticeOf(stage)]).toEqual([["broken", "first"], undefined]);

  const status = { startedAt: stage.run.status.startedAt, storedWorkflowTemplateSpec: shownSpec(stage.run.status) };
  expect(executedSpec({ status })).toMatchObject({ arguments: parameters({ p: "first" }) });
  const { resolvedSpec, configuredParameters } = stage.run.status;
  expect(importedSpec({ ...stage.run, status })).toEqual({ resolvedSpec, configuredParameters });
});
