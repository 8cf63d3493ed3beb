import { describe, expect, test } from "vitest";
import { parseControllerConfig } from "../../../src/backends/kubernetes/controller/config.ts";
import { taskKind } from "../../../src/backends/kubernetes/controller/task-kind.ts";
import { statusDueFor } from "../../../src/backends/kubernetes/korifi/conditions.ts";
import { StockRunner } from "../../../src/backends/kubernetes/korifi/stock-runner.ts";
import { runOfTask } from "../../../src/backends/kubernetes/korifi/task-run.ts";
import { TaskStore } from "../../../src/backends/kubernetes/korifi/task-store.ts";
import { DEFAULT_SETTINGS } from "../../../src/model/run/settings.ts";
import { failure, metadataOf, scriptedApi } from "../scripted-api.ts";

const config = parseControllerConfig({});
const SPEC = { image: "alpine", command: ["true"] };
const ENDED_AT = "2030-01-01T00:01:00Z";
const EXPIRES_AT = Date.parse("2030-01-02T00:01:00Z");
const NO_JOB = failure(404, "NotFound");
const RUNNING = { phase: "Running", startedAt: "2030-01-01T00:00:00Z" };

function taskWith({ record, conditions = [], metadata = {}, spec = SPEC } = {}) {
  const annotations = record && { "wakeless.dev/task": JSON.stringify({ uid: "t-uid", spec: SPEC, ...record }) };
  const status = { observedGeneration: 1, conditions: conditions.map((type) => ({ type, status: "True" })) };
  return { metadata: metadataOf("t", { generation: 1, annotations, ...metadata }), spec, status };
}

function ended(phase, node = {}, cleanup = "Retained until the run is deleted: 1 pod.") {
  const nodes = { t: { id: "t", name: "t", type: "Pod", phase, ...node } };
  const conditions = [{ type: "CleanedUp", status: "True", message: cleanup }];
  return { status: { ...RUNNING, phase, finishedAt: ENDED_AT, nodes, conditions } };
}

function storeWith(...script) {
  const { client, clock, calls } = scriptedApi(script);
  const told = [];
  const run = metadataOf("t");
  const store = new TaskStore({
    client,
    clock,
    log: { error: (_, message) => told.push(message) },
    run,
    settings: config.korifi,
    stockRunner: new StockRunner({ client, run, log: { error: () => told.push("alarm") }, announce: () => {} }),
    abandon: (message) => told.push(message),
    onLeftAlone: () => told.push("left alone"),
  });
  return { store, told, writes: () => calls.filter(({ method }) => method !== "GET") };
}

const typesOf = (status) => status.conditions.map(({ type }) => type);

describe("the store", () => {
  test("writes the record and the finalizer together, then the conditions, each on the version before", async () => {
    const recorded = taskWith({ record: { status: RUNNING, format: 2 }, metadata: { resourceVersion: "6" } });
    const { store, writes } = storeWith(taskWith(), NO_JOB, recorded, taskWith({ metadata: { resourceVersion: "7" } }));
    const { metadata } = (await store.load()).run;
    expect(await store.save({ metadata: { ...metadata, finalizers: ["ours"] }, status: RUNNING })).toBe("7");
    const [first, second] = writes();
    expect(first.body).toEqual({
      metadata: { resourceVersion: "5", finalizers: ["ours"], annotations: recorded.metadata.annotations },
    });
    expect(second).toMatchObject({
      path: expect.stringMatching(/t\/status$/),
      body: { metadata: { resourceVersion: "6" } },
    });
    expect(typesOf(second.body.status)).toEqual(["Initialized", "Ready"]);
  });

  test("repairs the conditions before it hands out a run, and hands out none if it cannot", async () => {
    const crashed = taskWith({ record: ended("Succeeded"), conditions: ["Initialized", "Started"] });
    const repaired = { ...crashed, metadata: { ...crashed.metadata, resourceVersion: "6" } };
    const { store, writes } = storeWith(crashed, failure(500, "InternalError"), crashed, repaired);
    await expect(store.load()).rejects.toMatchObject({ kind: "transient" });
    expect((await store.load()).run.metadata.resourceVersion).toBe("6");
    expect(typesOf(writes()[1].body.status)).toEqual(["Initialized", "Started", "Succeeded", "Ready"]);
  });

  test.each([
    ["owns is the stock runner's", "t-uid", "denied", ["alarm", "left alone"]],
    ["does not own is waited for", "earlier-uid", "transient", ["alarm"]],
  ])("a Job that the task %s", async (_, uid, kind, expected) => {
    const job = { metadata: { ownerReferences: [{ apiVersion: "v1", kind: "TaskWorkload", name: "t", uid }] } };
    const { store, told, writes } = storeWith(taskWith(), job);
    await expect(store.load()).rejects.toMatchObject({ kind });
    expect([told, writes()]).toEqual([expected, []]);
  });

  test("says so when a task was launched with no record of ours", async () => {
    const { store, told } = storeWith(taskWith({ conditions: ["Started"] }), NO_JOB);
    expect((await store.load()).run.status.phase).toBe("Running");
    expect(told).toEqual([expect.stringContaining("will not be started again")]);
  });

  test("hands out no new task while it cannot look for a Job", async () => {
    await expect(storeWith(taskWith(), failure(403, "Forbidden")).store.load()).rejects.toThrow("Forbidden");
  });

  test.each([
    [{ image: "alpine" }, "invalid task: spec.command: is required"],
    [{ ...SPEC, command: ["x".repeat(100_000)] }, "invalid task: its spec is larger than 96 KiB"],
  ])("ends a task that cannot run (%#)", async (spec, message) => {
    const { store, told } = storeWith(taskWith({ spec }), NO_JOB);
    await store.load();
    expect(told).toEqual([message]);
  });
});

describe("a task's run", () => {
  const runOf = (task, now = 0) => runOfTask(task, config.korifi, now).run;
  const changed = { image: "other", command: ["false"], addedLater: 1 };

  test("keeps the spec of its first launch, which a copy of the manifest does not", () => {
    const containerOf = (record) => runOf(taskWith({ record, spec: changed })).spec.templates[0].container;
    expect(containerOf({ status: RUNNING })).toEqual(SPEC);
    expect(containerOf({ status: RUNNING, uid: "original" })).toEqual({ image: "other", command: ["false"] });
  });

  test.each([undefined, { "wakeless.dev/task": "{" }])("is past its launch with Initialized and %j", (annotations) => {
    const { status } = runOf(taskWith({ conditions: ["Initialized"], metadata: { annotations } }));
    expect(status).toMatchObject({ phase: "Running", nodes: { t: { type: "Pod", phase: "Pending" } } });
    expect(status.nodes.t.message).toBeUndefined();
  });

  test("has ended if the conditions say so, whatever an old record says", () => {
    expect(runOf(taskWith({ record: { status: RUNNING }, conditions: ["Failed"] })).status.phase).toBe("Failed");
  });

  test("rests until its pod expires, and for good afterwards, but not while a condition is missing", () => {
    const kind = taskKind({ clock: { now: () => 0 }, config, settings: DEFAULT_SETTINGS });
    const task = taskWith({ record: ended("Succeeded"), conditions: ["Succeeded"] });
    const expired = taskWith({ record: ended("Succeeded", {}, "Nothing is left."), conditions: ["Succeeded"] });
    expect(kind.settledStateOfObject(task).expiresAt).toBe(EXPIRES_AT);
    expect(runOf(task, EXPIRES_AT - 1).spec.podGC).toBeUndefined();
    expect(runOf(task, EXPIRES_AT).spec.podGC).toMatchObject({ strategy: "OnWorkflowCompletion" });
    expect(kind.settledStateOfObject(expired).expiresAt).toBeUndefined();
    expect(kind.settledStateOfObject(taskWith({ record: ended("Succeeded") }))).toBeUndefined();
  });
});

describe("the conditions", () => {
  test.each([
    ["main: OOMKilled (exit code 137)", "OOMKilled", "137", "OOMKilled", "Failed with exit code: 137"],
    ["preempted", "PreemptionByScheduler", "143", "PreemptionByScheduler", "preempted"],
    ["no room", "OutOfephemeral-storage", undefined, "OutOfephemeral_storage", "no room"],
    ["odd", "42|", undefined, "Error", "odd"],
    ["odd", "TaskCanceled", undefined, "Error", "odd"],
  ])("report %j with the reason %s", (evidence, verdict, exitCode, reason, message) => {
    const node = { message: `${evidence} [fault: User, reason: ${verdict}]`, outputs: { exitCode } };
    const { conditions } = statusDueFor(taskWith({ record: ended("Failed", node) }), 0);
    const ends = conditions.filter(({ type }) => type === "Failed" || type === "Succeeded");
    expect(ends).toEqual([
      { type: "Failed", status: "True", reason, message, lastTransitionTime: ENDED_AT, observedGeneration: 1 },
    ]);
  });

  test("do not say Failed between a pod that never began and its replacement", () => {
    const { nodes } = ended("Failed", { message: "gone [fault: System, reason: PodDeleted, never began]" }).status;
    const status = {
      ...RUNNING,
      nodes: { ...nodes, "t-1": { id: "t-1", name: "t(1)", type: "Pod", phase: "Running" } },
    };
    expect(typesOf(statusDueFor(taskWith({ record: { status } }), 0))).toEqual(["Initialized", "Started", "Ready"]);
  });

  test.each([
    ["is being deleted", { record: ended("Failed"), metadata: { deletionTimestamp: ENDED_AT } }],
    ["was ceded", { record: { ...ended("Error"), ceded: true } }],
    ["has another ending", { record: ended("Failed"), conditions: ["Succeeded"] }],
  ])("are left as they are on a task that %s", (_, parts) => {
    expect(statusDueFor(taskWith(parts), 0)).toBeUndefined();
  });
});

test("a task says what its pod waits for, and only for as long as it does", () => {
  const withNode = (node) => {
    const nodes = { t: { id: "t", name: "t", type: "Pod", phase: "Pending", ...node } };
    return taskWith({ record: { status: { ...RUNNING, nodes } }, conditions: ["Initialized"] });
  };
  expect(statusDueFor(withNode({ message: "ContainerCreating" }), 0)).toBeUndefined();
  const waiting = withNode({ message: "Creating pod: exceeded quota" });
  const status = statusDueFor(waiting, 0);
  expect(status.conditions).toContainEqual(
    expect.objectContaining({ type: "Waiting", message: "Creating pod: exceeded quota" }),
  );
  expect(statusDueFor({ ...waiting, status }, 0)).toBeUndefined();
  expect(typesOf(statusDueFor({ ...withNode({ phase: "Running" }), status }, 0))).toEqual([
    "Initialized",
    "Started",
    "Ready",
  ]);
});
