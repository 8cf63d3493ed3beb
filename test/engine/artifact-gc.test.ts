import { describe, expect, it } from "vitest";
import { settledStateOf } from "../../src/engine/cleanup/settled.ts";
import { Engine } from "../../src/engine/engine.ts";
import { ChildCache } from "../../src/engine/state/child-cache.ts";
import { formatTime } from "../../src/expression/time.ts";
import { keyOf } from "../../src/model/children/child.ts";
import { executorTaskOf } from "../../src/model/children/executor-task.ts";
import { DEFAULT_SETTINGS } from "../../src/model/run/settings.ts";
import { keyOfAction } from "../../src/reconciler/perform.ts";
import { conditionOf, nodesOf } from "../support/workflows.ts";
import { Journal } from "./journal.ts";

const START = Date.UTC(2030, 0, 1);
const HOUR_MS = 3_600_000;
const REPOSITORY = { s3: { endpoint: "store", bucket: "bucket", keyFormat: "x" } };
const COMPLETION = { strategy: "OnWorkflowCompletion" };
const DELETION = { strategy: "OnWorkflowDeletion" };
const STORE_IS_DOWN = { exitCode: 64, message: "the store is down" };

const stored = (key: string, artifactGC?: object, fields = {}) => ({ name: "out", s3: { key }, artifactGC, ...fields });

/** A run that has just ended, with one step for each artifact. Its spec has no templates, and so is not valid. */
class EndedRun {
  run;
  now = START;
  readonly pods = [];
  readonly events = [];
  readonly deletedKeys: string[] = [];
  readonly cache = new ChildCache();
  /** How each pod ends. `waiting` keeps it Pending. */
  ending: (manifest) => object = () => ({ exitCode: 0 });
  refusal;
  #version = 0;

  constructor(spec: object, artifacts: object[], nodeFields = {}) {
    const nodes = artifacts.map((artifact, index) => {
      const id = `n${index}`;
      return [id, { id, name: id, type: "Pod", phase: "Succeeded", outputs: { artifacts: [artifact] }, ...nodeFields }];
    });
    this.run = {
      apiVersion: "argoproj.io/v1alpha1",
      kind: "Workflow",
      metadata: { ...this.#identity(), name: "wf", namespace: "ns", finalizers: ["wakeless.dev/cleanup"] },
      spec,
      status: {
        phase: "Succeeded",
        finishedAt: formatTime(START),
        nodes: Object.fromEntries(nodes),
        artifactRepositoryRef: { artifactRepository: REPOSITORY },
      },
    };
  }

  get cleanedUp() {
    const { status, message } = conditionOf(this.run, "CleanedUp");
    return `${status}: ${message}`;
  }

  delete() {
    this.run.metadata.deletionTimestamp = formatTime(this.now);
    return this;
  }

  /** Until it is settled, or an hour has passed. */
  drive({ restarts = false } = {}) {
    const until = this.now + HOUR_MS;
    const journal = new Journal(this.run);
    let engine = this.#restart(journal);
    while (this.now < until) {
      const { effects, wakeAt = until, isSettled } = engine.advance(this.now);
      journal.write(engine.record);
      journal.check(this.run);
      this.events.push(...engine.record.takeStoredEvents(Infinity).flatMap((news) => news.event ?? []));
      if (isSettled) break;
      const due = effects.filter(([, effect]) => effect);
      for (const [subject, { action }] of due) {
        const refusal = action.type === "create" && this.refusal ? { ...this.refusal, action: "create" } : undefined;
        if (refusal) this.now += 60_000;
        else this.#perform(action, engine);
        engine.attempted(subject, keyOfAction(action), refusal);
      }
      if (due.length === 0) this.now = wakeAt;
      if (restarts) engine = this.#restart(journal);
    }
    return this;
  }

  #restart(journal: Journal) {
    this.run = journal.open();
    const { run, cache, now } = this;
    return new Engine({ run, cache, now, settings: DEFAULT_SETTINGS, random: Math.random });
  }

  #identity() {
    const version = String(++this.#version);
    return { uid: `uid-${version}`, resourceVersion: version, creationTimestamp: formatTime(this.now) };
  }

  #perform(action, engine: Engine) {
    if (action.type === "relist") return this.cache.clearExpectations();
    if (action.type === "delete") return this.cache.remove(action.child) && engine.childGone(action.child);
    const { manifest } = action;
    const { waiting, ...end } = this.ending(manifest);
    const { keys, trees } = executorTaskOf(manifest);
    if (end.exitCode === 0) this.deletedKeys.push(...keys, ...trees.map((key) => `${key}/**`));
    const state = waiting ? { waiting } : { terminated: { ...end, finishedAt: formatTime(this.now) } };
    const status = {
      phase: waiting ? "Pending" : end.exitCode ? "Failed" : "Succeeded",
      containerStatuses: [{ name: "main", state }],
    };
    const pod = { ...manifest, metadata: { ...manifest.metadata, ...this.#identity() }, status };
    this.pods.push(pod);
    this.cache.put(pod);
    engine.childChanged(keyOf(pod));
  }
}

describe.each([{ restarts: false }, { restarts: true }])("artifactGC, with restarts: $restarts", (how) => {
  it("deletes each artifact when its strategy says so, and holds the run until then", () => {
    const ended = new EndedRun({ artifactGC: COMPLETION }, [
      stored("now"),
      stored("folder", undefined, { archive: { none: {} } }),
      stored("later", DELETION),
      stored("never", { strategy: "Never" }),
      { name: "optional and missing" },
    ]).drive(how);
    expect(ended.deletedKeys).toEqual(["now", "folder/**"]);
    expect(nodesOf(ended.run).map(({ outputs }) => outputs.artifacts[0].deleted ?? false)).toEqual([
      true,
      true,
      false,
      false,
      false,
    ]);
    expect(ended.cleanedUp).toBe(
      "True: Retained until the run is deleted: 1 artifact (artifactGC is OnWorkflowDeletion).",
    );
    expect(ended.run.metadata.finalizers).toEqual(["wakeless.dev/artifacts"]);
    expect(settledStateOf(ended.run)).toBeDefined();
    expect(settledStateOf(ended.delete().run)).toBeUndefined();

    ended.drive(how);
    expect(ended.deletedKeys).toEqual(["now", "folder/**", "later"]);
    expect(ended.pods.map(({ metadata }) => metadata.name.replace(/\d+$/, ""))).toEqual([
      "wf-artgc-wfcomp-",
      "wf-artgc-wfdel-",
    ]);
    expect([ended.run.metadata.finalizers, [...ended.cache.present()]]).toEqual([[], []]);
  });

  it("shares many keys among pods whose annotations fit", () => {
    const keys = Array.from({ length: 3000 }, (_, index) => `${"ü".repeat(120)}/${index}`);
    const ended = new EndedRun(
      { artifactGC: DELETION },
      keys.map((key) => stored(key)),
    )
      .delete()
      .drive(how);
    expect(ended.deletedKeys.toSorted()).toEqual(keys.toSorted());
    for (const { metadata } of ended.pods) expect(Buffer.byteLength(JSON.stringify(metadata))).toBeLessThan(256 * 1024);
    expect(ended.run.metadata.finalizers).toEqual([]);
  });

  it("says what blocks it, tries again ever more rarely, and finishes unaided", () => {
    const ended = new EndedRun({ artifactGC: COMPLETION }, [stored("a"), stored("b")]);
    ended.ending = () => STORE_IS_DOWN;
    ended.drive(how);
    expect(ended.cleanedUp).toBe(
      "False: Blocked: artifact a, and 1 more: the store is down (since 2030-01-01T00:00:00Z)",
    );
    expect(conditionOf(ended.run, "ArtifactGCError").message).toBe("a, and 1 more: the store is down");
    expect(ended.run.metadata.finalizers).toEqual(["wakeless.dev/cleanup", "wakeless.dev/artifacts"]);
    expect(ended.pods.length).toBe(13);

    ended.ending = () => ({ exitCode: 0 });
    expect(ended.drive(how).cleanedUp).toBe("True: Nothing is left.");
    expect([conditionOf(ended.run, "ArtifactGCError"), ended.run.metadata.finalizers]).toEqual([undefined, []]);
  });
});

describe("artifactGC", () => {
  it("does nothing without a strategy, for a cache hit, or to a key that another artifact keeps", () => {
    const runs = [
      new EndedRun({}, [stored("a")]),
      new EndedRun({ artifactGC: COMPLETION }, [stored("a")], { memoizationStatus: { hit: true } }),
      new EndedRun({ artifactGC: COMPLETION }, [stored("a")], { type: "Steps" }),
      new EndedRun({ artifactGC: COMPLETION }, [stored("a"), stored("a", { strategy: "Never" })]),
    ];
    for (const ended of runs) expect([ended.drive().pods, ended.run.metadata.finalizers]).toEqual([[], []]);
  });

  it("gives each pod its account, metadata and patch", () => {
    const artifactGC = {
      ...COMPLETION,
      podMetadata: { labels: { team: "{{workflow.parameters.team}}" }, annotations: { role: "shared" } },
      podSpecPatch: "containers: [{name: main, resources: {limits: {memory: 1Gi}}}]",
    };
    const spec = {
      artifactGC,
      serviceAccountName: "runner",
      arguments: { parameters: [{ name: "team", value: "ml" }] },
    };
    const own = { serviceAccountName: "sweeper", podMetadata: { annotations: { role: "own" } } };
    const { pods } = new EndedRun(spec, [stored("a"), stored("b", own)]).drive();
    expect(
      pods.map(({ metadata, spec }) => [spec.serviceAccountName, metadata.labels.team, metadata.annotations.role]),
    ).toEqual([
      ["runner", "ml", "shared"],
      ["sweeper", "ml", "own"],
    ]);
    expect(pods[0].spec.containers[0].resources).toEqual({ limits: { memory: "1Gi" } });
    expect(executorTaskOf(pods[0]).store).toEqual({ s3: { endpoint: "store", bucket: "bucket" } });
  });

  it("lets no failing batch hold up the others", () => {
    const artifacts = ["a", "b", "c", "d", "e", "f"].map((key) =>
      stored(key, { ...COMPLETION, serviceAccountName: key }),
    );
    const ended = new EndedRun({}, artifacts);
    ended.ending = ({ spec }) => (spec.serviceAccountName === "f" ? { exitCode: 0 } : STORE_IS_DOWN);
    expect(ended.drive().deletedKeys).toEqual(["f"]);
  });

  it.each([
    ["the store fails", { ending: () => STORE_IS_DOWN }, {}, "the store is down"],
    ["its pod is denied", { refusal: { kind: "denied", message: "no such account" } }, {}, "no such account"],
    ["its pod cannot start", { ending: () => ({ waiting: { reason: "ErrImagePull" } }) }, {}, "ErrImagePull"],
    ["its patch is wrong", {}, { podSpecPatch: "containers: 1" }, "artifactGC: "],
  ])("is blocked when %s, until forceFinalizerRemoval lists what it abandons", (_, world, settings, reason) => {
    const ended = Object.assign(new EndedRun({}, [stored("a"), stored("b")]), world);
    ended.run.status.storedWorkflowTemplateSpec = { artifactGC: { ...DELETION, ...settings } };
    ended.drive().delete().drive();
    expect(ended.cleanedUp).toMatch(new RegExp(`^False: Blocked: artifact a, and 1 more: .*${reason}`));
    expect(ended.run.metadata.finalizers).toEqual(["wakeless.dev/artifacts"]);

    ended.run.spec = { artifactGC: { forceFinalizerRemoval: true } };
    expect(ended.drive().drive().cleanedUp).toBe("True: Artifacts abandoned in their store: a, b.");
    expect(ended.events.filter((event) => event.reason === "ArtifactsAbandoned")).toMatchObject([
      { message: expect.stringMatching(new RegExp(`^Left in the store: a, b: .*${reason}`)) },
    ]);
    expect([ended.run.metadata.finalizers, [...ended.cache.present()]]).toEqual([[], []]);
  });

  it("deletes what a pod that was cut off may have stored, under keys that can only be its own", () => {
    const fields = { phase: "Failed", outputs: undefined };
    const ended = new EndedRun({ artifactGC: COMPLETION, podGC: { strategy: "OnPodCompletion" } }, [{}], fields);
    const outputs = ["wf/wf-step/a.tgz", "shared/b.tgz"].map((key) => ({ name: key.at(-5), path: "/p", s3: { key } }));
    const annotations = {
      "workflows.argoproj.io/node-name": "n0",
      "wakeless.dev/transfers": JSON.stringify({ inputs: [], outputs, logs: [] }),
    };
    const metadata = { name: "wf-step", uid: "step", resourceVersion: "1", annotations };
    ended.cache.put({ kind: "Pod", metadata, spec: { nodeName: "host" }, status: { phase: "Failed" } });
    expect(ended.drive({ restarts: true }).deletedKeys).toEqual(["wf/wf-step/a.tgz"]);
    expect(ended.run.status.ledger["Artifact/store/bucket/wf/wf-step/a.tgz"]).toMatchObject({ state: "gone" });
  });

  it("still owes what a namespace that is being deleted takes no pod for, until that is filed as a debt", () => {
    const ended = new EndedRun({ artifactGC: DELETION }, [stored("a")]).drive().delete();
    const message =
      'pods "x" is forbidden: unable to create new content in namespace ns because it is being terminated';
    ended.refusal = { kind: "denied", message };
    expect(ended.drive().cleanedUp).toMatch(/^False: Blocked: artifact a: .* being terminated/);
  });

  it("says that it cannot delete over HTTP, without showing the URL", () => {
    const ended = new EndedRun({ artifactGC: COMPLETION }, [
      { name: "out", http: { url: "https://store/x?token=t" } },
    ]).drive();
    expect(ended.cleanedUp).toBe("True: Artifacts abandoned in their store: n0/out.");
    expect(conditionOf(ended.run, "ArtifactGCError").message).toContain("cannot delete from an http location");
  });
});

it("a run that was retried does not take the pod of its earlier collection for this one's", () => {
  const namesAfter = (startedAt: string) => {
    const ended = new EndedRun({}, [stored("a", COMPLETION)]);
    ended.run.status.startedAt = startedAt;
    return ended.drive().pods.map(({ metadata }) => metadata.name);
  };
  const [first, second] = [namesAfter("2029-12-31T23:00:00Z"), namesAfter("2029-12-31T23:30:00Z")];
  expect(new Set([...first, ...second]).size).toBe(2);
});
