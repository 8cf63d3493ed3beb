// What a retry runs again, with the engine itself going on from the edit.
import { describe, expect, test } from "vitest";
import { resubmission } from "../../../src/engine/edits/resubmit.ts";
import { retryRun } from "../../../src/engine/edits/retry.ts";
import { executorTaskOf } from "../../../src/model/children/executor-task.ts";
import { inputs, nodesOf, parameters, shell, workflow } from "../../support/workflows.ts";
import { echo, exited, ready, say, scriptsOf } from "../builders.ts";
import { type Behaviour, Stage } from "../stage.ts";

const work = shell("work", "true");
const call = (name: string, more = {}) => ({ name, template: "work", ...more });
const steps = (...groups: object[][]) => ({ name: "main", steps: groups });
const dag = (...tasks: object[]) => ({ name: "main", dag: { tasks } });
const FAILS = { exitCode: 1 };

/** Steps behave as listed in the first pass, and succeed in the second. */
function retried(
  manifest,
  first: Record<string, Behaviour>,
  { restart, values = {}, edits, settings, always = {} } = {},
) {
  let behaviours = first;
  const stage = new Stage(manifest, { behave: (step) => behaviours[step] ?? always[step], edits, settings }).finish();
  const before = structuredClone(stage.run);
  const count = stage.starts.length;
  const now = Date.parse(before.status.finishedAt);
  const { run, keptFailures } = retryRun(stage.run, { restart, parameters: new Map(Object.entries(values)) }, now);
  expect(stage.run).toEqual(before);
  behaviours = {};
  stage.run = run;
  stage.finish();
  expectWholeGraph(stage.run);
  const again = stage.steps.slice(count);
  return { stage, again, phase: stage.run.status.phase, kept: keptFailures.map(({ displayName }) => displayName) };
}

/** Argo's clients refuse a run with a dangling edge, or with a node that nothing points to. */
function expectWholeGraph(run) {
  const ids = Object.keys(run.status.nodes);
  const pointedTo = nodesOf(run).flatMap(({ children = [] }) => children);
  expect(ids).toEqual(
    expect.arrayContaining([...pointedTo, ...nodesOf(run).flatMap((node) => node.outboundNodes ?? [])]),
  );
  const roots = nodesOf(run).filter(({ id }) => !pointedTo.includes(id));
  expect(["wf", "wf.onExit"]).toEqual(expect.arrayContaining(roots.map(({ name }) => name)));
}

describe("retry", () => {
  test("runs the failed step, what follows it and the exit handler, and nothing else", () => {
    const manifest = workflow([steps([call("a")], [call("b"), call("c")], [call("d")]), work], { onExit: "work" });
    const { again, phase, stage } = retried(manifest, { "[1].b": FAILS });
    expect({ again, phase }).toEqual({ again: ["[1].b", "[2].d", ".onExit"], phase: "Succeeded" });
    expect(stage.run.status).toMatchObject({ progress: "5/5" });
    expect(stage.run.status.message).toBeUndefined();
    expect([...stage.cache.present()]).toHaveLength(5);
  });

  test("takes back the tasks that a failure omitted, and only the failed items of a loop", () => {
    const tasks = [call("a", { withItems: ["x.y", "z[0]"] }), call("b", { depends: "a" }), call("c")];
    const { again, phase } = retried(workflow([dag(...tasks), work]), { ".a(1:z[0])": FAILS });
    expect({ again, phase }).toEqual({ again: [".a(1:z[0])", ".b"], phase: "Succeeded" });
  });

  test("goes on inside a nested template, and runs a failed step's own handler again", () => {
    const inner = { name: "inner", steps: [[call("x")], [call("y", { onExit: "work" })]] };
    const manifest = workflow([dag({ name: "a", template: "inner" }, call("b", { depends: "a" })), inner, work]);
    expect(retried(manifest, { ".a[1].y": FAILS }).again).toEqual([".a[1].y", ".a[1].y.onExit", ".b"]);
  });

  test("gives a step its whole retry budget again, and leaves alone one that recovered", () => {
    const manifest = workflow([steps([call("a"), call("b")]), { ...work, retryStrategy: { limit: 1 } }]);
    const { again, stage } = retried(manifest, { "[0].a(0)": FAILS, "[0].b(0)": FAILS, "[0].b(1)": FAILS });
    expect(again).toEqual(["[0].b(0)"]);
    expect(stage.node("[0].b(1)")).toBeUndefined();
  });

  test("continues only the last attempt of a retried template", () => {
    const main = { ...steps([call("a")], [call("b")]), retryStrategy: { limit: 1 } };
    const { again, phase } = retried(workflow([main, work]), { "(0)[1].b": FAILS, "(1)[1].b": FAILS });
    expect({ again, phase }).toEqual({ again: ["(1)[1].b"], phase: "Succeeded" });
  });

  test("does not repeat a step whose replacement succeeded", () => {
    const manifest = workflow([dag(call("a"), call("b")), work]);
    expect(retried(manifest, { ".a": { rejected: true }, ".b": FAILS }).again).toEqual([".b"]);
  });

  test("keeps a failure that later work was built on, and says so", () => {
    const tasks = [call("a"), call("mend", { depends: "a.Failed" }), call("b")];
    const { again, kept } = retried(workflow([dag(...tasks), work]), { ".a": FAILS, ".b": FAILS });
    expect({ again, kept }).toEqual({ again: [".b"], kept: ["a"] });
  });

  test("continues a run that was stopped, also at a suspend step", () => {
    const pause = { name: "pause", suspend: { duration: "30" } };
    const manifest = workflow([steps([call("a")], [{ name: "wait", template: "pause" }], [call("b")]), pause, work]);
    const { again, phase, stage } = retried(
      manifest,
      {},
      { edits: { 10: (run) => (run.spec.shutdown = "Terminate") } },
    );
    expect({ again, phase }).toEqual({ again: ["[2].b"], phase: "Succeeded" });
    expect(stage.run.spec).not.toHaveProperty("shutdown");
  });

  test("runs a container set as a whole", () => {
    const container = (name: string) => ({ name, image: "busybox:1.37", command: ["true"] });
    const set = { name: "work", containerSet: { containers: [container("main"), container("other")] } };
    const { again, phase } = retried(workflow([steps([call("a")]), set]), { "[0].a": FAILS });
    expect({ again, phase }).toEqual({ again: ["[0].a"], phase: "Succeeded" });
  });

  test("starts a daemon again for the steps that are left, without repeating those that used it", () => {
    const server = { ...shell("server", "serve"), daemon: true };
    const containerStatuses = [{ name: "main", ready: true, state: { running: {} } }];
    const always = {
      "[0].db": { story: { 1: { status: { phase: "Running", podIP: "10.0.0.7", containerStatuses } } } },
    };
    const manifest = workflow([steps([{ name: "db", template: "server" }], [call("a")], [call("b")]), server, work]);
    const { again, phase } = retried(manifest, { "[2].b": FAILS }, { always });
    expect({ again, phase }).toEqual({ again: ["[0].db", "[2].b"], phase: "Succeeded" });
  });

  test("starts again a daemon whose death failed the run", () => {
    const server = { ...shell("server", "serve"), daemon: true };
    const shows = (phase: string, state: object) => ({
      status: { phase, containerStatuses: [{ name: "main", ready: true, state }] },
    });
    const ready = { 1: shows("Running", { running: {} }) };
    const dies = { story: { ...ready, 5: shows("Failed", { terminated: { exitCode: 1 } }) } };
    const tasks = [{ name: "db", template: "server" }, call("a", { depends: "db" }), call("b", { depends: "a" })];
    const first = { ".db": dies, ".b": { seconds: 10, exitCode: 1 } };
    const outcome = retried(workflow([dag(...tasks), server, work]), first, { always: { ".db": { story: ready } } });
    expect(outcome).toMatchObject({ again: [".db", ".b"], phase: "Succeeded", kept: [] });
  });

  test("gives new parameters to the steps that run again", () => {
    const uses = shell("work", "echo {{inputs.parameters.size}}", inputs("size"));
    const withSize = { arguments: parameters({ size: "{{workflow.parameters.size}}" }) };
    const manifest = workflow([steps([call("a", withSize)]), uses], { arguments: parameters({ size: "1" }) });
    const { stage } = retried(manifest, { "[0].a": FAILS }, { values: { size: "2" } });
    expect(stage.node("[0].a").inputs.parameters).toMatchObject([{ value: "2" }]);
  });

  test("gives new parameters to the inputs of the templates that go on", () => {
    const passing = { arguments: parameters({ size: "{{inputs.parameters.size}}" }) };
    const main = { ...steps([{ name: "inner", template: "inner", ...passing }]), ...inputs("size") };
    const groups = [[call("a", passing)], [call("b", passing)]];
    const inner = { name: "inner", ...inputs("size"), retryStrategy: { limit: 0 }, steps: groups };
    const uses = shell("work", "{{inputs.parameters.size}}", inputs("size"));
    const manifest = workflow([main, inner, uses], { arguments: parameters({ size: "1" }) });
    const { stage } = retried(manifest, { "[0].inner(0)[1].b": FAILS }, { values: { size: "2" } });
    expect(scriptsOf(stage)).toEqual(["1", "1", "2", "2"]);
    for (const name of ["", "[0].inner", "[0].inner(0)"])
      expect(stage.node(name).inputs).toEqual(parameters({ size: "2" }));
  });

  test("has the steps that are left wait for a retried daemon's new address", () => {
    const server = shell("server", "serve", { daemon: true, retryStrategy: { limit: 1 } });
    const groups = [[{ name: "db", template: "server" }], [say("a", "{{steps.db.ip}}")]];
    const first = { "[0].db(0)": { story: { 1: ready("old") } }, "[1].a": FAILS };
    const always = { "[0].db(0)": { story: { 5: ready("new") } } };
    const { stage } = retried(workflow([steps(...groups), server, echo]), first, { always });
    expect(scriptsOf(stage)).toEqual(["serve", "old", "serve", "new"]);
  });

  test("starts again a daemon whose last attempt was never ready", () => {
    const server = shell("server", "serve", { daemon: true, retryStrategy: { limit: 1 } });
    const groups = [[{ name: "db", template: "server" }], [call("a")], [say("b", "{{steps.db.ip}}")]];
    const first = {
      "[0].db(0)": { story: { 1: ready("old"), 3: exited(1) } },
      "[0].db(1)": FAILS,
      "[1].a": { seconds: 10 },
    };
    const always = { "[0].db(1)": { story: { 5: ready("new") } } };
    const { stage, again, phase } = retried(workflow([steps(...groups), server, work, echo]), first, { always });
    expect([phase, again, scriptsOf(stage).at(-1)]).toEqual(["Succeeded", ["[0].db(1)", "[2].b"], "new"]);
  });

  test("has a daemon take its lock again", () => {
    const server = shell("server", "serve", { daemon: true, synchronization: { mutex: { name: "m" } } });
    const manifest = workflow([steps([{ name: "db", template: "server" }], [call("a")]), server, work]);
    const always = { "[0].db": { story: { 1: ready("") } }, "[1].a": { seconds: 50 } };
    let during;
    const edits = { 30: (run) => (during = structuredClone(run.status)) };
    const { stage, phase } = retried(manifest, { "[1].a": FAILS }, { always, edits });
    expect(during.synchronization?.mutex.holding).toHaveLength(1);
    expect([phase, stage.run.status.progress]).toEqual(["Succeeded", "2/2"]);
  });

  test("leaves to artifactGC what the attempts that it forgets have stored", () => {
    const outputs = { artifacts: [{ name: "out", path: "/out" }] };
    const manifest = workflow([steps([call("a")]), { ...work, outputs, retryStrategy: { limit: 1 } }], {
      artifactGC: { strategy: "OnWorkflowDeletion" },
    });
    const settings = { artifactRepository: { s3: { endpoint: "store", bucket: "runs", keyFormat: "{{node.name}}" } } };
    const { stage } = retried(manifest, { "[0].a(0)": FAILS, "[0].a(1)": FAILS }, { settings });
    stage.run.metadata.deletionTimestamp = stage.run.status.finishedAt;
    const deleted = stage.finish().starts.flatMap(({ manifest }) => executorTaskOf(manifest)?.keys ?? []);
    expect(deleted).toEqual(["wf[0].a(0)/out.tgz", "wf[0].a(1)/out.tgz"]);
  });

  test.each([
    ["displayName=b", ["[1].b(0)", "[2].d(0)"]],
    ["displayName=b(0),phase!=Failed", ["[1].b(0)", "[2].d(0)"]],
    ["name=wf", ["[0].a(0)", "[1].b(0)", "[1].c(0)", "[2].d(0)"]],
  ])("restarts %s of a run that succeeded, and all after it", (restart, expected) => {
    const manifest = workflow([
      steps([call("a")], [call("b"), call("c")], [call("d")]),
      { ...work, retryStrategy: {} },
    ]);
    expect(retried(manifest, {}, { restart })).toMatchObject({ again: expected, phase: "Succeeded" });
  });

  test.each([
    [undefined, "it succeeded"],
    ["displayName=nobody", "no step matches"],
    ["displayname=a", 'did you mean "displayName"'],
    ["a", "FIELD=VALUE"],
    [",", "FIELD=VALUE"],
  ])("refuses to restart %s of a run that succeeded", (restart, message) => {
    expect(() => retried(workflow([work]), {}, { restart })).toThrow(message);
  });
});

test("a resubmission has the spec and the user's metadata, and nothing of the run's course", () => {
  const labels = { team: "a", "workflows.argoproj.io/creator-email": "x" };
  const edits = { 0: (run) => (run.spec.shutdown = "Stop") };
  const manifest = workflow([work], {}, { labels });
  const { run } = new Stage(structuredClone(manifest), { edits }).finish();
  expect(resubmission(run)).toEqual({
    ...manifest,
    metadata: {
      generateName: "wf-",
      namespace: "ns",
      labels: { team: "a", "workflows.argoproj.io/resubmitted-from-workflow": "wf" },
      annotations: run.metadata.annotations,
    },
  });
});

test("a run that is terminated between its last step and its exit handler has failed, and a retry runs the handler", () => {
  const manifest = workflow([steps([call("a")]), work], { onExit: "work" });
  const edits = { 5: (run) => Object.assign(run.spec, { shutdown: "Terminate" }) };
  const stage = new Stage(manifest, { behave: () => ({ seconds: 5 }), edits }).finish();
  expect(stage.node("[0].a").phase).toBe("Succeeded");
  expect(stage.run.status).toMatchObject({ phase: "Failed", message: "Stopped with strategy 'Terminate'" });

  stage.run = retryRun(stage.run, { parameters: new Map() }, Date.parse(stage.run.status.finishedAt)).run;
  expect([stage.finish().steps, stage.run.status.phase]).toEqual([["[0].a", ".onExit"], "Succeeded"]);
});
