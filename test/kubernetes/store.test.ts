import { gunzipSync, gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { ClusterStore } from "../../src/backends/kubernetes/adapters/cluster-store.ts";
import { failure, scriptedApi, workflowObject } from "./scripted-api.ts";

const saved = workflowObject({}, { resourceVersion: "6" });

function nodes(count, message) {
  const node = (id) => [id, { id, name: id, type: "Pod", phase: "Running", ...(message && { message }) }];
  return Object.fromEntries(Array.from({ length: count }, (_, n) => node(`n${n}`)));
}

function storeWith(...script) {
  const api = scriptedApi(script);
  const reports = [];
  const store = new ClusterStore({
    client: api.client,
    clock: api.clock,
    run: { name: "run", namespace: "ci", uid: "run-uid" },
    instanceId: undefined,
    compression: { minNodes: 3, minBytes: 1000 },
    onUnreadable: (message) => reports.push(message),
    onForeign: () => reports.push("foreign"),
  });
  return { ...api, store, reports };
}

test("a save gives back what others wrote, leaves managed fields to the server, and ignores later changes", async () => {
  const object = workflowObject({ nodes: nodes(2), theirs: [1] }, { generation: 3, managedFields: [{ manager: "x" }] });
  object.spec = JSON.parse('{"unknown": null, "__proto__": {"a": 1}}');
  const { store, calls } = storeWith(object, saved);
  const run = await store.load();
  const saving = store.save(run);
  run.status.nodes.n0.phase = "Failed";
  expect(await saving).toBe("6");
  expect(calls[1].body).toEqual({ ...object, metadata: { ...object.metadata, managedFields: undefined } });
  expect(JSON.stringify(calls[1].body.spec)).toBe(JSON.stringify(object.spec));
});

test.each([
  ["many", nodes(3)],
  ["large", nodes(1, "x".repeat(1000))],
])("%s nodes are stored as base64 of gzip, and read back", async (_, all) => {
  const { store, calls, script } = storeWith(saved);
  await store.save(workflowObject({ phase: "Running", nodes: all }));
  const { status } = calls[0].body;
  expect(status).not.toHaveProperty("nodes");
  expect(JSON.parse(gunzipSync(Buffer.from(status.compressedNodes, "base64")))).toEqual(all);
  script.push(calls[0].body);
  expect((await store.load()).status).toEqual({ phase: "Running", nodes: all });
});

test("a run that has written much must rest, and one that has written little need not", async () => {
  const { store, clock, time } = storeWith(...Array(23).fill(saved));
  const large = { ...workflowObject({}), spec: "x".repeat(1_000_000) };
  for (let count = 0; count < 19; count++) await store.save(large);
  expect(store.throttledUntil).toBe(0);
  for (let count = 0; count < 3; count++) await store.save(large);
  expect(store.throttledUntil - clock.now()).toBeCloseTo(1000, -1);
  await time.runFor(2000);
  await store.save(large);
  expect(store.throttledUntil).toBe(0);
});

test.each([
  ["conflict", failure(409, "Conflict")],
  ["conflict", failure(404, "NotFound")],
  ["too-large", failure(413, "RequestEntityTooLarge")],
  ["too-large", failure(500, undefined, "etcdserver: request is too large")],
  ["transient", failure(500, undefined, "etcdserver: request timed out")],
])("a save is refused as %s on %j", async (kind, answer) => {
  await expect(storeWith(answer).store.save(workflowObject({}))).rejects.toMatchObject({ kind });
});

test("a run whose name was reused is gone, but one that passed to another instance is not", async () => {
  const labels = { "workflows.argoproj.io/controller-instanceid": "other" };
  const { store, reports } = storeWith(workflowObject({}, { uid: "another" }), workflowObject({}, { labels }));
  expect(await store.load()).toBeUndefined();
  await expect(store.load()).rejects.toThrow("another controller instance");
  expect(reports).toEqual(["foreign"]);
});

test.each([
  [{ nodes: { a: { id: "a", name: "a", type: "Pod", phase: "Odd" } } }, "status.nodes.a.phase"],
  [{ compressedNodes: "KLUv/QBY" }, "status.compressedNodes: not base64 of gzip"],
  [{ compressedNodes: gzipSync("{").toString("base64") }, "status.compressedNodes"],
  [{ offloadNodeStatusVersion: "fnv:1" }, "in Argo's database"],
])("an unreadable %j is reported, and stays stored until the run has ended", async (damage, message) => {
  const { store, reports, calls } = storeWith(workflowObject({ phase: "Running", ...damage }), saved, saved);
  const run = await store.load();
  expect(reports).toEqual([expect.stringContaining(message)]);
  expect(run.status).toEqual({ phase: "Running" });
  await store.save(run);
  await store.save({ ...run, status: { phase: "Error" } });
  expect(calls.slice(1).map(({ body }) => body.status)).toEqual([{ phase: "Running", ...damage }, { phase: "Error" }]);
});
