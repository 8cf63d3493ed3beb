// The resource executor task outside a pod, against the real API server.
import { describe, expect, it } from "vitest";
import { KubeClient } from "../../../src/kube/client.ts";
import { HttpsTransport } from "../../../src/kube/https-transport.ts";
import { loadClusterAccess } from "../../../src/kube/kubeconfig.ts";
import { systemClock } from "../../../src/util/system-clock.ts";
import { perform } from "../../executor/perform.ts";
import { runWorkflow, waitFor } from "../../support/cli.ts";
import { api } from "../../support/cluster/api.ts";
import { testKubeconfig } from "../../support/cluster/environment.ts";
import { useCluster } from "../../support/cluster/fixture.ts";
import { nodesOf, workflow } from "../../support/workflows.ts";
import { configMap } from "./support.ts";

const cluster = useCluster({ startController: false });
const pathOf = (name: string) => cluster.path("configmaps", name);
const dataOf = async (name: string) => (await api.find(pathOf(name)))?.data;

async function start({ manifest, outputs = [], owner, ...resource }) {
  const transport = new HttpsTransport(await loadClusterAccess({ kubeconfig: testKubeconfig() }));
  const client = new KubeClient(transport, systemClock, { requestTimeoutMs: 30_000 });
  const stop = new AbortController();
  const lines: string[] = [];
  const text = typeof manifest === "object" ? JSON.stringify(manifest) : manifest;
  const outcome = perform(
    { type: "resource", resource: { ...resource, manifest: text }, outputs, owner },
    {
      signal: stop.signal,
      log: (line) => lines.push(line),
      connect: async () => ({ client, namespace: cluster.namespace }),
    },
  ).finally(() => transport.close());
  const logged = (words: string) =>
    waitFor(`the executor to say "${words}"`, () => lines.some((line) => line.includes(words)), {
      explain: () => lines.join("\n"),
    });
  return { outcome, logged, stop: () => stop.abort(), dropConnections: () => transport.close() };
}

const act = async (resource) => (await start(resource)).outcome;

async function anOwner(of: string) {
  const name = `${of}-owner`;
  const { metadata } = await api.create(cluster.path("configmaps"), configMap(name));
  return { apiVersion: "v1", kind: "ConfigMap", name, uid: metadata.uid };
}

describe.concurrent("a resource template", () => {
  it("touches, from a local run, the cluster that --context names", async () => {
    const { context } = await loadClusterAccess({ kubeconfig: testKubeconfig() });
    const manifest = JSON.stringify(configMap("local", { a: "1" }, { namespace: cluster.namespace }));
    const outputs = { parameters: [{ name: "a", valueFrom: { jqFilter: ".data.a" } }] };
    const resource = { action: "create", manifest, setOwnerReference: true };
    const { run } = await runWorkflow(workflow([{ name: "make", resource, outputs }]), "host", {
      args: ["--context", context],
      env: { KUBECONFIG: testKubeconfig() },
    });
    expect(nodesOf(run)).toMatchObject([{ phase: "Succeeded", outputs: { parameters: [{ name: "a", value: "1" }] } }]);
    // Kubernetes would delete an object whose owner it cannot find.
    expect((await api.get(pathOf("local"))).metadata.ownerReferences).toBeUndefined();
  });

  it("changes nothing in a dry run", async () => {
    await api.create(cluster.path("configmaps"), configMap("kept", { a: "1" }));
    for (const mode of ["--dry-run=client", "--dry-run=server"]) {
      for (const [action, name] of [
        ["create", "unmade"],
        ["apply", "kept"],
        ["replace", "kept"],
        ["patch", "kept"],
        ["delete", "kept"],
      ]) {
        const flags = [mode, "-o", "yaml", ...(action === "replace" ? ["--force"] : [])];
        expect(await act({ action, flags, manifest: configMap(name, { a: "2" }) })).toMatchObject({ exitCode: 0 });
      }
    }
    expect([await dataOf("unmade"), await dataOf("kept")]).toEqual([undefined, { a: "1" }]);
  });

  it.each(["apply", "replace"])(
    "makes an immutable object anew for %s --force, unless the new one is invalid",
    async (action) => {
      const name = `forced-${action}`;
      const force = (data: object) =>
        act({ action, flags: ["--force"], manifest: { ...configMap(name, data), immutable: true } });
      expect([await force({ a: "1" }), await force({ a: "2" })]).toMatchObject([{ exitCode: 0 }, { exitCode: 0 }]);
      expect(await force({ "no key": "3" })).toMatchObject({ exitCode: 64 });
      expect(await dataOf(name)).toEqual({ a: "2" });
    },
  );

  it("sorts and deletes across namespaces, and gives up waiting at --timeout", async () => {
    const labels = { sorted: cluster.namespace };
    await api.create(cluster.path("configmaps"), configMap("sorted-a", { rank: "10" }, { labels }));
    await api.create(
      cluster.path("configmaps"),
      configMap("sorted-b", { rank: "9" }, { labels, finalizers: ["example.com/held"] }),
    );
    const flags = ["cm", "-A", "-l", `sorted=${cluster.namespace}`];
    const outputs = [{ path: "names", jsonPath: "{.items[*].metadata.name}" }];
    const found = await act({ action: "get", flags: [...flags, "--sort-by=.data.rank"], outputs });
    const deleted = await act({ action: "delete", flags: [...flags, "--timeout=2s", "--grace-period=0", "--force"] });
    await cluster.kubectl(["patch", "cm", "sorted-b", "--type=merge", "-p", '{"metadata":{"finalizers":null}}']);
    expect(found.files).toEqual({ names: "sorted-b sorted-a\n" });
    expect(deleted).toMatchObject({ exitCode: 64, message: expect.stringContaining("not gone after 2s") });
    expect(await dataOf("sorted-a")).toBeUndefined();
  });

  it("takes an object through every action", async () => {
    const steps = [
      [{ action: "create", manifest: configMap("life", { a: "1" }) }, { a: "1" }],
      [
        { action: "patch", manifest: configMap("life", { b: "2" }) },
        { a: "1", b: "2" },
      ],
      [{ action: "patch", mergeStrategy: "merge", flags: ["cm", "life"], manifest: "data: {a: null}" }, { b: "2" }],
      [
        {
          action: "patch",
          mergeStrategy: "json",
          flags: ["configmap/life"],
          manifest: "- {op: move, from: /data/b, path: /data/c}",
        },
        { c: "2" },
      ],
      [{ action: "replace", manifest: configMap("life", { d: "4" }) }, { d: "4" }],
      [
        { action: "apply", manifest: configMap("life", { d: "5", e: "6" }) },
        { d: "5", e: "6" },
      ],
      [{ action: "apply", manifest: configMap("life", { d: "5" }) }, { d: "5" }],
      [{ action: "delete", manifest: configMap("life") }, undefined],
      [{ action: "delete", flags: ["cm", "life"] }, undefined],
    ];
    for (const [resource, data] of steps) {
      expect([resource, (await act(resource)).message, await dataOf("life")]).toEqual([resource, undefined, data]);
    }
  });

  it("creates several objects, and gets and deletes those that a selector matches", async () => {
    const labelled = (name: string, set: string) => JSON.stringify(configMap(name, { a: "1" }, { labels: { set } }));
    await act({
      action: "create",
      manifest: [labelled("one", "x"), labelled("two", "x"), labelled("three", "y")].join("\n---\n"),
    });
    const outputs = [{ path: "names", jsonPath: "{.items[*].metadata.name}" }];
    expect((await act({ action: "get", flags: ["cm", "-l", "set=x"], outputs })).files).toEqual({ names: "one two\n" });
    await act({ action: "delete", flags: ["cm", "--selector=set=x"] });
    expect(await Promise.all(["one", "two", "three"].map(dataOf))).toEqual([undefined, undefined, { a: "1" }]);
  });

  it.for([
    ["a field that the kind lacks", { manifest: { ...configMap("bad"), datum: {} } }, 'unknown field "datum"'],
    [
      "a kind that is not served",
      { manifest: { ...configMap("bad"), kind: "Nothing" } },
      "does not serve the kind Nothing",
    ],
    [
      "a broken second object",
      { manifest: `${JSON.stringify(configMap("bad"))}\n---\nkind: X` },
      "object 2 of the manifest",
    ],
    ["a broken condition", { manifest: configMap("bad"), successCondition: "a >= 1" }, "is not a requirement"],
    [
      "a broken jqFilter",
      { manifest: configMap("bad"), outputs: [{ path: "p", jqFilter: ".a | nonsense" }] },
      "nonsense/0 is not defined",
    ],
    ["a name that is a path", { action: "apply", manifest: configMap("../configmaps/bad") }, "may not contain"],
    ["an object that is missing", { action: "get", flags: ["cm", "bad"] }, '"bad" not found'],
  ])("fails on %s, and changes nothing", async ([, resource, reason]) => {
    expect(await act({ action: "create", ...resource })).toMatchObject({
      exitCode: 64,
      message: expect.stringContaining(reason),
    });
    expect(await api.find(pathOf("bad"))).toBeUndefined();
  });

  it("resumes a watch that drops, and reads its outputs from the state that succeeded", async () => {
    const outputs = [{ path: "n", jqFilter: ".data.n" }];
    const executorTask = await start({
      action: "create",
      manifest: configMap("awaited"),
      successCondition: "data.n > 1",
      outputs,
    });
    await executorTask.logged("waiting for");
    await waitFor("the watch to drop", async () => {
      executorTask.dropConnections();
      return executorTask.logged("dropped, and is resumed");
    });
    await api.patch(pathOf("awaited"), { data: { n: "2" } });
    expect(await executorTask.outcome).toMatchObject({ exitCode: 0, files: { n: "2\n" } });
  });

  it.for([
    [
      "meets any part of the failure condition",
      "failing",
      (path) => api.patch(path, { data: { ok: "yes", b: "1" } }),
      "failure condition 'data.b' evaluated true",
    ],
    ["is deleted", "vanishing", (path) => api.delete(path), "was deleted before it met the successCondition"],
  ])("fails when its object %s", async ([, name, change, reason]) => {
    const conditions = { successCondition: "data.ok == yes", failureCondition: "data.a, data.b" };
    const executorTask = await start({ action: "create", manifest: configMap(name), ...conditions });
    await executorTask.logged("waiting for");
    await change(pathOf(name));
    expect((await executorTask.outcome).message).toContain(reason);
  });

  it.for([
    ["deletes an object that it made for the run", "owned", { setOwnerReference: true }, false, false],
    ["leaves one that is meant to outlive the run", "free", {}, false, true],
    ["leaves one that was there before", "adopted", { setOwnerReference: true }, true, true],
  ])("when it is stopped, %s", async ([, name, fields, existed, stays]) => {
    if (existed) await api.create(cluster.path("configmaps"), configMap(name));
    const owner = await anOwner(name);
    const executorTask = await start({
      action: "apply",
      manifest: configMap(name),
      successCondition: "data.never",
      owner,
      ...fields,
    });
    await executorTask.logged("waiting for");
    executorTask.stop();
    expect(await executorTask.outcome).toMatchObject({ exitCode: 143, message: "stopped" });
    expect((await api.find(pathOf(name))) !== undefined).toBe(stays);
  });
});
