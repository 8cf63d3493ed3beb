import { describe, expect, it } from "vitest";
import { applyRequest } from "../../src/engine/edits/requests.ts";
import { renewedSpec } from "../../src/engine/edits/retry.ts";
import { formatTime } from "../../src/expression/time.ts";
import { toArgoRun } from "../../src/model/record/argo-status.ts";
import { importStatus } from "../../src/model/record/import-status.ts";
import { claim, conditionOf, inputs, parameters, shell } from "../support/workflows.ts";
import { configMap, dag, outcomeOf, say, scriptsOf, steps } from "./builders.ts";
import { type Options, play, scriptOf, Stage } from "./stage.ts";

const drop = shell("drop", "drop {{inputs.parameters.thing}}", inputs("thing"));
const maker = (teardown = {}, fields = {}) =>
  shell("make", "make {{inputs.parameters.thing}}", {
    ...inputs("thing"),
    teardown: { template: "drop", arguments: parameters({ thing: "{{inputs.parameters.thing}}" }), ...teardown },
    ...fields,
  });
const make = (name: string, fields = {}) => ({
  name,
  template: "make",
  arguments: parameters({ thing: name }),
  ...fields,
});
const inTurn = (names: string[], template = maker(), spec = {}, others = []) =>
  steps(
    names.map((name) => [make(name)]),
    {},
    spec,
    [template, drop, ...others],
  );

const scripted = (behave: (script: string) => object | false | undefined): Options => ({
  behave: (_, manifest) => behave(manifest.spec.containers[0].command[2]) || {},
});
const timesOf = ({ starts }: Stage) => starts.map((start) => `${scriptOf(start)} @${start.second}`);
const teardownsOf = ({ run }: Stage) =>
  Object.values(run.status.ledger ?? {}).filter(({ kind }) => kind === "Teardown");
const statesOf = (stage: Stage) => teardownsOf(stage).map(({ name, state }) => `${name} ${state}`);
const deletion = (run) => (run.metadata.deletionTimestamp = formatTime(Date.UTC(2030, 0, 1)));
const asking = (request) => (run) => Object.assign(run, applyRequest(run, request, Date.UTC(2030, 0, 1, 0, 0, 9)));

describe("a teardown", () => {
  it("runs after the exit handler, latest step first, and leaves the run's nodes alone", () => {
    const stage = play(inTurn(["a", "b"], maker(), { onExit: "work" }));
    expect(scriptsOf(stage)).toEqual(["make a", "make b", "true", "drop b", "drop a"]);
    expect(statesOf(stage)).toEqual(["a gone", "b gone"]);
    expect(stage.run.status).toMatchObject({ phase: "Succeeded", progress: "3/3" });
    expect(stage.run.metadata.finalizers).toEqual([]);
  });

  it("runs beside those of steps that overlapped its own", () => {
    const tasks = [make("net"), make("a", { depends: "net" }), make("b", { depends: "net" })];
    expect(
      timesOf(play(dag(tasks, {}, {}, [maker(), drop])))
        .slice(3)
        .sort(),
    ).toEqual(["drop a @2", "drop b @2", "drop net @3"]);
  });

  it("of a template comes after those of its steps", () => {
    const { teardown } = maker({ arguments: parameters({ thing: "outer" }) });
    const stage = play(steps([[make("a")]], { teardown }, {}, [maker(), drop]));
    expect(timesOf(stage)).toEqual(["make a @0", "drop a @1", "drop outer @2"]);
  });

  it("may be a template of steps, whose own teardowns follow it", () => {
    const undo = { name: "undo", steps: [[make("tool")], [{ ...make("a"), template: "drop" }]] };
    const first = { ...maker({ template: "undo", arguments: undefined }), name: "first" };
    const stage = play(steps([[make("a", { template: "first" })]], {}, {}, [first, maker(), drop, undo]));
    expect(timesOf(stage)).toEqual(["make a @0", "make tool @1", "drop a @2", "drop tool @3"]);
  });

  it.each([
    ["Terminate", (run) => (run.spec.shutdown = "Terminate")],
    ["Stop", (run) => (run.spec.shutdown = "Stop")],
    ["deletion", deletion],
  ])("follows %s once the step has stopped, and is not owed for a step that never began", (_, edit) => {
    const stage = play(inTurn(["a", "b", "c"]), {
      ...scripted((script) => script === "make b" && { seconds: 99 }),
      edits: { 5: edit },
    });
    expect(scriptsOf(stage)).toEqual(["make a", "make b", "drop b", "drop a"]);
    expect(stage.run.status.phase).toBe("Failed");
  });

  it("is not owed for a pod that was refused", () => {
    const refuse = (action) => (action.type === "create" ? { kind: "denied", message: "no" } : undefined);
    const stage = play(inTurn(["a"]), { refuse });
    expect([stage.run.status.phase, statesOf(stage)]).toEqual(["Failed", []]);
  });

  it("keeps its step from starting if its arguments cannot be evaluated", () => {
    const stage = play(
      inTurn(["a"], maker({ arguments: parameters({ thing: "{{=asInt(inputs.parameters.thing)}}" }) })),
    );
    expect(stage.starts).toEqual([]);
    expect(stage.node("[0].a").message).toMatch(/^teardown: /);
  });

  it("sees the failures that an exit handler sees", () => {
    const report = shell("report", "{{workflow.status}} {{workflow.failures}}");
    const manifest = inTurn(["a"], maker({ template: "report", arguments: undefined }), { onExit: "report" }, [report]);
    const [, ofHandler, ofTeardown] = scriptsOf(
      play(
        manifest,
        scripted((script) => script === "make a" && { exitCode: 1 }),
      ),
    );
    expect(ofTeardown).toBe(ofHandler);
  });

  it("sees the global outputs of its own steps, which the run does not get", () => {
    const look = shell("look", "look", {
      outputs: { parameters: [{ name: "id", globalName: "id", valueFrom: { path: "/id" } }] },
    });
    const undo = {
      name: "undo",
      steps: [
        [{ name: "look", template: "look" }],
        [say("pause", "true")],
        [say("drop", "drop {{workflow.outputs.parameters.id}}")],
      ],
    };
    const manifest = inTurn(["a"], maker({ template: "undo", arguments: undefined }), {}, [undo, look]);
    const stage = play(manifest, { behave: () => ({ files: { "/id": "7" } }) });
    expect([scriptsOf(stage).at(-1), stage.run.status.outputs]).toEqual(["drop 7", undefined]);
  });

  it("is owed once by attempts that owe the same", () => {
    const flaky = { behave: (name) => ({ exitCode: name.endsWith("a(0)") ? 1 : 0 }) };
    const stage = play(inTurn(["a"], maker({}, { retryStrategy: { limit: 1 } })), flaky);
    expect(scriptsOf(stage)).toEqual(["make a", "make a", "drop a"]);
  });
});

describe("a teardown's arguments", () => {
  const outputs = (valueFrom = {}) => ({
    outputs: { parameters: [{ name: "id", valueFrom: { path: "/id", ...valueFrom } }] },
  });
  const tag = "{{outputs.parameters.id}}";

  it.each([
    [{ value: tag, default: "none" }, outputs()],
    [{ valueFrom: { parameter: tag, default: "none" } }, outputs()],
    [{ value: "{{=outputs.parameters.id ?? 'none'}}" }, outputs()],
    [{ value: "{{=string(outputs.parameters.id)}}", default: "none" }, outputs()],
    [{ value: tag }, outputs({ default: "none" })],
    [{ value: "{{outputs.result}}", default: "none" }, {}],
  ])("%j has each attempt's output as text, or else the default", (argument, fields) => {
    const template = maker(
      { arguments: { parameters: [{ name: "thing", ...argument }] } },
      { ...fields, retryStrategy: { limit: 1 } },
    );
    const made = { stdout: "{{workflow.name}}", files: { "/id": "{{workflow.name}}" } };
    const behave = (name) => (name.endsWith("a(0)") ? { exitCode: 1, capture: () => ({}) } : made);
    expect(scriptsOf(play(inTurn(["a"], template), { behave })).slice(2)).toEqual([
      "drop {{workflow.name}}",
      "drop none",
    ]);
  });

  it("name the step's own pod, and a ConfigMap as it was", () => {
    const given = [
      { name: "thing", value: "{{pod.name}} {{outputs.exitCode}}", default: "none" },
      { name: "zone", valueFrom: { configMapKeyRef: { name: "zones", key: "zone" } } },
    ];
    const remove = shell("remove", "{{inputs.parameters.thing}} {{inputs.parameters.zone}}", inputs("thing", "zone"));
    const objects = (second) => (second < 1 ? [configMap("zones", { zone: "north" }, "Parameter")] : []);
    const stage = play(inTurn(["a"], maker({ template: "remove", arguments: { parameters: given } }), {}, [remove]), {
      objects,
    });
    expect(scriptsOf(stage)[1]).toBe(`${stage.starts[0].manifest.metadata.name} 0 north`);
  });
});

describe("a strategy", () => {
  it.each([
    ["OnWorkflowSuccess", 0, "gone"],
    ["OnWorkflowSuccess", 1, "retained"],
    ["OnWorkflowFailure", 0, "retained"],
    ["OnWorkflowFailure", 1, "gone"],
    ["OnWorkflowDeletion", 0, "retained"],
  ])("%s after exit code %i leaves it %s, and deletion settles it", (strategy, exitCode, state) => {
    const manifest = inTurn(["a"], maker({ strategy }));
    const stage = play(
      manifest,
      scripted((script) => script === "make a" && { exitCode }),
    );
    expect(statesOf(stage)).toEqual([`a ${state}`]);
    expect(stage.run.metadata.finalizers).toEqual(state === "gone" ? [] : ["wakeless.dev/teardown"]);
    deletion(stage.run);
    stage.finish();
    expect([scriptsOf(stage), stage.run.metadata.finalizers]).toEqual([["make a", "drop a"], []]);
  });
});

describe("a teardown that fails", () => {
  const failing = (tries: number): Options => ({
    behave: (name, manifest) => ({
      exitCode: manifest.spec.containers[0].command[2] === "drop b" && Number(name.split("#")[1]) < tries ? 3 : 0,
    }),
  });

  it("is blocked, holds up the earlier ones, and is tried again with backoff", () => {
    let seen;
    const look = (run) =>
      (seen = [
        run.status.phase,
        conditionOf(run, "CleanedUp"),
        Object.values(run.status.ledger).filter(({ kind }) => kind === "Teardown"),
      ]);
    const stage = play(inTurn(["a", "b"]), { ...failing(3), edits: { 6: look } });
    expect(timesOf(stage).slice(2)).toEqual(["drop b @2", "drop b @4", "drop b @7", "drop b @12", "drop a @13"]);
    expect(seen).toMatchObject([
      "Succeeded",
      { status: "False", message: expect.stringContaining("exit code 3") },
      [
        { name: "a", state: "blocked", waitsFor: "b" },
        { name: "b", state: "blocked", since: Date.UTC(2030, 0, 1, 0, 0, 3) },
      ],
    ]);
    expect(outcomeOf(stage)).toBe("Succeeded");
    const pods = [...stage.cache.present()].map(
      ({ metadata }) => metadata.annotations["workflows.argoproj.io/node-name"],
    );
    expect(pods.filter((name) => /#[0-2]$/.test(name) && name.includes(stage.node("[1].b").id))).toEqual([]);
  });

  it.each([6, 7.5])("lets the earlier ones go once it is abandoned, at second %d", (second) => {
    const stage = play(inTurn(["a", "b"]), {
      ...failing(99),
      edits: { [second]: asking({ change: "abandon", names: [] }) },
    });
    expect(statesOf(stage)).toEqual(["a gone", "b abandoned"]);
    expect([...stage.cache.present()].filter(({ status }) => status.phase === "Running")).toEqual([]);
  });

  it.each([
    [1, "owed"],
    [2, "blocked"],
  ])("%i times leaves the hundreds that come after it %s, so that a passing fault rewrites none", (tries, state) => {
    const loop = make("a", { withSequence: { count: "101" } });
    const stage = new Stage(steps([[loop], [make("b")]], {}, {}, [maker(), drop]), {
      behave: (name, manifest) => {
        if (name.endsWith(`#${tries}`)) seen = teardownsOf(stage)[0].state;
        return failing(tries).behave(name, manifest);
      },
    });
    let seen;
    stage.finish();
    expect(seen).toBe(state);
  });

  it("shows its last error while the run's retryStrategy tries it again", () => {
    let seen;
    play(inTurn(["a"], maker(), { retryStrategy: { backoff: { duration: "10" } } }), {
      behave: (name) => ({ exitCode: name.endsWith("#0(0)") ? 3 : 0 }),
      edits: { 5: (run) => (seen = conditionOf(run, "CleanedUp").message) },
    });
    expect(seen).toContain("exit code 3");
  });

  it("keeps the claim that it mounts, and the run's mutex", () => {
    const mounted = { ...drop, container: { ...drop.container, volumeMounts: [{ name: "work", mountPath: "/w" }] } };
    const spec = { volumeClaimTemplates: [claim("work")], synchronization: { mutexes: [{ name: "env" }] } };
    let seen;
    const look = ({ status }) =>
      (seen = [status.ledger["PersistentVolumeClaim/wf-work"]?.state, status.synchronization?.mutex.holding.length]);
    const stage = play(steps([[make("b")]], {}, spec, [maker(), mounted]), { ...failing(3), edits: { 9: look } });
    expect(seen).toEqual(["owed", 1]);
    expect([stage.cache.get("PersistentVolumeClaim/wf-work"), stage.lockHolders]).toEqual([undefined, []]);
  });
});

describe("a retry", () => {
  const manifest = (strategy) =>
    steps([[make("a")], [{ name: "use", template: "work" }]], {}, {}, [maker({ strategy }), drop]);
  const failingOnce = (): Options => {
    let hasFailed = false;
    return scripted((script) =>
      script === "true" && !hasFailed
        ? { exitCode: Number((hasFailed = true)) }
        : script === "drop a" && { seconds: 20 },
    );
  };
  const retry = asking({ change: "retry" });

  it("waits for a teardown that is due, and makes the thing again", () => {
    const stage = new Stage(manifest("OnWorkflowCompletion"), { ...failingOnce(), edits: { 9: retry } }).finish();
    expect(timesOf(stage)).toEqual(["make a @0", "true @1", "drop a @2", "make a @22", "true @23", "drop a @24"]);
  });

  it("keeps a step whose thing is retained", () => {
    const stage = new Stage(manifest("OnWorkflowSuccess"), failingOnce()).finish();
    retry(stage.run);
    expect(scriptsOf(stage.finish())).toEqual(["make a", "true", "true", "drop a"]);
  });

  it("does not change how the run ended for a teardown that has yet to begin", () => {
    const telling = shell("drop", "drop {{inputs.parameters.thing}} {{workflow.status}}", inputs("thing"));
    const stage = new Stage(steps([[make("a")], [make("b")]], {}, {}, [maker(), telling]), {
      behave: (name) => ({ exitCode: name === "[1].b" && stage.second < 9 ? 1 : 0, seconds: name[0] === "@" ? 20 : 1 }),
      edits: { 9: retry },
    });
    expect(scriptsOf(stage.finish()).slice(2, 4)).toEqual(["drop b Failed", "drop a Failed"]);
  });

  it.each([
    ["OnWorkflowCompletion", ["make x-one", "drop x-one", "make x-two", "drop x-two"]],
    ["OnWorkflowSuccess", ["make x-one", "make x-two", "drop x-two", "drop x-one"]],
  ])("with other parameters leaves a teardown %s those that its step had", (strategy, scripts) => {
    const templates = [
      shell("make", "make {{workflow.parameters.db}}", { teardown: { template: "drop", strategy } }),
      { name: "drop", steps: [[{ name: "pause", template: "pause" }], [{ name: "remove", template: "remove" }]] },
      { name: "pause", suspend: { duration: "20" } },
      shell("remove", "drop {{workflow.parameters.db}}"),
    ];
    const spec = { arguments: parameters({ env: "one", db: "x-{{workflow.parameters.env}}" }) };
    const retryAsTwo = (run) => {
      if (run.status.phase !== "Failed") return;
      run.spec = renewedSpec(run.spec, new Map([["env", "two"]]));
      retry(run);
    };
    const options = scripted((script) => script === "make x-one" && { exitCode: 1 });
    const stage = new Stage(steps([[{ name: "a", template: "make" }]], {}, spec, templates), {
      ...options,
      edits: { 9: retryAsTwo },
    });
    retryAsTwo(stage.finish().run);
    expect(scriptsOf(stage.finish())).toEqual(scripts);
  });

  it("leaves a template that goes on its place after its steps", () => {
    const { teardown } = maker({ strategy: "OnWorkflowSuccess", arguments: parameters({ thing: "outer" }) });
    const groups = [[make("a")], [{ name: "use", template: "work" }]];
    const stage = new Stage(
      steps(groups, { teardown }, {}, [maker({ strategy: "OnWorkflowSuccess" }), drop]),
      failingOnce(),
    ).finish();
    retry(stage.run);
    expect(scriptsOf(stage.finish()).slice(3)).toEqual(["drop a", "drop outer"]);
  });
});

it("`argo resubmit --memoized` repeats the steps of a template that has a teardown", () => {
  const { teardown } = maker({ arguments: parameters({ thing: "outer" }) });
  const groups = [[say("a", "make outer")], [say("b", "use")]];
  const manifest = steps(groups, { teardown }, {}, [drop]);
  const { nodes } = toArgoRun(
    play(
      manifest,
      scripted((script) => script === "use" && { exitCode: 1 }),
    ).run,
  ).status;
  for (const node of Object.values(nodes)) {
    const kept = { type: "Skipped", phase: "Skipped", message: `original pod: ${node.id}` };
    Object.assign(node, node.displayName === "a" ? kept : { phase: "Pending", message: undefined });
  }
  const stage = new Stage({
    ...manifest,
    metadata: { labels: { "workflows.argoproj.io/resubmitted-from-workflow": "earlier" } },
  });
  stage.run.status = importStatus({ nodes, conditions: [{ type: "Completed", status: "False" }] }, stage.run.metadata);
  expect(scriptsOf(stage.finish())).toEqual(["make outer", "use", "drop outer"]);
});
