import { describe, expect, it } from "vitest";
import { retryRun } from "../../src/engine/edits/retry.ts";
import { formatTime } from "../../src/expression/time.ts";
import { executorTaskOf } from "../../src/model/children/executor-task.ts";
import { transferRequestOf } from "../../src/model/children/transfers.ts";
import { shell, workflow } from "../support/workflows.ts";
import { type Options, Stage } from "./stage.ts";

const SIGNATURE = "wakeless.dev/status-of";
const settings = {
  artifactRepository: { s3: { endpoint: "store", bucket: "b", keyFormat: "{{workflow.uid}}/{{pod.name}}" } },
};
const ON_DELETION = { artifactGC: { strategy: "OnWorkflowDeletion" } };
const out = { artifacts: [{ name: "out", path: "/out" }] };

function pipeline(spec: object, build = {}, argument = {}) {
  const artifacts = [{ name: "out", from: "{{steps.build.outputs.artifacts.out}}", ...argument }];
  const steps = [[{ name: "build", template: "build" }], [{ name: "use", template: "use", arguments: { artifacts } }]];
  const templates = [
    { name: "main", steps },
    { ...shell("build", "true"), outputs: out, ...build },
    { ...shell("use", "true"), inputs: out, outputs: out },
  ];
  return workflow(templates, spec);
}

function stageAs(uid: string, manifest: { spec: unknown }, options: Options = {}) {
  const stage = new Stage(manifest, { settings, ...options });
  stage.run.metadata.uid = uid;
  return stage;
}

/** The runs under whose UIDs its deletion deletes a key. */
function ownersHitByDeleting(stage: Stage): string[] {
  stage.run.metadata.deletionTimestamp = stage.run.status.finishedAt;
  const keys = stage.finish().starts.flatMap(({ manifest }) => executorTaskOf(manifest)?.keys ?? []);
  expect(stage.run.metadata.finalizers).toEqual([]);
  return keys.map((key) => key.split("/")[0]);
}

describe.each(["signed", "unsigned"])("a status that is %s", (kind) => {
  const failing = { behave: (step: string) => ({ exitCode: step.endsWith("use") ? 1 : 0 }) };
  function original() {
    const stage = stageAs("original", pipeline(ON_DELETION), failing).finish();
    if (kind === "unsigned") delete stage.run.metadata.annotations[SIGNATURE];
    return stage;
  }
  function copy() {
    const stage = stageAs("copy", pipeline(ON_DELETION));
    const { run } = original();
    const creationTimestamp = formatTime(Date.parse(run.status.finishedAt));
    stage.run = { ...run, metadata: { ...run.metadata, uid: "copy", creationTimestamp } };
    return stage;
  }

  it("has its artifacts collected with its own run", () => {
    expect(ownersHitByDeleting(original())).toEqual(["original", "original"]);
  });

  it("says whether its run may have stored objects without a mark", () => {
    const stage = original();
    ownersHitByDeleting(stage);
    const { owner } = executorTaskOf(stage.starts.at(-1).manifest);
    expect(owner).toEqual({ uid: "original", hasUnmarked: kind === "unsigned" });
  });

  it("has none collected with a copy", () => {
    expect(ownersHitByDeleting(copy())).toEqual([]);
  });

  it("has only the new ones collected with a copy that was retried", () => {
    const stage = copy();
    stage.run = retryRun(stage.run, { parameters: new Map() }, Date.parse(stage.run.status.startedAt)).run;
    expect(stage.finish(true).run.status.phase).toBe("Succeeded");
    expect(ownersHitByDeleting(stage)).toEqual(["copy"]);
  });
});

describe("a cache entry", () => {
  const memoize = { key: "k", cache: { configMap: { name: "builds" } } };
  const after = ({ caches }: Stage, spec = {}, options: Options = {}) =>
    stageAs("later", pipeline(spec, { memoize }), { objects: caches, ...options }).finish();
  const isHit = (stage: Stage) => stage.node("[0].build").memoizationStatus.hit;
  const first = () => stageAs("first", pipeline({}, { memoize })).finish();

  it("goes once a step has failed to fetch its artifacts", () => {
    const terminated = { exitCode: 1, reason: "Error", message: "nothing is stored at s3://b/k" };
    const status = { phase: "Failed", initContainerStatuses: [{ name: "wakeless-fetch", state: { terminated } }] };
    const poisoned = after(first(), {}, { behave: () => ({ story: { 1: { status } } }) });
    expect([isHit(poisoned), poisoned.run.status.phase, poisoned.caches.length]).toEqual([true, "Failed", 1]);
    expect(isHit(after(poisoned))).toBe(false);

    const again = stageAs("later", poisoned.run, { objects: poisoned.caches });
    again.run = retryRun(poisoned.run, { parameters: new Map() }, Date.parse(poisoned.run.status.startedAt)).run;
    expect(again.finish().steps).toEqual(["[0].build", "[1].use"]);
  });

  it.each([
    ["{{workflow.uid}}/out", true],
    ["{{pod.name}}.tgz", true],
    ["by-name/{{workflow.name}}", true],
    ["fixed/out", false],
  ])("whose artifact is collected from the key %s is lent: %s", (key, isLent) => {
    const outputs = { artifacts: [{ ...out.artifacts[0], s3: { key } }] };
    const owner = stageAs("first", pipeline(ON_DELETION, { memoize, outputs })).finish();
    expect(isHit(after(owner, ON_DELETION, { objects: [...owner.caches, owner.run] }))).toBe(isLent);
  });

  it("makes an optional input require its artifact, or the folder that a subPath is part of", () => {
    const outputs = { artifacts: [{ ...out.artifacts[0], archive: { none: {} }, s3: { key: "tree" } }] };
    const runWith = (argument: object, objects = []) =>
      stageAs("any", pipeline({}, { memoize, outputs }, { optional: true, ...argument }), { objects }).finish();
    const inputOf = ({ starts }: Stage) => transferRequestOf(starts.at(-1).manifest).inputs[0];
    const miss = runWith({});
    expect(inputOf(miss).optional).toBe(true);
    expect(inputOf(runWith({}, miss.caches)).optional).toBe(false);
    expect(inputOf(runWith({ subPath: "a" }, miss.caches))).toMatchObject({ optional: true, partOf: "tree" });
  });

  it("that does not say how long its artifacts last is a hit only where none are collected", () => {
    const former = first();
    const [{ data }] = former.caches;
    data.k = JSON.stringify({ ...JSON.parse(data.k), artifactGC: undefined });
    expect([isHit(after(former)), isHit(after(former, ON_DELETION))]).toEqual([true, false]);
  });
});
