import { describe, expect, test } from "vitest";
import { transferRequestOf } from "../../../src/model/children/transfers.ts";
import { helping } from "../../suite/templates.ts";
import { shell, workflow } from "../../support/workflows.ts";
import { type Behaviour, type Options, play } from "../stage.ts";
import { exited, noting, running, showing, waiting } from "./statuses.ts";

const STORE = { endpoint: "store.test", bucket: "runs", accessKeySecret: { name: "keys", key: "id" } };
const ELSEWHERE = { endpoint: "other.test", bucket: "theirs" };
const REPORT = { name: "report", path: "/out/report.txt" };
const saving = (...artifacts: object[]) => ({ outputs: { artifacts } });

interface Setting extends Options {
  repository?: object | null;
  spec?: object;
  behaviour?: Behaviour;
}

function runStep(fields: object, { repository = { s3: STORE }, spec, behaviour, ...options }: Setting = {}) {
  const stage = play(workflow([shell("main", "true", { ...fields })], spec), {
    settings: { artifactRepository: repository ?? undefined },
    behave: () => behaviour,
    ...options,
  });
  return { stage, root: stage.node("")!, request: stage.starts[0] && transferRequestOf(stage.starts[0].manifest) };
}

describe("where an output goes", () => {
  test.each([
    ["by default", {}, {}, {}, { ...STORE, key: "wf/wf/report.tgz" }],
    ["unarchived", { archive: { none: {} } }, {}, {}, { ...STORE, key: "wf/wf/report.txt" }],
    [
      "under keyFormat",
      {},
      {},
      { keyFormat: "x/{{workflow.uid}}/{{pod.name}}/" },
      { ...STORE, key: "x/uid-1/wf/report.tgz" },
    ],
    ["under keyPrefix", {}, {}, { keyPrefix: "old" }, { ...STORE, key: "old/wf/wf/report.tgz" }],
    ["with only a key", { s3: { key: "{{pod.name}}.bin" } }, {}, {}, { ...STORE, key: "wf.bin" }],
    [
      "with a store of its own, which borrows no credentials",
      { s3: { ...ELSEWHERE, key: "k" } },
      {},
      {},
      { ...ELSEWHERE, key: "k" },
    ],
    [
      "under archiveLocation",
      {},
      { archiveLocation: { s3: { ...ELSEWHERE, key: "p" } } },
      {},
      { ...ELSEWHERE, key: "p/report.tgz" },
    ],
  ])("%s", (_, artifact, template, repository, s3) => {
    const fields = { ...saving({ ...REPORT, ...artifact }), ...template };
    const { request, root } = runStep(fields, { repository: { s3: { ...STORE, ...repository } } });
    expect(request?.outputs.map((output) => output.s3)).toEqual([s3]);
    const recorded = s3.bucket === STORE.bucket ? { key: s3.key } : s3;
    expect(root.outputs?.artifacts?.map((output) => output.s3)).toEqual([recorded]);
  });

  test.each([
    [saving(REPORT), null, /^outputs.artifacts.report: no artifact repository is configured/],
    [{ archiveLocation: { archiveLogs: true } }, null, /^archiveLogs: no artifact repository is configured/],
    [saving(REPORT), { s3: { ...STORE, keyFormat: "{{workflow.nothing}}" } }, /keyFormat: .*workflow.nothing/],
    [
      saving(...["/a/same", "/b/same"].map((path, index) => ({ name: `n${index}`, path, archive: { none: {} } }))),
      undefined,
      /^the artifacts n0 and n1 would both be stored at wf\/wf\/same$/,
    ],
  ])("no pod starts whose files could not be kept (%#)", (fields, repository, message) => {
    const { root, stage } = runStep(fields, { repository });
    expect([root.phase, root.message, stage.starts]).toEqual(["Error", expect.stringMatching(message), []]);
  });
});

test.each([
  [true, false, false, true],
  [false, true, false, true],
  [false, false, true, false],
  [false, undefined, true, true],
  [false, undefined, undefined, false],
])("archiveLogs of repository %s, template %s and workflow %s is %s", (repository, template, spec, isArchived) => {
  const { root } = runStep(
    { archiveLocation: { archiveLogs: template }, sidecars: [helping("proxy", "true")] },
    { repository: { s3: STORE, archiveLogs: repository }, spec: { archiveLogs: spec } },
  );
  expect(root.outputs?.artifacts).toEqual(
    isArchived ? [{ name: "main-logs", s3: { key: "wf/wf/main.log" } }] : undefined,
  );
});

test("inputs are completed from the repository, and shown to the containers that mirror main", () => {
  const artifacts = [
    { name: "keyed", path: "/in/keyed", mode: 0o600, s3: { key: "from/{{pod.name}}" } },
    { name: "absent", path: "/in/absent", optional: true },
  ];
  const sidecars = [helping("mirror", "true", { mirrorVolumeMounts: true }), helping("apart", "true")];
  expect(runStep({ inputs: { artifacts }, sidecars }).request).toEqual({
    inputs: [{ name: "keyed", path: "/in/keyed", mode: 0o600, s3: { ...STORE, key: "from/wf" } }],
    readers: ["main", "mirror"],
    owner: "uid-1",
    outputs: [],
    logs: [],
  });
});

test("a bucket with no endpoint is in a local run's folder, and otherwise on the repository's server", () => {
  const fields = { inputs: { artifacts: [{ name: "data", path: "/data", s3: { bucket: "other", key: "k" } }] } };
  const locationUnder = (s3: object) => runStep(fields, { repository: { s3 } }).request?.inputs[0]?.s3;
  expect(locationUnder({ keyFormat: "{{workflow.uid}}" })).toEqual({ key: "k" });
  expect(locationUnder(STORE)).toEqual({ ...STORE, bucket: "other", key: "k" });
});

describe("what comes back", () => {
  const answering = (transfers?: object) => ({ capture: () => ({ outputs: { files: [] }, transfers }) });

  test.each([
    [
      { report: "missing" },
      "outputs.artifacts.report: nothing is at /out/report.txt [fault: User, reason: OutputMissing]",
    ],
    [{ report: { failed: "403" } }, "outputs.artifacts.report: 403 [fault: Unknown, reason: UploadFailed]"],
    [
      { report: { failed: "503", fault: "System" } },
      "outputs.artifacts.report: 503 [fault: System, reason: UploadFailed]",
    ],
    [undefined, "outputs were lost: outputs.artifacts.report was not stored [fault: System, reason: OutputsLost]"],
  ])("%j makes a success an Error, and hides no failure of the step's own", (transfers, message) => {
    const { root } = runStep(saving(REPORT), { behaviour: answering(transfers) });
    expect([root.phase, root.message, root.outputs?.artifacts]).toEqual(["Error", message, undefined]);
    const failed = runStep(saving(REPORT), { behaviour: { ...answering(transfers), exitCode: 3 } });
    expect(failed.root.message).toMatch(/^main: Error \(exit code 3\)/);
  });

  test("optional excuses a file that is missing, and not an upload that fails", () => {
    const phaseAfter = (report: unknown) =>
      runStep(saving({ ...REPORT, optional: true }), { behaviour: answering({ report }) }).root.phase;
    expect(["missing", { failed: "403" }].map(phaseAfter)).toEqual(["Succeeded", "Error"]);
  });
});

describe("an upload", () => {
  const HOUR = 3600;
  const step = { ...saving(REPORT), sidecars: [helping("proxy", "true")] };
  const withSaver = (writer: { state: object }) =>
    showing({ main: exited(0, 5), proxy: running(), "wakeless-save": writer });
  const slow = {
    story: { 5: withSaver(running()), [HOUR]: withSaver(exited(0, HOUR)) },
    capture: (second: number) =>
      second < HOUR ? undefined : { outputs: { files: [] }, transfers: { report: "saved" } },
  };

  test("takes as long as it takes, and the sidecar is stopped only after it", () => {
    const acts = new Set<string>();
    const { root } = runStep(step, { behaviour: slow, refuse: noting(acts) });
    expect([root.phase, root.outputs?.artifacts?.length, [...acts]]).toEqual(["Succeeded", 1, [`stop@${HOUR}`]]);
  });

  test("does not hold up a run that is terminated", () => {
    const acts = new Set<string>();
    const behaviour = {
      story: { 5: slow.story[5] },
      capture: (second) => (second < 62 ? undefined : { outputs: { files: [] } }),
    };
    const edits = { 60: (run) => (run.spec.shutdown = "Terminate") };
    const { root } = runStep(step, { behaviour, edits, refuse: noting(acts) });
    expect([root.message, [...acts]]).toEqual([expect.stringContaining("reason: Stopped"), ["stop@60"]]);
  });

  test("whose container cannot be pulled fails the step after the grace period", () => {
    const behaviour = { story: { 5: withSaver(waiting("ImagePullBackOff")) }, capture: () => undefined };
    const { root, stage } = runStep(step, { behaviour });
    expect(root).toMatchObject({
      message: expect.stringMatching(/^ImagePullBackOff: why/),
      finishedAt: "2030-01-01T00:05:05.000Z",
    });
    expect([...stage.cache.present()]).toEqual([]);
  });
});
