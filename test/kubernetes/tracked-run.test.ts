import { expect, test } from "vitest";
import { TrackedRun } from "../../src/backends/kubernetes/controller/tracked-run.ts";
import { workflowKind } from "../../src/backends/kubernetes/controller/workflow-kind.ts";
import { DEFAULT_SETTINGS } from "../../src/model/run/settings.ts";
import { metadataOf, scriptedApi, workflowObject } from "./scripted-api.ts";

const running = (resourceVersion) => workflowObject({ phase: "Running" }, { resourceVersion });

function ended(resourceVersion, spec = {}) {
  const conditions = [{ type: "CleanedUp", status: "True" }];
  const status = { phase: "Succeeded", finishedAt: "2030-01-01T00:00:00Z", conditions };
  const labels = { "workflows.argoproj.io/completed": "true" };
  const annotations = { "wakeless.dev/projection": JSON.stringify({ uid: "run-uid", generation: 2 }) };
  return { ...workflowObject(status, { resourceVersion, labels, annotations, generation: 2 }), spec };
}

const latePod = {
  kind: "Pod",
  metadata: metadataOf("late", { finalizers: ["wakeless.dev/result"] }),
  spec: { schedulingGates: [{ name: "wakeless.dev/recorded" }] },
  status: { phase: "Pending" },
};

function tracked() {
  const { clock, time, settle } = scriptedApi();
  const state = { ready: true, forgotten: false, errors: [] };
  const reconcilers = [];
  const tracking = {
    clock,
    log: { error: ({ err }) => state.errors.push(err.message) },
    settings: DEFAULT_SETTINGS,
    backoff: { initialDelayMs: 1000, maxDelayMs: 1000 },
    isReady: () => state.ready,
    crashed: () => undefined,
    settled: () => undefined,
    forget: () => (state.forgotten = true),
  };
  const kind = {
    ...workflowKind(tracking),
    createReconciler: (_, handover) => {
      const reconciler = { told: [], ...handover };
      reconciler.finished = new Promise((resolve) => (reconciler.finish = (last) => resolve({ run: last })));
      for (const method of ["start", "runChanged", "childChanged", "childGone", "resync", "halt"]) {
        reconciler[method] = (...args) => reconciler.told.push([method, ...args]);
      }
      reconcilers.push(reconciler);
      return { reconciler, read: (object) => object };
    },
  };
  const run = new TrackedRun(metadataOf("run"), kind, tracking);
  const show = (object) => run.runChanged(object, object.metadata.resourceVersion);
  return { run, show, reconcilers, state, time, settle };
}

test.each([
  ["was stored before there were records", { annotations: {} }],
  ["has been edited", { generation: 3 }],
])("a run that looks settled gets a reconciler if it %s", async (_, fields) => {
  const { show, reconcilers, time } = tracked();
  const object = ended("5");
  show({ ...object, metadata: { ...object.metadata, ...fields } });
  await time.runFor(2000);
  expect(reconcilers).toHaveLength(1);
});

test("a new run starts from the watched copy, and later versions are passed on unread", () => {
  const { run, show, reconcilers } = tracked();
  show(running("5"));
  run.runChanged("not even an object", "6");
  expect(reconcilers.map(({ told }) => told)).toEqual([
    [
      ["start", running("5")],
      ["runChanged", "6"],
    ],
  ]);
});

test("no reconciler starts until the watches have listed, and then it loads the run afresh", () => {
  const { run, show, reconcilers, state } = tracked();
  state.ready = false;
  show(running("5"));
  expect(reconcilers).toEqual([]);
  state.ready = true;
  run.proceed();
  expect(reconcilers[0].told).toEqual([["start", undefined]]);
});

test("old echoes do not wake a finished run, but a retry by hand does", async () => {
  const { show, reconcilers, settle } = tracked();
  show(running("5"));
  reconcilers[0].finish(ended("10"));
  await settle();
  show(running("9"));
  expect(reconcilers).toHaveLength(1);
  show(running("11"));
  expect(reconcilers).toHaveLength(2);
});

test.each([
  ["a newer version", ({ show }) => show(running("11"))],
  ["a late pod", ({ run }) => run.childChanged(latePod)],
  ["a deletion", ({ run }) => run.runGone()],
])("news of %s is not lost as the reconciler finishes", async (_, tell) => {
  const world = tracked();
  world.show(running("5"));
  world.reconcilers[0].finish(ended("10"));
  tell(world);
  await world.settle();
  expect(world.reconcilers).toHaveLength(2);
});

test("a run that has settled needs no reconciler until its time to live has passed", async () => {
  const { show, reconcilers, time } = tracked();
  show(ended("5", { ttlStrategy: { secondsAfterCompletion: 60 } }));
  await time.runFor(59_000);
  expect(reconcilers).toHaveLength(0);
  await time.runFor(2000);
  expect(reconcilers).toHaveLength(1);
});

test("a run that is deleted that has settled is forgotten, timer and all", async () => {
  const { run, show, reconcilers, state, time } = tracked();
  show(ended("5", { ttlStrategy: { secondsAfterCompletion: 60 } }));
  run.runGone();
  await time.runFor(120_000);
  expect({ reconcilers, forgotten: state.forgotten }).toEqual({ reconcilers: [], forgotten: true });
});

test("a reconciler that throws is halted, and replaced after a pause", async () => {
  const { run, show, reconcilers, state, time } = tracked();
  show(running("5"));
  reconcilers[0].childChanged = () => {
    throw new Error("a bug");
  };
  run.childChanged(latePod);
  show(running("6"));
  expect(reconcilers.map(({ told }) => told.at(-1))).toEqual([["halt"]]);
  await time.runFor(1000);
  expect(reconcilers).toHaveLength(2);
  expect(state.errors).toEqual(["a bug"]);
});

test("a run that passes to another instance is halted and forgotten", async () => {
  const { run, show, reconcilers, state, time } = tracked();
  show(running("5"));
  run.runGone();
  reconcilers[0].onForeign();
  reconcilers[0].finish(running("5"));
  await time.runFor(10_000);
  expect(reconcilers.map(({ told }) => told.at(-1))).toEqual([["halt"]]);
  expect(state).toMatchObject({ forgotten: true, errors: [] });
});

test("a run that is left alone has no reconciler until it changes", async () => {
  const { show, reconcilers, time } = tracked();
  show(running("5"));
  reconcilers[0].onLeftAlone();
  await time.runFor(60_000);
  expect(reconcilers.map(({ told }) => told.at(-1))).toEqual([["halt"]]);
  show(running("6"));
  expect(reconcilers).toHaveLength(2);
});
