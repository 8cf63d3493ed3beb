import { describe, expect, test, vi } from "vitest";
import { applyRequest } from "../../src/engine/edits/requests.ts";
import { executorTaskOf } from "../../src/model/children/executor-task.ts";
import { RecordedRun } from "../../src/model/record/recorded-run.ts";
import type { StoredRun } from "../../src/model/run/stored-run.ts";
import { resourcesOf } from "../../src/views/ledger.ts";
import { claim, conditionOf, shell, workflow } from "../support/workflows.ts";
import { outcomeOf, step, steps, timetableOf } from "./builders.ts";
import { type Options, play, Stage } from "./stage.ts";

const STORE = { endpoint: "store.test", bucket: "runs" };
const settings = { artifactRepository: { s3: STORE }, podDeleteDelayMs: 0 };
const COLLECT_PODS = { podGC: { strategy: "OnPodCompletion" } };
const COLLECT_ARTIFACTS = { artifactGC: { strategy: "OnWorkflowCompletion" } };
const saving = (fields = {}) => ({ outputs: { artifacts: [{ name: "out", path: "/out", ...fields }] } });

const entriesOf = ({ status }: StoredRun, kind?: string) =>
  Object.values(status?.ledger ?? {}).filter((entry) => (kind ?? entry.kind) === entry.kind);
const statesOf = (run: StoredRun, kind?: string) => entriesOf(run, kind).map(({ name, state }) => `${name} ${state}`);
const deletedKeysOf = ({ starts }: Stage) => starts.flatMap(({ manifest }) => executorTaskOf(manifest)?.keys ?? []);
const cleanupOf = (run: StoredRun) => conditionOf(run, "CleanedUp")?.message;
const request = (change: object) => (run: StoredRun) => Object.assign(run, applyRequest(run, change, 0));
const abandon = request({ change: "abandon", names: [] });

/** Gives each action, with the ledger as it was when the action was taken. */
function witness(manifest: { spec: unknown }, options: Options = {}) {
  const seen: [string, string[]][] = [];
  const stage: Stage = new Stage(manifest, {
    settings,
    ...options,
    refuse: (action) =>
      void seen.push([`${action.type} ${(action.manifest ?? action.child)?.kind}`, statesOf(stage.run)]),
  });
  stage.finish();
  return { stage, before: (action: string) => seen.find(([each]) => each === action)?.[1] };
}

test("each thing has its entry before it can do anything, and keeps it once it is gone", () => {
  const spec = {
    ...COLLECT_PODS,
    ...COLLECT_ARTIFACTS,
    volumeClaimTemplates: [claim("work")],
    podDisruptionBudget: {},
  };
  const { stage, before } = witness(workflow([shell("main", "true", saving())], spec));
  expect(before("create PersistentVolumeClaim")).toEqual(["wf-work owed", "wf owed"]);
  expect(before("ungate Pod")).toEqual(["wf-work owed", "wf owed", "wf owed", "wf/wf/out.tgz owed"]);
  expect(entriesOf(stage.run).map(({ state }) => state)).toEqual(Array(5).fill("gone"));
  expect(entriesOf(stage.run, "Artifact")).toMatchObject([{ store: { s3: STORE } }]);
});

test.for([
  [5, 0],
  [60, 1],
])("a pod that goes during a step of %i seconds costs %i writes of its own", ([seconds, count], { onTestFinished }) => {
  const writes = vi.spyOn(RecordedRun.prototype, "entriesFor");
  onTestFinished(() => writes.mockRestore());
  new Stage(steps([[step("a")], [step("b")]], {}, COLLECT_PODS), {
    settings: { podDeleteDelayMs: 2000 },
    behave: () => ({ seconds }),
  }).finish();
  const ofLedger = writes.mock.results.filter(
    ({ value }) => value.length && value.every(({ type }) => type === "ledger"),
  );
  expect(ofLedger).toHaveLength(count);
});

describe("a pod that cannot be deleted", () => {
  const manifest = workflow([shell("main", "true")], COLLECT_PODS);
  const refuse: Options["refuse"] = ({ type }, second) =>
    type === "delete" && second < 30 ? { kind: "denied", message: "frozen" } : undefined;

  test("is blocked, and a restart does not change since when", () => {
    const notes = [];
    const note = (run: StoredRun) => void notes.push([cleanupOf(run), entriesOf(run)[0].since]);
    const stage = new Stage(manifest, { settings, refuse, edits: { 1.2: note, 1.6: note } }).finish();
    const message = "Blocked: pod wf: it could not be deleted: frozen (since 2030-01-01T00:00:01Z)";
    expect(notes).toEqual(Array(2).fill([message, Date.parse("2030-01-01T00:00:01Z")]));
    expect(cleanupOf(stage.run)).toBe("Nothing is left.");
  });

  test("is left, without our finalizer, once it is abandoned", () => {
    const stage = new Stage(manifest, {
      behave: () => ({ seconds: 100 }),
      refuse: ({ type }) => (["stop", "delete"].includes(type) ? { kind: "denied", message: "frozen" } : undefined),
      edits: {
        5: (run) => (run.status.gap = "it is cut short"),
        7: (run) => (run.metadata.deletionTimestamp = "2030-01-01T00:00:07Z"),
        10: abandon,
      },
    }).finish();
    expect([cleanupOf(stage.run), stage.run.metadata.finalizers]).toEqual(["Abandoned: pod wf.", []]);
    expect([...stage.cache.present()]).toMatchObject([{ metadata: { finalizers: [] }, status: { phase: "Running" } }]);
  });
});

describe("artifacts", () => {
  test("that a step turns out not to have stored are not owed", () => {
    const stage = play(workflow([shell("main", "true", saving({ optional: true }))], COLLECT_ARTIFACTS), {
      settings,
      behave: () => ({ capture: () => ({ transfers: { out: "missing" }, outputs: { files: [] } }) }),
    });
    expect([outcomeOf(stage), statesOf(stage.run, "Artifact"), stage.starts.length]).toEqual(["Succeeded", [], 1]);
  });

  test.each([
    ["Never", "OnWorkflowCompletion", ["wf/wf-save"]],
    ["OnWorkflowCompletion", "Never", []],
  ])("follow an edit of the run's strategy from %s to %s", (first, then, folders) => {
    const manifest = steps([[step("a", { template: "save" })], [step("b")]], {}, { artifactGC: { strategy: first } }, [
      shell("save", "true", saving()),
    ]);
    const stage = play(manifest, {
      settings,
      behave: (name) => ({ seconds: name.endsWith("b") ? 10 : 1 }),
      edits: { 5: (run) => (run.spec = { ...run.spec, artifactGC: { strategy: then } }) },
    });
    expect(deletedKeysOf(stage).map((key) => key.replace(/-\d+\/.*/, ""))).toEqual(folders);
  });

  test("are not deleted for a step that was cut off, if another keeps the same key for good", () => {
    const s3 = { key: "{{workflow.uid}}/shared" };
    const manifest = steps(
      [[step("a", { template: "keep" })], [step("b", { template: "save" })]],
      {},
      COLLECT_ARTIFACTS,
      [shell("keep", "true", saving({ s3, artifactGC: { strategy: "Never" } })), shell("save", "true", saving({ s3 }))],
    );
    const stage = play(manifest, {
      settings,
      behave: (name) => ({ seconds: name.endsWith("b") ? 60 : 1 }),
      edits: { 5: (run) => (run.spec = { ...run.spec, shutdown: "Terminate" }) },
    });
    expect(deletedKeysOf(stage)).toEqual([]);
    expect(resourcesOf(stage.run, []).filter(({ kind }) => kind === "Artifact")).toMatchObject([
      { name: "uid-1/shared", state: "retained", reason: "artifactGC is Never" },
    ]);
  });

  test("of more than a thousand attempts that a retry takes back are all deleted with the run", () => {
    const spec = { artifactGC: { strategy: "OnWorkflowDeletion" } };
    const save = shell("save", "true", { ...saving(), retryStrategy: { limit: 1 } });
    const stage = new Stage(
      steps([[step("a", { template: "save", withSequence: { count: 510 } })]], {}, spec, [save]),
      {
        settings,
        behave: () => ({ exitCode: stage.run.status.retries ? 0 : 1 }),
      },
    );
    stage.finish();
    request({ change: "retry" })(stage.run);
    stage.finish().run.metadata.deletionTimestamp = "2030-01-01T01:00:00Z";
    expect(new Set(deletedKeysOf(stage.finish())).size).toBe(1020);
    expect(stage.run.metadata.finalizers).toEqual([]);
  });
});

describe("what a teardown needs", () => {
  const mount = { container: { volumeMounts: [{ name: "work", mountPath: "/work" }] } };
  const tornDown = (strategy: string, spec = {}) => {
    const artifacts = [{ name: "state", s3: { key: "state" } }];
    const teardown = { template: "undo", strategy, arguments: { artifacts } };
    return workflow(
      [
        shell("main", "true", { ...saving({ s3: { key: "state" } }), teardown }),
        shell("undo", "true", { ...mount, inputs: { artifacts: [{ name: "state", path: "/state" }] } }),
      ],
      { ...COLLECT_ARTIFACTS, volumeClaimTemplates: [claim("work"), claim("spare")], ...spec },
    );
  };
  const sharedOf = (run: StoredRun) => [...statesOf(run, "PersistentVolumeClaim"), ...statesOf(run, "Artifact")];

  test("stays while it is blocked, when all else goes, and so does only the pod of its last try", () => {
    let during;
    const stage: Stage = new Stage(tornDown("OnWorkflowCompletion"), {
      settings,
      behave: (name) => ({ exitCode: name.startsWith("@") && stage.second < 20 ? 1 : 0 }),
      edits: { 18: (run) => (during = sharedOf(run)) },
    });
    stage.finish();
    expect(during).toEqual(["wf-work owed", "wf-spare gone", "state owed"]);
    expect(sharedOf(stage.run)).toEqual(["wf-work gone", "wf-spare gone", "state gone"]);
    expect([...stage.cache.present()].map(({ status }) => status.phase)).toEqual(["Succeeded", "Succeeded"]);
  });

  test("is retained with it, and goes after it when the run is deleted", () => {
    const stage = play(tornDown("OnWorkflowDeletion"), { settings });
    expect(sharedOf(stage.run)).toEqual(["wf-work retained", "wf-spare gone", "state retained"]);
    stage.run.metadata.deletionTimestamp = "2030-01-01T01:00:00Z";
    stage.finish(true);
    expect(
      stage.steps.slice(1).map((name) => name.replace(/^@.*/, "teardown").replace(/.*artgc.*/, "artifacts")),
    ).toEqual(["teardown", "artifacts"]);
    expect([[...stage.cache.present()], stage.run.metadata.finalizers]).toEqual([[], []]);
  });
});

describe("a plugin's task", () => {
  const using = (fields = {}) =>
    steps([[step("a", { template: "job" })], [step("b")]], {}, {}, [{ name: "job", plugin: { queue: {} }, ...fields }]);
  const down =
    (operation: string): Options["refuse"] =>
    (action) =>
      action.call?.operation === operation ? { kind: "transient", message: "down" } : undefined;

  test("that cannot be finalized is blocked, and the run goes on once it is abandoned", () => {
    let during;
    const stage = new Stage(using(), {
      plugin: () => ({ phase: "Succeeded" }),
      refuse: down("finalize"),
      edits: { 4: (run) => (during = cleanupOf(run)), 9: abandon },
    }).finish();
    expect(during).toBe("Blocked: plugin task wf[0].a: down (since 2030-01-01T00:00:00Z)");
    expect([outcomeOf(stage), timetableOf(stage)]).toEqual(["Succeeded", { "[1].b": 9 }]);
    expect(cleanupOf(stage.run)).toContain("Abandoned: plugin task wf[0].a.");
  });

  test("that cannot be aborted can be abandoned too, and is then never called again", () => {
    const stage = new Stage(using({ timeout: "5s" }), {
      plugin: () => ({ phase: "Running", recheckAfterMs: 60_000 }),
      refuse: down("abort"),
      edits: { 9: abandon },
    }).finish();
    expect([stage.run.status.phase, stage.second, stage.pluginCalls.length]).toEqual(["Failed", 9, 1]);
    expect(statesOf(stage.run)).toEqual(["wf[0].a abandoned"]);
  });

  test("of a teardown that is abandoned is aborted and finalized", () => {
    const templates = [
      shell("main", "true", { teardown: { template: "job" } }),
      { name: "job", plugin: { queue: {} } },
    ];
    const stage = new Stage(workflow(templates), {
      plugin: () => ({ phase: "Running", recheckAfterMs: 60_000 }),
      edits: {
        9: (run) => request({ change: "abandon", names: [`Teardown/${entriesOf(run, "Teardown")[0].name}`] })(run),
      },
    }).finish();
    expect(stage.pluginCalls.map(({ operation }) => operation)).toEqual(["handle", "abort", "finalize"]);
  });
});
