import { describe, expect, test } from "vitest";
import { retryRun } from "../../src/engine/edits/retry.ts";
import { inputs, parameters, shell, workflow } from "../support/workflows.ts";
import { configMap, outcomeOf, say, scriptsOf, step, steps } from "./builders.ts";
import { play, scriptOf, Stage } from "./stage.ts";

const source = (name: string, spec: object, kind = "WorkflowTemplate") => ({ kind, metadata: { name }, spec });
const ref = (name: string, template: string, fields = {}) => ({
  name: template,
  templateRef: { name, template, ...fields },
});

describe("templateRef", () => {
  const library = source("lib", {
    arguments: parameters({ who: "the library" }),
    templates: [
      { name: "outer", steps: [[step("inner")], [ref("shared", "last", { clusterScope: true })]] },
      shell("work", "imported for {{workflow.parameters.who}}"),
    ],
  });
  const shared = source("shared", { templates: [shell("last", "cluster-wide")] }, "ClusterWorkflowTemplate");
  const caller = steps([[step("own")], [ref("lib", "outer")]], {}, { arguments: parameters({ who: "the run" }) });

  test("looks plain names up in the source, and gives it the run's parameters", () => {
    const stage = play(caller, { objects: [library, shared] });
    expect(scriptsOf(stage)).toEqual(["true", "imported for the run", "cluster-wide"]);
    expect(stage.node("[1].outer")).toMatchObject({ templateRef: { template: "outer" }, templateScope: "local/wf" });
    expect(stage.node("[1].outer[0].inner")).toMatchObject({ templateName: "work", templateScope: "namespaced/lib" });
    expect(stage.starts[2]?.manifest.metadata.name).toMatch(/^wf-last-\d+$/);
    expect(Object.keys(stage.run.status?.storedTemplates ?? {}).sort()).toEqual([
      "cluster/shared/last",
      "namespaced/lib/outer",
      "namespaced/lib/work",
    ]);
  });

  test("goes on when the source is deleted in mid-run", () => {
    const stage = play(caller, { objects: (second) => (second === 0 ? [library, shared] : []) });
    expect(outcomeOf(stage)).toBe("Succeeded");
  });

  test("starts nothing if a template that is needed only later is missing", () => {
    const stage = play(caller, { objects: [library] });
    expect(outcomeOf(stage)).toMatch(/^Failed: invalid spec: .*there is no ClusterWorkflowTemplate "shared"/);
    expect(stage.starts).toEqual([]);
  });

  test("reads a name that a step makes when it gets there", () => {
    const chosen = { name: "chosen", templateRef: { name: "{{steps.pick.outputs.result}}", template: "work" } };
    const spec = steps([[step("pick")], [chosen]], {}, { arguments: parameters({ who: "me" }) });
    expect(scriptsOf(play(spec, { objects: [library], behave: () => ({ stdout: "lib" }) }))[1]).toBe("imported for me");
    const lost = play(spec, { objects: [library], behave: () => ({ stdout: "other" }) });
    expect(lost.node("[1].chosen")?.message).toContain('there is no WorkflowTemplate "other"');
  });

  test("says what it waits for while the source cannot be read, and fails if it may not be", () => {
    let message: string | undefined;
    const stage = new Stage(caller, {
      objects: [library, shared],
      refuse: ({ type }, second) =>
        type === "read" && second < 3 ? { kind: "transient", message: "busy" } : undefined,
      edits: { 2: (run) => (message = `${run.status?.phase}: ${run.status?.message}`) },
    }).finish();
    expect([message, outcomeOf(stage)]).toEqual([
      "Pending: Waiting to read WorkflowTemplate ns/lib: busy",
      "Succeeded",
    ]);
    const denied = play(caller, {
      refuse: ({ type }) => (type === "read" ? { kind: "denied", message: "no" } : undefined),
    });
    expect(outcomeOf(denied)).toBe("Error: WorkflowTemplate ns/lib could not be read: no");
  });
});

describe("workflowTemplateRef", () => {
  const base = source("base", {
    entrypoint: "main",
    arguments: parameters({ a: "template", b: "template" }),
    serviceAccountName: "of-template",
    disruptionLimit: 1,
    templates: [shell("main", "{{workflow.parameters.a}} {{workflow.parameters.b}} {{workflow.parameters.c}}")],
  });
  const spec = { workflowTemplateRef: { name: "base" }, arguments: parameters({ a: "run" }) };
  const defaults = { arguments: parameters({ b: "default", c: "default" }), serviceAccountName: "of-defaults" };

  test("keeps the template's parameters under those of a retry", () => {
    let exitCode = 1;
    const options = {
      objects: [base],
      settings: { workflowDefaults: { spec: defaults } },
      behave: () => ({ exitCode }),
    };
    const stage = new Stage({ spec }, options).finish();
    const { run } = retryRun(stage.run, { parameters: new Map([["a", "new"]]) }, 0);
    for (const pod of Array.from(stage.cache.present())) stage.cache.remove(pod);
    [stage.run, exitCode] = [run, 0];
    expect([outcomeOf(stage.finish()), scriptsOf(stage)[1]]).toEqual(["Succeeded", "new template default"]);
  });

  test("that cannot be read does not keep a terminated run from ending", () => {
    const refuse = ({ type }) => (type === "read" ? { kind: "transient", message: "timeout" } : undefined);
    const stage = new Stage({ spec: { ...spec, shutdown: "Terminate" } }, { refuse }).finish();
    expect([outcomeOf(stage), stage.second]).toEqual(["Failed: Stopped with strategy 'Terminate'", 75]);
  });

  test("puts the run over the template, and that over the defaults, and leaves spec as it was", () => {
    const metadata = { annotations: { "wakeless.dev/disruptionLimit": "3" } };
    const stage = play({ spec, metadata }, { objects: [base], settings: { workflowDefaults: { spec: defaults } } });
    expect(scriptsOf(stage)).toEqual(["run template default"]);
    expect(stage.starts[0]?.manifest.spec.serviceAccountName).toBe("of-template");
    expect(stage.run.spec).toEqual(spec);
    expect(stage.run.metadata).toMatchObject({
      ...metadata,
      labels: { "workflows.argoproj.io/workflow-template": "base" },
    });
  });

  test("takes its retention from the template too", () => {
    const tidy = { ...base, spec: workflow([shell("main", "")], { podGC: { strategy: "OnPodCompletion" } }).spec };
    expect([...new Stage({ spec }, { objects: [tidy] }).finish().cache.present()]).toEqual([]);
  });

  test("honours a later shutdown", () => {
    const edits = { 5: (run) => (run.spec.shutdown = "Stop") };
    const stage = play(
      { spec },
      { objects: [{ ...base, spec: workflow([shell("main", "")]).spec }], edits, behave: () => ({ seconds: 60 }) },
    );
    expect(outcomeOf(stage)).toBe("Failed: Stopped with strategy 'Stop'");
  });

  test("to an invalid template is an Error that expires as the template says", () => {
    const ttlStrategy = { secondsAfterCompletion: 60 };
    const stage = play({ spec }, { objects: [source("base", { entrypoint: "absent", ttlStrategy })] });
    expect(outcomeOf(stage)).toMatch(/^Error: WorkflowTemplate "base" is invalid: spec.entrypoint/);
    expect(stage.run.spec).toEqual({ ...spec, ttlStrategy });
  });

  test("to nothing is an Error that expires like any other run", () => {
    const ttlStrategy = { secondsAfterCompletion: 60 };
    const stage = play({ spec }, { settings: { workflowDefaults: { spec: { ...defaults, ttlStrategy } } } });
    expect(outcomeOf(stage)).toBe('Error: workflowTemplateRef: there is no WorkflowTemplate "base"');
    expect(stage.run.spec).toEqual({ ...spec, ttlStrategy });
  });
});

test("templateDefaults reach own, inline and imported templates", () => {
  const templateDefaults = { container: { env: [{ name: "A", value: "1" }] } };
  const inline = { name: "inline", inline: { container: shell("", "x").container } };
  const objects = [source("lib", { templates: [shell("far", "true")] })];
  const stage = play(steps([[step("a"), inline, ref("lib", "far")]], {}, { templateDefaults }), { objects });
  const values = stage.starts.map(({ manifest }) => manifest.spec.containers[0]?.env?.find(({ name }) => name === "A"));
  expect(values.map((variable) => variable?.value)).toEqual(["1", "1", "1"]);
});

describe("workflowMetadata", () => {
  const run = (workflowMetadata: object, team = "data") =>
    play(steps([[say("a", "{{workflow.labels.team}}")]], {}, { workflowMetadata, arguments: parameters({ team }) }));
  const labelsFrom = { team: { expression: "workflow.parameters.team" } };

  test("labels the run before its first step", () => {
    const stage = run({ labelsFrom, annotations: { note: "{{workflow.name}}" } });
    expect(scriptsOf(stage)).toEqual(["data"]);
    expect(stage.run.metadata).toMatchObject({ labels: { team: "data" }, annotations: { note: "wf" } });
  });

  test("never stores a label that the API server would refuse, or one that hands the run away", () => {
    const invalid = run({ labelsFrom }, "two words");
    expect(outcomeOf(invalid)).toMatch(/^Error: workflowMetadata: 'two words' is invalid/);
    expect(invalid.run.metadata.labels?.team).toBeUndefined();
    const labels = { "workflows.argoproj.io/controller-instanceid": "other" };
    expect(outcomeOf(run({ labelsFrom, labels }))).toMatch(/^Error: workflowMetadata: .* is the controller's/);
  });
});

describe("a parameter from a ConfigMap", () => {
  const from = (name: string, key: string, more = {}) => ({
    parameters: [{ name: "text", valueFrom: { configMapKeyRef: { name, key }, ...more } }],
  });
  const objects = [configMap("open", { a: "one" }, "Parameter"), configMap("closed", { a: "secret" })];

  test("is read once for the whole run", () => {
    const spec = steps([[step("a")], [say("b", "{{workflow.parameters.text}}")]], {}, { arguments: from("open", "a") });
    const stage = play(spec, { objects: (second) => [configMap("open", { a: `at ${second}` }, "Parameter")] });
    expect(scriptsOf(stage)[1]).toBe("at 0");
    expect(stage.run.spec).toEqual(spec.spec);
  });

  test("can be an argument or an input, with a default, and its name can come from another input", () => {
    const own = shell("own", "{{inputs.parameters.text}}", {
      inputs: {
        parameters: [...inputs("map").inputs.parameters, ...from("{{inputs.parameters.map}}", "a").parameters],
      },
    });
    const group = [
      say("argument", "", { arguments: from("open", "a") }),
      say("default", "", { arguments: from("absent", "a", { default: "fallback" }) }),
      step("input", { template: "own", arguments: parameters({ map: "open" }) }),
    ];
    const { starts } = play(steps([group], {}, {}, [own]), { objects });
    expect(Object.fromEntries(starts.map((start) => [start.step, scriptOf(start)]))).toEqual({
      "[0].argument": "one",
      "[0].default": "fallback",
      "[0].input": "one",
    });
  });

  test.for([
    ["closed", "a", "ConfigMap 'closed' needs the label workflows.argoproj.io/configmap-type: Parameter"],
    ["open", "b", "ConfigMap 'open' does not have the key 'b'"],
    ["open", "constructor", "ConfigMap 'open' does not have the key 'constructor'"],
    ["absent", "a", "ConfigMap 'absent' does not exist"],
  ])("%s/%s is an error", ([name = "", key = "", message]) => {
    const stage = play(steps([[say("a", "", { arguments: from(name, key) })]]), { objects });
    expect(stage.node("[0].a")?.message).toBe(`arguments.parameters.text: ${message}`);
  });

  test("is read once for all the items of a loop", () => {
    let reads = 0;
    const refuse = (action) => void (reads += Number(action.ref?.name === "open"));
    new Stage(steps([[say("a", "", { arguments: from("open", "a"), withSequence: { count: 20 } })]]), {
      objects,
      refuse,
    }).finish();
    expect(reads).toBe(1);
  });
});
