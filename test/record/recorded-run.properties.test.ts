import fc from "fast-check";
import { expect, test } from "vitest";
import { entrySchema } from "../../src/model/record/entries.ts";
import { RecordedRun } from "../../src/model/record/recorded-run.ts";
import { workflowObject } from "../kubernetes/scripted-api.ts";
import { seeded } from "../support/properties.ts";

const id = fc.constantFrom("a", "b", "c", "constructor");
const word = fc.option(fc.constantFrom("x", "y", ""), { nil: undefined });
const node = (name) => ({ id: name, name, type: "Pod", phase: "Pending" });
const nodeOf = ({ status: { nodes } }, name) => (Object.hasOwn(nodes, name) ? nodes[name] : (nodes[name] = node(name)));

/** Each changes a run as the engine may, and gives the node that it has touched. */
const edit = fc.oneof(
  fc.tuple(id, word).map(
    ([name, message]) =>
      (run) => ((nodeOf(run, name).message = message), name),
  ),
  fc.tuple(id, word).map(
    ([name, result]) =>
      (run) => ((nodeOf(run, name).outputs = { result }), name),
  ),
  fc.tuple(id, id).map(
    ([name, child]) =>
      (run) => ((nodeOf(run, name).children ??= []).push(child), name),
  ),
  fc.tuple(id, fc.option(fc.array(id), { nil: undefined })).map(
    ([name, list]) =>
      (run) => ((nodeOf(run, name).children = list?.slice()), name),
  ),
  id.map((name) => (run) => (delete run.status.nodes[name], name)),
  id.map((name) => (run) => void (run.status.nodes = { [name]: node(name) })),
  word.map((message) => (run) => void (run.status.message = message)),
  word.map((value) => (run) => {
    if (value === undefined) delete run.metadata.labels.key;
    else run.metadata.labels.key = value;
  }),
  fc
    .boolean()
    .map((isHeld) => (run) => void (run.metadata.finalizers = ["theirs", ...(isHeld ? ["wakeless.dev/cleanup"] : [])])),
);

const asJson = (value) => JSON.parse(JSON.stringify(value));

test("the entries of any series of saves add up to the run as it was last saved", () => {
  const property = fc.property(fc.array(fc.array(edit)), (saves) => {
    const run = workflowObject({ phase: "Running", nodes: {} }, { labels: {}, finalizers: ["theirs"] });
    const { recorded, entries } = RecordedRun.of(run);
    const lines = asJson(entries);
    for (const edits of saves) {
      const changedIds = new Set(edits.flatMap((change) => change(run) ?? []));
      const added = recorded.entriesFor(run, changedIds);
      lines.push(...asJson(added));
      recorded.commit(added, { ...run.status });
      expect(recorded.entriesFor(run)).toEqual([]);
    }
    const read = new RecordedRun();
    for (const line of lines) read.apply(entrySchema.parse(line));
    for (const { status, ...object } of [read.copy(), recorded.copy()]) {
      expect(asJson({ ...object, status: { nodes: {}, ...status } })).toEqual(asJson(run));
    }
  });
  fc.assert(property, seeded(300));
});

test("a label that the run gave itself comes back if it is dropped, and may be changed", () => {
  const run = workflowObject({});
  const { recorded } = RecordedRun.of(run);
  const phase = { "workflows.argoproj.io/phase": "Running" };
  recorded.commit(recorded.entriesFor(workflowObject({}, { labels: { ...phase, team: "a" } })), {});
  const teamAfter = (labels) => {
    recorded.rebase(workflowObject({}, { labels }));
    return recorded.outline().metadata.labels.team;
  };
  expect([teamAfter({}), teamAfter({ team: "as submitted" }), teamAfter({ ...phase, team: "b" })]).toEqual([
    "a",
    "a",
    "b",
  ]);
});

test("what is recorded of an object's metadata outlasts a replace, and the rest is the object's", () => {
  const ours = { labels: { "workflows.argoproj.io/phase": "Running" }, finalizers: ["wakeless.dev/cleanup"] };
  const { recorded } = RecordedRun.of(workflowObject({}, { ...ours, annotations: { note: "old" } }));
  const forged = {
    labels: { "workflows.argoproj.io/phase": "Failed", team: "a" },
    annotations: { "wakeless.dev/turn": "run-uid" },
  };
  recorded.rebase(workflowObject(undefined, { ...forged, finalizers: ["theirs"] }));
  const { labels, annotations, finalizers } = recorded.outline().metadata;
  expect({ labels, annotations, finalizers }).toEqual({
    labels: { ...ours.labels, team: "a" },
    annotations: {},
    finalizers: ["theirs", ...ours.finalizers],
  });
});
