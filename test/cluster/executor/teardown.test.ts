// `teardown: Delete`, against the real API server.
import { beforeAll, beforeEach, describe, expect, it } from "vitest";
import { KubeClient } from "../../../src/kube/client.ts";
import { HttpsTransport } from "../../../src/kube/https-transport.ts";
import { loadClusterAccess } from "../../../src/kube/kubeconfig.ts";
import { MADE_OBJECTS_PATH } from "../../../src/model/children/executor-task.ts";
import { systemClock } from "../../../src/util/system-clock.ts";
import { perform } from "../../executor/perform.ts";
import { runCli, runWorkflow, startCli, temporaryFile, waitFor } from "../../support/cli.ts";
import { api } from "../../support/cluster/api.ts";
import { skipUnlessTestCluster, testKubeconfig } from "../../support/cluster/environment.ts";
import { useCluster } from "../../support/cluster/fixture.ts";
import { workflow } from "../../support/workflows.ts";
import { configMap, createAccount } from "./support.ts";

const PATIENCE = { timeoutMs: 150_000, intervalMs: 250 };

const cluster = useCluster({ ownImage: true });
const pathOf = (name: string) => cluster.path("configmaps", name);
const documents = (...objects: object[]) => objects.map((object) => JSON.stringify(object)).join("\n---\n");
const generated = (generateName: string, metadata = {}) => ({
  ...configMap(""),
  metadata: { generateName, ...metadata },
});

/** The ConfigMaps whose names begin so. */
async function namesLike(prefix: string) {
  const names = (await api.list(cluster.path("configmaps"))).map(({ metadata }) => metadata.name);
  return names.filter((name) => name.startsWith(prefix)).sort();
}

const whenThere = (prefix: string) => waitFor(`${prefix} to exist`, async () => (await namesLike(prefix))[0], PATIENCE);

describe.concurrent("the executor", () => {
  /** `beforeWrite` stands for what someone else does between two of its requests. */
  async function inCluster(task, beforeWrite?: () => Promise<unknown>) {
    const transport = new HttpsTransport(await loadClusterAccess({ kubeconfig: testKubeconfig() }));
    const client = new KubeClient(transport, systemClock, { requestTimeoutMs: 30_000 });
    const send = client.send.bind(client);
    client.send = async (target, request) => {
      if (request.method !== "GET") await beforeWrite?.();
      return send(target, request);
    };
    const connect = async () => ({ client, namespace: cluster.namespace });
    return perform(task, { connect }).finally(() => transport.close());
  }

  async function make(mark: string | undefined, action: string, manifest: string, beforeWrite?) {
    const task = { type: "resource", resource: { action, manifest }, outputs: [], mark };
    const { files } = await inCluster(task, beforeWrite);
    return mark && JSON.parse(files[MADE_OBJECTS_PATH]);
  }

  describe.each(["reported", "unreported"])("for a step whose objects are %s", (how) => {
    async function tearDown(mark: string, manifest: string, objects: unknown) {
      const task = { type: "delete-objects", mark, ...(how === "reported" ? { objects } : { manifest }) };
      expect(await inCluster(task)).toMatchObject({ exitCode: 0 });
    }

    it("deletes what it created, wherever that is, and bears repeating", async () => {
      const name = `${cluster.namespace}-${how}`;
      const role = { apiVersion: "rbac.authorization.k8s.io/v1", kind: "ClusterRole", metadata: { name } };
      const paths = [`/apis/${role.apiVersion}/clusterroles/${name}`, `/api/v1/namespaces/default/configmaps/${name}`];
      const manifest = documents(
        generated(`${how}-all-`),
        generated(`${how}-all-`),
        role,
        configMap(name, {}, { namespace: "default" }),
        { ...configMap("never"), kind: "Nothing" },
      );
      const objects = await make("m1", "create", manifest);
      await make("m2", "create", documents(generated(`${how}-all-`)));
      expect(await namesLike(`${how}-all-`)).toHaveLength(3);
      for (const path of paths) await api.get(path);

      await tearDown("m1", manifest, objects);
      expect(await namesLike(`${how}-all-`)).toHaveLength(1);
      for (const path of paths) expect(await api.find(path)).toBeUndefined();
      await tearDown("m1", manifest, objects);
    });

    it("leaves what apply only changed, what another made meanwhile, and a namesake", async () => {
      const [changed, raced, namesake, own] = ["changed", "raced", "namesake", "own"].map(
        (end) => `${how}-apply-${end}`,
      );
      const create = (name: string) => api.create(cluster.path("configmaps"), configMap(name));
      const manifest = documents(...[raced, changed, namesake, own].map((name) => configMap(name, { a: "1" })));
      await create(changed);
      let race: Promise<unknown> | undefined;
      const objects = await make("m", "apply", manifest, () => (race ??= create(raced)));
      expect((await api.get(pathOf(raced))).data).toEqual({ a: "1" });
      await api.delete(pathOf(namesake));
      await create(namesake);
      // A later step's apply does not hide it.
      await make(undefined, "apply", documents(configMap(own, { a: "2" })));

      await tearDown("m", manifest, objects);
      expect(await namesLike(`${how}-apply-`)).toEqual([changed, namesake, raced]);
    });
  });

  it("is not done while an object is held", async () => {
    const objects = await make("m", "create", documents(configMap("held", {}, { finalizers: ["example.com/hold"] })));
    let hasEnded = false;
    const outcome = inCluster({ type: "delete-objects", mark: "m", objects }).finally(() => (hasEnded = true));
    await waitFor("only its own finalizer to be left", async () => {
      const { deletionTimestamp, finalizers } = (await api.get(pathOf("held"))).metadata;
      return deletionTimestamp && finalizers.length === 1;
    });
    expect(hasEnded).toBe(false);
    await api.patch(pathOf("held"), { metadata: { finalizers: null } });
    expect(await outcome).toMatchObject({ exitCode: 0 });
  });
});

describe.concurrent("on a cluster", () => {
  beforeEach((context) => skipUnlessTestCluster(context, "own image"));
  beforeAll(() =>
    createAccount(cluster, "maker", [
      { apiGroups: [""], resources: ["configmaps"], verbs: ["create", "get", "delete"] },
    ]),
  );
  const maker = (resource: object, fields = {}) => ({
    name: "make",
    serviceAccountName: "maker",
    teardown: "Delete",
    resource: { action: "create", ...resource },
    ...fields,
  });

  it("a run that is deleted takes along what a waiting step made", async () => {
    const manifest = documents(generated("deleted-{{=sprig.randNumeric(4)}}-"));
    const name = await cluster.create(workflow([maker({ manifest, successCondition: "data.state == ready" })]));
    await whenThere("deleted-");
    await api.delete(cluster.path("workflows", name));
    await waitFor("the run to go", async () => !(await cluster.find(name)), PATIENCE);
    expect(await namesLike("deleted-")).toEqual([]);
  });

  it("what a step made from an artifact goes, though its pod was killed", async () => {
    const artifact = { name: "m", path: "/in/m.yaml", raw: { data: documents(generated("killed-")) } };
    const resource = { manifestFrom: { artifact: { name: "m" } }, successCondition: "data.state == ready" };
    const name = await cluster.create(
      workflow([maker(resource, { inputs: { artifacts: [artifact] } })], { disruptionLimit: 0 }),
    );
    await whenThere("killed-");
    const [pod] = await cluster.childrenOf(name);
    await cluster.kubectl(["patch", "pod", pod.metadata.name, "-p", '{"metadata":{"finalizers":null}}']);
    await cluster.kubectl(["delete", "pod", pod.metadata.name, "--force", "--grace-period=0"]);
    await cluster.waitForCleanup(name);
    expect(await namesLike("killed-")).toEqual([]);
  });

  it("an object that the account was refused does not block the teardown", async () => {
    const manifest = documents(configMap("refused-first"), { ...configMap("refused-second"), kind: "Secret" });
    expect((await cluster.run(workflow([maker({ manifest })]))).status.phase).toBe("Failed");
    expect(await namesLike("refused-")).toEqual([]);
  });
});

describe.concurrent("in a local run", () => {
  const env = () => ({ KUBECONFIG: testKubeconfig() });
  const contextFlag = async () => ["--context", (await loadClusterAccess({ kubeconfig: testKubeconfig() })).context];
  const making = (prefix: string) => ({
    action: "create",
    manifest: documents(generated(prefix, { namespace: cluster.namespace })),
  });

  it("each item's object goes when the run ends, and a value is not read as a tag", async () => {
    const manifest = documents(
      configMap("ended-{{inputs.parameters.n}}", { a: "{{inputs.parameters.text}}" }, { namespace: cluster.namespace }),
    );
    const parameters = [
      { name: "n", value: "{{item}}" },
      { name: "text", value: "{{steps.say.outputs.result}}" },
    ];
    const templates = [
      {
        name: "main",
        steps: [
          [{ name: "say", template: "say" }],
          [{ name: "make", template: "make", withItems: [1, 2], arguments: { parameters } }],
        ],
      },
      { name: "say", container: { image: "busybox", command: ["printf", "{%s}", "{inputs.parameters.other}"] } },
      {
        name: "make",
        inputs: { parameters: [{ name: "n" }, { name: "text" }] },
        metadata: { annotations: { "wakeless.dev/teardown": "Delete" } },
        resource: { action: "apply", manifest },
      },
    ];
    const { run, exitCode, stderr } = await runWorkflow(workflow(templates), "host", {
      args: await contextFlag(),
      env: env(),
    });
    expect([run.status.phase, exitCode], stderr).toEqual(["Succeeded", 0]);
    expect(await namesLike("ended-")).toEqual([]);
  });

  it("what a killed run made goes with the next command that changes runs", async () => {
    const resource = { ...making("orphan-"), successCondition: "data.state == ready" };
    const file = temporaryFile(workflow([{ name: "make", resource, teardown: "Delete" }]));
    const running = startCli(["run", file, "--name", "killed", "--runtime", "host", ...(await contextFlag())], {
      env: env(),
    });
    await whenThere("orphan-");
    running.signal("SIGKILL");
    await running.exit;
    expect(await runCli(["delete", "killed"], { home: running.home, env: env() })).toMatchObject({ exitCode: 0 });
    expect(await namesLike("orphan-")).toEqual([]);
  });

  it("a retry repeats a step whose last attempt only changed what an earlier one made", async () => {
    const manifest = documents(configMap("retried", { try: "t{{retries}}" }, { namespace: cluster.namespace }));
    const resource = { action: "apply", manifest, failureCondition: "data.try == t0" };
    const templates = [
      { name: "main", steps: [[{ name: "make", template: "make" }], [{ name: "fail", template: "fail" }]] },
      { name: "make", resource, retryStrategy: { limit: 1 }, teardown: "Delete" },
      { name: "fail", container: { image: "busybox", command: ["false"] } },
    ];
    const { run, home } = await runWorkflow(workflow(templates), "host", { args: await contextFlag(), env: env() });
    const { stdout, stderr } = await runCli(["retry", run.metadata.name], { home, env: env() });
    expect(stdout + stderr).toContain("make(1) | apply: ConfigMap retried");
    expect(await namesLike("retried")).toEqual([]);
  });

  it("an object with setOwnerReference stays until the run is deleted", async () => {
    const resource = { ...making("owned-"), setOwnerReference: true };
    const options = { args: await contextFlag(), env: env() };
    const { run, home } = await runWorkflow(workflow([{ name: "make", resource }]), "host", options);
    expect(await namesLike("owned-")).toHaveLength(1);
    expect(await runCli(["delete", run.metadata.name], { home, env: env() })).toMatchObject({ exitCode: 0 });
    expect(await namesLike("owned-")).toEqual([]);
  });
});
