// Executor tasks as pods of our own image, with a real S3 server.
import { once } from "node:events";
import { createServer } from "node:http";
import { beforeAll, beforeEach, describe, expect, it } from "vitest";
import { API_ADDRESS } from "../../../tools/testcluster/cluster.ts";
import { waitFor } from "../../support/cli.ts";
import { api } from "../../support/cluster/api.ts";
import { skipUnlessTestCluster } from "../../support/cluster/environment.ts";
import { ownImage, TestNamespace, useCluster } from "../../support/cluster/fixture.ts";
import { conditionOf, nodeNamed, nodesOf, shell, workflow } from "../../support/workflows.ts";
import { configMap, createAccount } from "./support.ts";

const PATIENCE = { timeoutMs: 150_000, intervalMs: 250 };

const cluster = useCluster({ objectStore: true });
beforeEach((context) => skipUnlessTestCluster(context, "own image and S3 server"));

const whenThere = (path: string) => waitFor(`${path} to exist`, () => api.find(path), PATIENCE);
const whenGone = (path: string) => waitFor(`${path} to go`, async () => !(await api.find(path)), PATIENCE);

describe.concurrent("executor pods, under the restricted level of Pod Security", () => {
  const AS_MAKER = { serviceAccountName: "maker" };
  // Every pod of these tests has to pass it.
  const labels = { "pod-security.kubernetes.io/enforce": "restricted" };
  beforeAll(() => api.patch(`/api/v1/namespaces/${cluster.namespace}`, { metadata: { labels } }));
  beforeAll(() =>
    createAccount(cluster, "maker", [
      { apiGroups: [""], resources: ["configmaps"], verbs: ["create", "get", "list", "watch"] },
      { apiGroups: ["batch"], resources: ["jobs"], verbs: ["create", "get", "delete"] },
    ]),
  );

  it("create an object from an artifact, wait for it, and read it", async () => {
    const made = cluster.path("configmaps", "made");
    const manifest = { name: "manifest", path: "/in/made.yaml", raw: { data: JSON.stringify(configMap("made")) } };
    const parameters = [
      { name: "name", valueFrom: { jsonPath: "{.metadata.name}" } },
      { name: "data", valueFrom: { jqFilter: ".data" } },
    ];
    const resource = {
      action: "create",
      manifestFrom: { artifact: { name: "manifest" } },
      setOwnerReference: true,
      successCondition: "data.state == ready",
    };
    const name = await cluster.create(
      workflow([{ name: "make", inputs: { artifacts: [manifest] }, resource, outputs: { parameters } }], AS_MAKER),
    );
    expect((await whenThere(made)).metadata.ownerReferences).toMatchObject([{ kind: "Workflow", name }]);
    const started = await cluster.waitForRun(name, "show that it has started", (run) => run.status?.startedAt);
    expect(started.status.phase).toBe("Running");

    await api.patch(made, { data: { state: "ready" } });
    expect(nodeNamed(await cluster.waitForCleanup(name), name)).toMatchObject({
      type: "Pod",
      phase: "Succeeded",
      outputs: {
        parameters: [
          { name: "name", value: "made" },
          { name: "data", value: '{"state":"ready"}' },
        ],
      },
    });
  });

  it("are refused what their account may not do, although the controller may", async () => {
    const secret = { apiVersion: "v1", kind: "Secret", metadata: { name: "forbidden" } };
    const run = await cluster.run(
      workflow([{ name: "make", resource: { action: "apply", manifest: JSON.stringify(secret) } }], AS_MAKER),
    );
    expect(nodesOf(run)).toMatchObject([
      {
        phase: "Failed",
        message: expect.stringMatching(/exit code 64.*serviceaccount:.*:maker" cannot patch resource "secrets"/),
      },
    ]);
    expect(await api.find(cluster.path("secrets", "forbidden"))).toBeUndefined();
    // The controller has the tests' own credentials.
    await api.create(cluster.path("secrets"), secret);
  });

  it("stop the object that they own when the run is stopped", async () => {
    const job = {
      apiVersion: "batch/v1",
      kind: "Job",
      metadata: { name: "endless" },
      spec: {
        suspend: true,
        template: { spec: { restartPolicy: "Never", containers: [{ name: "main", image: "busybox" }] } },
      },
    };
    const resource = {
      action: "create",
      manifest: JSON.stringify(job),
      setOwnerReference: true,
      successCondition: "status.succeeded > 0",
    };
    const name = await cluster.create(workflow([{ name: "job", resource }], AS_MAKER));
    await whenThere(cluster.path("jobs", "endless"));
    await api.patch(cluster.path("workflows", name), { spec: { shutdown: "Stop" } });
    expect((await cluster.waitForEnd(name)).status.phase).toBe("Failed");
    expect(await api.find(cluster.path("jobs", "endless"))).toBeUndefined();
  });

  it("send HTTP requests with a Secret's value, and list keys", async ({ onTestFinished }) => {
    const tokens: unknown[] = [];
    const server = createServer(({ url, headers }, response) => {
      tokens.push(headers["x-token"]);
      response.writeHead(url === "/absent" ? 404 : 200).end(url === "/echo" ? headers["x-token"] : `answer to ${url}`);
    });
    await once(server.listen(0, API_ADDRESS), "listening");
    onTestFinished(() => server.close().closeAllConnections());
    await api.create(cluster.path("secrets"), { metadata: { name: "api" }, stringData: { token: "hunter2" } });
    await Promise.all(["listed/a.csv", "listed/b.txt"].map((key) => cluster.store.put(key, "x")));

    const headers = [{ name: "X-Token", valueFrom: { secretKeyRef: { name: "api", key: "token" } } }];
    const request = (name: string) => ({
      name,
      http: { url: `http://${API_ADDRESS}:${server.address().port}/${name}`, headers },
    });
    const data = {
      source: { artifactPaths: { name: "in", s3: { key: "listed" } } },
      transformation: [{ expression: "filter(data, {# endsWith '.csv'})" }],
    };
    const steps = [["found", "absent", "echo", "list"].map((name) => ({ name, template: name }))];
    const run = await cluster.run(
      workflow(
        [{ name: "main", steps }, request("found"), request("absent"), request("echo"), { name: "list", data }],
        {
          podGC: { strategy: "OnPodCompletion", deleteDelayDuration: "0s" },
        },
      ),
    );
    expect(nodeNamed(run, "found")).toMatchObject({
      type: "HTTP",
      phase: "Succeeded",
      outputs: { result: "answer to /found" },
    });
    expect(nodeNamed(run, "absent")).toMatchObject({
      phase: "Failed",
      message: expect.stringMatching(/^received non-2xx response code: 404/),
    });
    expect(nodeNamed(run, "list").outputs.result).toBe('["listed/a.csv"]');
    expect(nodeNamed(run, "echo")).toMatchObject({ phase: "Succeeded", message: expect.stringContaining("withheld") });
    expect(JSON.stringify(run)).not.toContain("hunter2");
    expect(tokens).toEqual(["hunter2", "hunter2", "hunter2"]);
    expect(JSON.stringify(run)).not.toContain("hunter2");
    expect([conditionOf(run, "CleanedUp").message, await cluster.childrenOf(run.metadata.name)]).toEqual([
      "Nothing is left.",
      [],
    ]);
  });

  const output = (key: string, fields = {}) => ({ name: key.split("/")[1], path: "/tmp/out", s3: { key }, ...fields });
  const securityContext = {
    runAsUser: 1234,
    runAsNonRoot: true,
    allowPrivilegeEscalation: false,
    capabilities: { drop: ["ALL"] },
    seccompProfile: { type: "RuntimeDefault" },
  };
  const writing = (artifacts: object[], spec: object) =>
    workflow(
      [
        shell("write", "mkdir /tmp/out && touch /tmp/out/a /tmp/out/b", {
          container: { securityContext },
          outputs: { artifacts },
        }),
      ],
      spec,
    );
  const ON_DELETION = { artifactGC: { strategy: "OnWorkflowDeletion" } };

  it("delete artifacts when the run ends, and when it is deleted", async () => {
    const artifacts = [
      output("gc/folder", { archive: { none: {} } }),
      output("gc/later", ON_DELETION),
      output("gc/never", { artifactGC: { strategy: "Never" } }),
    ];
    const run = await cluster.run(writing(artifacts, { artifactGC: { strategy: "OnWorkflowCompletion" } }));
    const { name, finalizers } = run.metadata;
    expect(await cluster.store.keys("gc/")).toEqual(["gc/later", "gc/never"]);
    expect(nodeNamed(run, name).outputs.artifacts.map(({ deleted }) => deleted)).toEqual([true, undefined, undefined]);
    expect(finalizers).toEqual(["wakeless.dev/artifacts"]);

    await api.delete(cluster.path("workflows", name), { propagationPolicy: "Foreground" });
    await whenGone(cluster.path("workflows", name));
    expect([await cluster.store.keys("gc/"), await cluster.childrenOf(name)]).toEqual([["gc/never"], []]);
  });

  it("hold an expired run whose artifacts they cannot delete, until forceFinalizerRemoval", async () => {
    await api.create(cluster.path("secrets"), { ...cluster.store.secret, metadata: { name: "brief" } });
    const s3 = { key: "stuck/out", secretKeySecret: { name: "brief", key: "secretkey" } };
    const { name } = (await cluster.run(writing([output("stuck/out", { s3 })], ON_DELETION))).metadata;
    const path = cluster.path("workflows", name);
    await api.delete(cluster.path("secrets", "brief"));
    await api.patch(path, { spec: { ttlStrategy: { secondsAfterCompletion: 0 } } });
    const blocked = await cluster.waitForRun(name, "be blocked", (run) => conditionOf(run, "ArtifactGCError"));
    expect(conditionOf(blocked, "CleanedUp").message).toMatch(
      /^Blocked: artifact stuck\/out: .*secret "brief" does not exist/,
    );

    await api.patch(path, { spec: { artifactGC: { forceFinalizerRemoval: true } } });
    await whenGone(path);
    const abandonment = async () =>
      (await api.list(cluster.path("events"))).find(({ reason }) => reason === "ArtifactsAbandoned");
    expect((await waitFor("the Event", abandonment)).message).toContain("Left in the store: stuck/out");
    expect([await cluster.store.keys("stuck/"), await cluster.childrenOf(name)]).toEqual([["stuck/out"], []]);
  });

  it("do not hold up a namespace that is deleted while the controller is down", async ({ onTestFinished }) => {
    const own = await new TestNamespace().open({
      config: { image: await ownImage(), artifactRepository: { s3: cluster.store.s3 } },
    });
    onTestFinished(() => own.close());
    await api.create(own.path("secrets"), cluster.store.secret);
    const { name } = (await own.run(writing([output("orphans/out")], ON_DELETION))).metadata;
    await own.controller.kill();
    await api.delete(`/api/v1/namespaces/${own.namespace}`);
    await waitFor("the run to be deleted", async () => (await own.find(name)).metadata.deletionTimestamp, PATIENCE);
    own.controller.start();
    await whenGone(own.path("workflows", name));
    await waitFor("the log to name the artifact", () =>
      own.controller.log().includes("Left in the store: orphans/out"),
    );
  });
});
