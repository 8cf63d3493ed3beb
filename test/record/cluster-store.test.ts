// The store of one run, against the simulated API server.
import { randomBytes } from "node:crypto";
import { gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { ClusterRecord } from "../../src/backends/kubernetes/record/cluster-record.ts";
import { ClusterStore } from "../../src/backends/kubernetes/record/cluster-store.ts";
import {
  fileDebt,
  findDebts,
  owedOutside,
  reduceDebt,
  reopenDebt,
} from "../../src/backends/kubernetes/record/debts.ts";
import { Evacuation } from "../../src/backends/kubernetes/record/evacuation.ts";
import { RunFollower } from "../../src/backends/kubernetes/record/run-follower.ts";
import { findSurvivor } from "../../src/backends/kubernetes/record/survivor.ts";
import { readRemains } from "../../src/backends/kubernetes/record/survivor.ts";
import { KubeClient } from "../../src/kube/client.ts";
import { DEBTS, NAMESPACES, RECORD_PAGES, RECORDS, WORKFLOWS } from "../../src/kube/resources.ts";
import { obligationOf } from "../../src/model/run/obligation.ts";
import { systemClock } from "../../src/util/system-clock.ts";
import { Cluster } from "../../tools/simulation/cluster/cluster.ts";
import { Connection } from "../../tools/simulation/connection.ts";
import { Random } from "../../tools/simulation/random.ts";
import { MINUTE_MS, VirtualTime } from "../../tools/simulation/virtual-time.ts";

const HELD = ["wakeless.dev/cleanup"];
const node = (id, fields = {}) => ({ id, name: id, type: "Pod", phase: "Running", ...fields });
const large = (id, bytes) => node(id, { outputs: { result: randomBytes(bytes).toString("base64") } });

async function siteWith(fields = {}) {
  const time = new VirtualTime();
  const clock = { now: () => time.now(), after: (ms, callback) => time.after(ms, callback), random: () => 0.5 };
  const cluster = new Cluster(time, new Random(1));
  const fates = [];
  const network = {
    fateOf: () => fates.shift() ?? {},
    lagMs: () => 0,
    land: (call, actor) => cluster.server.answer(call, actor),
  };
  const connection = new Connection(cluster, network, { name: "test", after: clock.after, crash: () => {} });
  const writes = [];
  const request = async (call) => {
    if (call.method !== "GET") writes.push(call);
    let isAnswered = false;
    const answer = connection.request(call).finally(() => (isAnswered = true));
    await time.runUntil(() => isAnswered, MINUTE_MS);
    return answer;
  };
  const client = new KubeClient({ request }, clock, { requestTimeoutMs: MINUTE_MS, concurrency: 1 });
  cluster.registry.create({ apiVersion: "v1", kind: "Namespace", metadata: { name: "ci" } }, "test");
  const target = (resource, name) => ({ resource, namespace: "ci", name });
  const object = { apiVersion: WORKFLOWS.apiVersion, kind: "Workflow", metadata: { name: "run" }, spec: {}, ...fields };
  const { metadata } = await client.create(target(WORKFLOWS), object);
  const reports = [];
  const limits = { compression: { minNodes: 200, minBytes: 256_000 }, maxBytes: 1_500_000 };
  const open = async () => {
    const store = new ClusterStore({ client, clock, run: metadata, limits, onForeign: () => reports.push("foreign") });
    const { run } = await store.load();
    const save = (...nodes) => {
      run.metadata.finalizers ??= HELD;
      run.status ??= { phase: "Running", nodes: {} };
      for (const each of nodes) run.status.nodes[each.id] = each;
      return store.save(run, new Set(nodes.map(({ id }) => id)));
    };
    return { store, run, save };
  };
  return {
    open,
    client,
    clock,
    fates,
    writes,
    reports,
    workflow: () => client.get(target(WORKFLOWS, "run")),
    pages: () => client.list(target(RECORD_PAGES), {}, (page) => page),
    head: () => client.get(target(RECORDS, metadata.uid)),
    patch: (resource, name, patch) => client.mergePatch(target(resource, name), patch),
    uid: metadata.uid,
  };
}

test("a save costs no more late in a run than early, and a reader that follows sees each", async () => {
  const { open, client, writes, workflow, pages } = await siteWith();
  const { run, save } = await open();
  const follower = new RunFollower(client);
  const object = await workflow();
  for (let index = 0; index < 300; index++) {
    await save(large(`n${index}`, 100));
    if (index % 37 === 0) expect((await follower.read(object)).status).toEqual(run.status);
  }
  expect((await pages()).length).toBeGreaterThan(5);
  expect(Math.max(...writes.map(({ body }) => body.length))).toBeLessThan(6000);
  expect((await open()).run.status).toEqual(run.status);
});

test("a value that is larger than an object is stored whole", async () => {
  const { open, pages } = await siteWith();
  const { run, save } = await open();
  await save(large("a", 2_000_000));
  expect((await pages()).length).toBeGreaterThan(3);
  expect((await open()).run.status).toEqual(run.status);
});

test("of two writers the second is refused, and the page that it left goes at the next reading", async () => {
  const { open, pages } = await siteWith();
  await (await open()).save(node("a"));
  const [first, second] = [await open(), await open()];
  await first.save(large("b", 10_000));
  await expect(second.save(large("c", 10_000))).rejects.toMatchObject({ kind: "conflict" });
  expect(await pages()).toHaveLength(2);
  expect(Object.keys((await second.store.load()).run.status.nodes)).toEqual(["a", "b"]);
  await open();
  expect(await pages()).toHaveLength(1);
});

test("the head and the pages are held for as long as the run has a finalizer of ours", async () => {
  const { open, head, pages } = await siteWith();
  const { run, save } = await open();
  const holds = async () => [await head(), ...(await pages())].map(({ metadata }) => metadata.finalizers ?? []);
  await save(large("a", 10_000));
  expect(await holds()).toEqual([["wakeless.dev/record"], ["wakeless.dev/record"]]);
  run.metadata.finalizers = [];
  await save();
  expect(await holds()).toEqual([[], []]);
});

test("a projection keeps what others wrote, is not repeated, and never writes over an edit that it has not read", async () => {
  const metadata = { name: "run", labels: { team: "a" }, finalizers: ["theirs"] };
  const { open, workflow, writes, patch } = await siteWith({ metadata, spec: { unknown: null } });
  const { store, run, save } = await open();
  run.metadata.finalizers = ["theirs", ...HELD];
  await save(node("a", { podUid: "p", startedAt: "2030-01-01T00:00:00.123Z" }));
  await store.project();
  expect(await workflow()).toMatchObject({
    metadata: { ...metadata, finalizers: ["theirs", ...HELD] },
    spec: { unknown: null },
  });
  expect((await workflow()).status.nodes).toEqual({ a: node("a", { startedAt: "2030-01-01T00:00:00Z" }) });
  const count = writes.length;
  await (await open()).store.project();
  expect(writes).toHaveLength(count);

  await patch(WORKFLOWS, "run", { spec: { suspend: true } });
  await save(node("b"));
  await expect(store.project()).rejects.toMatchObject({ kind: "conflict" });
});

test("a run whose page was altered is not continued", async () => {
  const { open, pages, patch } = await siteWith();
  const { store, save } = await open();
  await save(large("a", 10_000));
  await store.project();
  const [{ metadata }] = await pages();
  await patch(RECORD_PAGES, metadata.name, { data: gzipSync("").toString("base64") });
  const next = await open();
  expect(next.run.status.gap).toBe(`its record is damaged: its page ${metadata.name} has been altered`);
  await next.save();
  expect((await open()).run.status).toMatchObject({ gap: next.run.status.gap, nodes: { a: { phase: "Running" } } });
});

test("a record of a later format is left alone", async () => {
  const { open, patch, uid } = await siteWith();
  await (await open()).save(node("a"));
  await patch(RECORDS, uid, { format: 3 });
  await expect(open()).rejects.toMatchObject({
    kind: "denied",
    message: expect.stringContaining("from a newer Wakeless"),
  });
});

test("a run that passed to another instance is not ours to load", async () => {
  const labels = { "workflows.argoproj.io/controller-instanceid": "other" };
  const { open, reports } = await siteWith({ metadata: { name: "run", labels } });
  await expect(open()).rejects.toThrow("another controller instance");
  expect(reports).toEqual(["foreign"]);
});

test.each([
  [{ nodes: { a: node("a", { phase: "Odd" }) } }, "status.nodes.a.phase"],
  [{ compressedNodes: "KLUv/QBY" }, "status.compressedNodes: not base64 of gzip"],
  [{ compressedNodes: gzipSync("{").toString("base64") }, "status.compressedNodes"],
  [{ offloadNodeStatusVersion: "fnv:1" }, "in Argo's database"],
])("a status with %j and no record is imported with a gap", async (damage, message) => {
  const { open } = await siteWith({ status: { phase: "Running", ...damage } });
  expect((await open()).run.status).toMatchObject({ phase: "Running", gap: expect.stringContaining(message) });
});

/** Random keys, which do not compress. */
function artifacts(count) {
  return Array.from({ length: count }, () => {
    const name = randomBytes(500).toString("hex");
    return [`Artifact/${name}`, { kind: "Artifact", name, state: "owed", since: 0, store: { s3: { bucket: "b" } } }];
  });
}

test("a large debt takes several small objects, and comes back whole as a record", async () => {
  const { open, client, clock, writes, uid } = await siteWith();
  const entries = artifacts(1000);
  await fileDebt(client, (await open()).run, entries, "why", 0);
  const [debt, ...others] = await findDebts(client, []);
  expect([debt.objects.length, others]).toEqual([3, []]);
  expect(Math.max(...writes.map(({ body }) => body.length))).toBeLessThan(400_000);

  await reopenDebt(client, clock, debt, "ci");
  const { run } = await findSurvivor(client, { name: "run", namespace: "ci", uid });
  expect(owedOutside(run).map(([key]) => key)).toEqual(entries.map(([key]) => key));
  expect(await findDebts(client, [])).toEqual([]);
});

test("what is filed twice is one debt, which can be given up piece by piece", async () => {
  const { open, client } = await siteWith();
  const [{ run }, [a, b, c]] = [await open(), artifacts(3)];
  for (const entries of [
    [a, b],
    [a, b],
    [b, c],
  ])
    await fileDebt(client, run, entries, "why", 0);
  const keysOwed = async () =>
    (await findDebts(client, [])).map((debt) => new Set(owedOutside(debt.run).map(([key]) => key)));
  expect(await keysOwed()).toEqual([new Set([a[0], b[0], c[0]])]);
  const [debt] = await findDebts(client, []);
  await reduceDebt(
    client,
    debt,
    owedOutside(debt.run).filter(([key]) => key === b[0]),
  );
  expect(await keysOwed()).toEqual([new Set([b[0]])]);
});

test("a debt that lacks a part says so, and one for artifacts alone has neither templates nor parameters", async () => {
  const { open, client } = await siteWith();
  const { run } = await open();
  const resolvedSpec = { serviceAccountName: "ci", templates: [], arguments: { parameters: [{ name: "password" }] } };
  const name = await fileDebt(client, { ...run, status: { resolvedSpec } }, artifacts(600), "why", 0);
  expect((await findDebts(client, []))[0].run.status.resolvedSpec).toEqual({ serviceAccountName: "ci" });
  await client.delete({ resource: DEBTS, name }, { propagationPolicy: "Background" });
  expect(await findDebts(client, [])).toMatchObject([{ damage: "a part of it is missing" }]);
});

test("a namespace's debt has what lasts beyond it, and a plugin's task only once that has failed", async () => {
  const { open, client, clock } = await siteWith();
  const { run } = await open();
  const owed = (kind, name, fields) => [`${kind}/${name}`, { kind, name, state: "owed", since: 0, ...fields }];
  const deleting = (name, namespace) => {
    const objects = [{ apiVersion: "v1", kind: "Secret", metadata: { name, namespace, uid: name } }];
    const call = { deletion: { mark: "m", pod: {}, objects } };
    return owed("Teardown", name, { attempt: name, generation: "", strategy: "OnWorkflowCompletion", rank: 0, call });
  };
  const task = (name, state) => owed("PluginTask", name, { state, plugin: "spark", id: name, inputs: {} });
  const ledger = Object.fromEntries([
    deleting("near", "ci"),
    deleting("far", "ops"),
    task("new", "owed"),
    task("old", "blocked"),
  ]);
  const evacuation = new Evacuation({ client, clock, log: { warn: () => {} } }, () => {});
  evacuation.order();
  const metadata = { ...run.metadata, deletionTimestamp: "2030-01-01T00:00:00Z" };
  const { status } = await evacuation.loaded({ ...run, metadata, status: { phase: "Failed", ledger } });

  expect(owedOutside({ status }).map(([key]) => key)).toEqual(["PluginTask/new"]);
  const [debt] = await findDebts(client, []);
  expect(owedOutside(debt.run).map(([, entry]) => obligationOf(entry))).toMatchObject([
    { template: "Delete", arguments: { objects: "Secret ops/far" } },
    { template: "spark", arguments: { id: "old" } },
  ]);
});

test("a record whose Workflow is gone cannot pass itself off as another run's", async () => {
  const { open, client, uid } = await siteWith();
  const { run } = await open();
  const record = new ClusterRecord(client, systemClock, run.metadata);
  const object = { ...run, metadata: { ...run.metadata, uid: "theirs", namespace: "elsewhere" } };
  await record.append([{ type: "created", object }], run, true);
  expect((await readRemains(record))?.metadata).toMatchObject({ uid, namespace: "ci" });
});

test.each(["before", "after"])(
  "a record that outgrows its head in a namespace that is going lets that go, if it is read %s its own deletion",
  async (when) => {
    const { open, client, head } = await siteWith();
    const first = await open();
    await first.save(node("a"));
    await first.store.project();
    const early = await open();
    await client.delete({ resource: NAMESPACES, name: "ci" }, { propagationPolicy: "Background" });
    while (!(await head()).metadata.deletionTimestamp);

    const { store, run, save } = when === "before" ? early : await open();
    await save(large("b", 2_000_000));
    await save({ ...run.status.nodes.b, phase: "Failed" });
    expect(Object.keys((await open()).run.status.nodes)).toEqual(["a"]);
    run.metadata.finalizers = [];
    await save();
    if (when === "after") await store.project();
    expect(await head()).toBeUndefined();
  },
);

test("a record whose create had no answer is not given up when its namespace refuses the next create", async () => {
  const { open, client, fates } = await siteWith({ metadata: { name: "run", finalizers: HELD } });
  const { save } = await open();
  fates.push({ hears: "reset" });
  await expect(save(node("a"))).rejects.toMatchObject({ kind: "transient" });
  await client.delete({ resource: NAMESPACES, name: "ci" }, { propagationPolicy: "Background" });
  await expect(save(node("b"))).rejects.toMatchObject({ kind: "conflict" });
});
