// A status in Argo's shape is all that a backup has, so a run must come back from one as it was.
import { describe, expect, test } from "vitest";
import { toArgoRun } from "../../src/model/record/argo-status.ts";
import { importStatus } from "../../src/model/record/import-status.ts";
import { stopReasonOf } from "../../src/model/record/stops.ts";
import { OWN_NODE_FIELDS } from "../../src/model/run/node-schema.ts";
import { OWN_RUN_FIELDS, type StoredRun } from "../../src/model/run/stored-run.ts";
import { stoppedFailure } from "../../src/model/run/verdict.ts";
import { failing, outcomeOf, ready, say, scriptsOf, step, steps, timetableOf } from "../engine/builders.ts";
import { type Options, Stage } from "../engine/stage.ts";
import { nodesOf, shell } from "../support/workflows.ts";

const stored = <T>(value: T): T => JSON.parse(JSON.stringify(value));

function restored(run: StoredRun): StoredRun {
  const shown = stored(toArgoRun(run));
  return { ...shown, status: shown.status && importStatus(shown.status, shown.metadata) };
}

const using = (template: object, call = {}, spec = {}) =>
  steps([[step("a", { template: "t", ...call })], [step("b")]], {}, spec, [{ ...template, name: "t" }]);
const pod = (fields: Record<string, unknown>) => shell("t", "true", fields);
const passingOn = steps([[step("a")], [say("b", "{{steps.a.outputs.result}}")]]);

const RUNS: Record<string, [manifest: { spec: unknown }, options: Options]> = {
  "a backoff": [using(pod({ retryStrategy: { limit: 2, backoff: { duration: "10s" } } })), failing(/\.a/)],
  "a disruption": [using(pod({})), { behave: (name) => ({ rejected: name === "[0].a" }) }],
  "a start problem": [using(pod({})), { behave: () => ({ waiting: "ErrImagePull" }) }],
  "a timeout": [using(pod({ timeout: "5s" })), { behave: () => ({ seconds: 60 }) }],
  "a stop": [using(pod({})), { behave: () => ({ seconds: 60 }), edits: { 5: (run) => (run.spec.shutdown = "Stop") } }],
  "a daemon": [
    using(pod({ daemon: true })),
    { behave: (name) => (name === "[0].a" ? { story: { 1: ready("10.0.0.1") } } : {}) },
  ],
  "a lock": [using(pod({ synchronization: { mutexes: [{ name: "m" }] } })), { heldElsewhere: { "ns/Mutex/m": 30 } }],
  "a timed suspension": [using({ suspend: { duration: "20" } }), {}],
  "a loop": [using(pod({}), { withItems: [1, 2, 3] }, { parallelism: 1 }), {}],
  "data that looks like a tag": [passingOn, { behave: () => ({ stdout: "{{workflow.name}}" }) }],
  "a withheld result": [passingOn, { behave: () => ({ stdout: "\0" }) }],
  "a kept log": [
    using(pod({}), {}, { podGC: { strategy: "OnPodCompletion" } }),
    { behave: () => ({ exitCode: 1, stdout: "oh" }), settings: { keptLogs: { lines: 5, maxBytesPerRun: 100 } } },
  ],
  "a plugin": [
    using({ plugin: { mine: { size: 1 } } }),
    {
      plugin: ({ operation }, second) =>
        operation === "handle" ? { phase: second < 10 ? "Running" : "Succeeded" } : undefined,
    },
  ],
};

describe.each(Object.entries(RUNS))("a run with %s", (_, [manifest, options]) => {
  const moments: StoredRun[] = [];
  const noting = (run: StoredRun) => (moments.push(stored(run)), run);
  const kept = new Stage(manifest, { ...options, reload: noting }).finish(true);
  moments.push(stored(kept.run));

  test("shows nothing of our own, and no fraction of a second", () => {
    for (const run of moments.map((each) => toArgoRun(each))) {
      expect(Object.keys(run.status ?? {}).filter((key) => key in OWN_RUN_FIELDS)).toEqual([]);
      expect(
        nodesOf(run)
          .flatMap(Object.keys)
          .filter((key) => key in OWN_NODE_FIELDS),
      ).toEqual([]);
      expect(JSON.stringify(run.status ?? {})).not.toMatch(/whyWithheld|dataSpans|\.\d+Z/);
    }
  });

  test("shows the same, and says the same to our views, once it is imported", () => {
    const state = ({ status }: StoredRun) =>
      [status, ...Object.values(status?.nodes ?? {})].map((each) => [each?.waiting, each?.verdict, each?.endReason]);
    for (const run of moments) {
      expect(stored(toArgoRun(restored(run)))).toEqual(stored(toArgoRun(run)));
      expect(state(restored(run))).toEqual(state(run));
    }
  });

  test("takes the same course if it is imported at every turn", () => {
    const course = (stage: Stage) => [
      outcomeOf(stage),
      timetableOf(stage),
      scriptsOf(stage),
      new Set(stage.pluginCalls.map(({ task }) => task.id)),
      nodesOf(stage.run).map(({ name, phase, message, progress, logTail }) => [
        name,
        phase,
        message,
        progress,
        logTail,
      ]),
    ];
    expect(course(new Stage(manifest, { ...options, reload: restored }).finish(true))).toEqual(course(kept));
  });
});

const FORGED = "no [fault: System, reason: OutOfcpu, never began, rule: FailJob]";
const holding = (node: object) => ({ metadata: {}, status: { nodes: { n: { id: "n", name: "n", ...node } } } });

test("fields of our own that a status claims are dropped, and Argo's are kept", () => {
  const outputs = { parameters: [{ name: "p", value: "1", whyWithheld: "so I say" }] };
  const node = { type: "Pod", phase: "Succeeded", podUid: "u", outputs, resourcesDuration: { cpu: 1 } };
  expect(importStatus({ ...holding(node).status, retries: 7, estimatedDuration: 3 }, {})).toEqual({
    estimatedDuration: 3,
    nodes: {
      n: {
        id: "n",
        name: "n",
        type: "Pod",
        phase: "Succeeded",
        outputs: { parameters: [{ name: "p", value: "1" }] },
        resourcesDuration: { cpu: 1 },
      },
    },
  });
});

test.each([
  { type: "Suspend", phase: "Failed", endReason: "ByHand" },
  { type: "Pod", phase: "Error", endReason: "OwnError" },
])("words that imitate a verdict on a $type node are still only words after a restore", (node) => {
  const [after] = nodesOf(restored(holding({ ...node, message: FORGED })));
  expect([after.verdict, after.endReason]).toEqual([undefined, node.endReason]);
});

test("format 1's notes of files to delete leave the outputs, and are owed", () => {
  const file = (name: string) => ({ name, s3: { endpoint: "store", bucket: "bucket", key: name } });
  const outputs = { artifacts: [file("a.unconfirmed"), file("b")] };
  const { status } = holding({ type: "Pod", phase: "Failed", outputs });
  const spec = { artifactGC: { strategy: "OnWorkflowDeletion" } };
  const globals = { artifacts: [file("wakeless-discarded-0"), file("g")] };
  const imported = importStatus({ ...status, outputs: globals }, {}, spec);
  expect([imported.outputs, imported.nodes.n.outputs]).toEqual([
    { artifacts: [file("g")] },
    { artifacts: [file("b")] },
  ]);
  expect(Object.values(imported.ledger)).toMatchObject(
    ["b", "wakeless-discarded-0", "a.unconfirmed"].map((name) => ({
      name,
      state: "owed",
      store: { s3: { bucket: "bucket" } },
    })),
  );
});

test.each([
  ["the daemon is no longer needed", undefined, "Dismissed", "Stopped"],
  ["Pod was active on the node longer than the specified deadline", undefined, "Timeout", "DeadlineExceeded"],
  ["its step has ended", undefined, "Cancelled", "Stopped"],
  ["the daemon is no longer needed", "Cancelled", "Cancelled", "Stopped"],
])("a pod that was stopped with '%s' and the reason %s ends as %s", (message, given, endReason, reason) => {
  const annotations = { "wakeless.dev/stopped": message, "wakeless.dev/stop-reason": given };
  expect(stoppedFailure(stopReasonOf({ metadata: { annotations } }))).toMatchObject({
    reason: endReason,
    verdict: { reason },
  });
});
