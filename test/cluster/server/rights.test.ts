// Every route, against its rule: with no credential, with each of its rights missing, and with just those rights.
import { createInterface } from "node:readline";
import { Readable } from "node:stream";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { type Postgresql, startPostgresql, urlOf } from "../../../tools/testcluster/postgresql.ts";
import { CRON_SPEC, type Rule, RULES } from "../../server/rules.ts";
import { temporaryFile, waitFor } from "../../support/cli.ts";
import { api } from "../../support/cluster/api.ts";
import { onTestCluster, testKubeconfig } from "../../support/cluster/environment.ts";
import { TestNamespace } from "../../support/cluster/fixture.ts";
import { argoObject, GATE, INSTANT, type Server, startServer } from "../../support/server.ts";
import { nodeNamed, shell, workflow } from "../../support/workflows.ts";
import { accountWith, serverFor } from "./support.ts";

const SHARED_TEMPLATES = "/apis/argoproj.io/v1alpha1/clusterworkflowtemplates";
const EVERYTHING = [...new Set(Object.values(RULES).flatMap(({ rights }) => (rights === "anyone" ? [] : rights)))];

describe.runIf(onTestCluster)("a server's callers", () => {
  const cluster = new TestNamespace();
  const tokens = new Map<string, Promise<string>>();
  let database: Postgresql, server: Server, stored, archived, podName;

  const callerWith = async (rights: readonly string[]) => {
    if (!tokens.has(rights.join())) tokens.set(rights.join(), accountWith(cluster, rights));
    return server.as(await tokens.get(rights.join()));
  };

  const MAKE_RUN = {
    stored: async () => stored,
    archived: async () => archived,
    failed: () =>
      cluster.run(workflow([{ name: "main", steps: [[{ name: "a", template: "main", when: "{{=1/0 + []}}" }]] }])),
    waiting: async () =>
      cluster.waitForRun(await cluster.create(workflow(GATE.templates)), "wait", ({ status }) => status?.nodes),
  };

  beforeAll(async () => {
    database = await startPostgresql();
    const archive = { url: urlOf(database) };
    await cluster.open({ objectStore: true, config: { archive } });
    server = await serverFor(cluster, { archive, artifactRepository: { s3: cluster.store.s3 } });
    const artifact = { name: "data", path: "/tmp/data", archive: { none: {} }, s3: { key: "data" } };
    const make = shell("make", "mkdir /tmp/data; echo figures | tee /tmp/data/file", {
      outputs: { artifacts: [artifact] },
    });
    // No pod is needed to have the same artifact as an input and as an output.
    const passOn = {
      name: "pass",
      inputs: { artifacts: [{ name: "data" }] },
      steps: [[{ name: "idle", template: "idle" }]],
      outputs: { artifacts: [{ name: "data", from: "{{inputs.artifacts.data}}" }] },
    };
    const given = { artifacts: [{ name: "data", from: "{{steps.make.outputs.artifacts.data}}" }] };
    const steps = [[{ name: "make", template: "make" }], [{ name: "pass", template: "pass", arguments: given }]];
    [stored, archived] = await Promise.all([
      cluster.run(workflow([{ name: "main", steps }, make, passOn, { ...INSTANT.templates[0], name: "idle" }])),
      cluster.run(workflow(INSTANT.templates)),
      api.create(cluster.path("workflowtemplates"), argoObject("WorkflowTemplate", "kept", INSTANT)),
    ]);
    expect(stored.status.phase, stored.status.message).toBe("Succeeded");
    podName = (await cluster.childrenOf(stored.metadata.name))[0].metadata.name;
    await api.delete(cluster.path("workflows", archived.metadata.name));
  });

  afterAll(async () => {
    await cluster.close();
    await database?.stop();
  });

  /** What the route's `:name` means, made for this rule alone. */
  async function subjectOf(route: string, rule: Rule, index: number) {
    if (rule.run) return (await MAKE_RUN[rule.run]()).metadata;
    const name = `${cluster.namespace}-${index}`;
    const [, kind] =
      [
        ["cluster-workflow-templates", "ClusterWorkflowTemplate"],
        ["workflow-templates", "WorkflowTemplate"],
        ["cron-workflows", "CronWorkflow"],
      ].find(([part]) => route.includes(part)) ?? [];
    if (kind && /^PUT|:name(\/|$)/.test(route)) {
      const object = argoObject(kind, name, kind === "CronWorkflow" ? CRON_SPEC : INSTANT);
      await api.create(kind.startsWith("Cluster") ? SHARED_TEMPLATES : cluster.path(`${kind.toLowerCase()}s`), object);
    }
    return { name, uid: "" };
  }

  const guarded = Object.entries(RULES).flatMap(([route, rule], index) =>
    rule.rights === "anyone" ? [] : { route, rule, index },
  );

  test.concurrent.for(guarded)("$route", async ({ route, rule, index }, { onTestFinished }) => {
    const { name, uid } = await subjectOf(route, rule, index);
    const isLog = /log|step/.test(route);
    const values = {
      namespace: cluster.namespace,
      name,
      uid,
      id: name,
      kind: "workflows",
      side: "outputs",
      artifact: "data",
      file: "file",
      discriminator: "any",
      podName,
      nodeId: nodeNamed(stored, isLog ? "make" : "pass").id,
    };
    const fill = (text: string) =>
      text.replaceAll(
        /:(namespace|name|uid|id|kind|side|artifact|file|discriminator|podName|nodeId)\b(\{\.\+\})?/g,
        (_, key) => values[key],
      );
    const [method, pattern] = route.replace("ALL", "GET").replace("*", "other").split(" ");
    const path = fill(`${pattern}?${rule.query ?? ""}`);
    const body =
      rule.body &&
      fill(JSON.stringify(rule.body)).replace(pattern.endsWith("submit") ? "created" : /created|kept/, name);
    if (route.includes("cluster-workflow-templates")) onTestFinished(() => api.delete(`${SHARED_TEMPLATES}/${name}`));

    /** A stream's refusal may come as its first message. */
    async function statusFor(caller) {
      const departure = new AbortController();
      const response = await caller.open(method, path, body, {}, departure.signal);
      const isStream = response.headers.has("X-Accel-Buffering");
      const first = isStream
        ? new TextDecoder().decode((await response.body.getReader().read()).value)
        : await response.text();
      departure.abort();
      return { status: isStream && /^\{"error":.*(forbidden|may not)/.test(first) ? 403 : response.status, first };
    }

    for (const token of [undefined, "made-up", "v2:made-up"])
      expect((await statusFor(server.as(token))).status).toBe(401);
    for (const lacking of rule.rights) {
      const { status, first } = await statusFor(await callerWith(EVERYTHING.filter((right) => right !== lacking)));
      expect(status, `without ${lacking}: ${first}`).toBe((lacking === "get workflows" && rule.refusal) || 403);
      if (status === 404) expect(first).not.toContain(name);
    }
    const { status, first } = await statusFor(await callerWith(rule.rights));
    expect(status, first).toBe(rule.status ?? 200);
  });

  test("rights in one namespace show nothing of another, on a server for all", async ({ onTestFinished }) => {
    const other = await new TestNamespace().open({ startController: false });
    onTestFinished(() => other.close());
    const wide = await startServer([
      "-A",
      "--kubeconfig",
      testKubeconfig(),
      "--config",
      temporaryFile({ archive: { url: urlOf(database) } }),
    ]);
    const stranger = wide.as(await accountWith(other, ["* *"]));
    const { namespace, uid } = archived.metadata;
    expect((await stranger.get(`workflows/${other.namespace}`)).items).toEqual([]);
    const paths = [
      "workflows/",
      `workflows/${namespace}`,
      `workflows/?listOptions.fieldSelector=metadata.namespace=${namespace}`,
      `workflows/?listOptions.fieldSelector=metadata.namespace!=${other.namespace}`,
      "workflow-events/",
      "archived-workflows",
      "archived-workflows-label-keys",
      `archived-workflows/${uid}`,
      `archived-workflows/${uid}?namespace=${other.namespace}`,
      `workflows/${other.namespace}/${archived.metadata.name}?uid=${uid}`,
    ];
    const statuses = await Promise.all(
      paths.map(async (path) => (await stranger.send("GET", `/api/v1/${path}`)).status),
    );
    expect(statuses).toEqual([403, 403, 403, 403, 403, 403, 403, 404, 404, 404]);
  });

  test("the dashboard's list follows the runs", async () => {
    const caller = await callerWith(["watch workflows"]);
    const body = Readable.fromWeb((await caller.open("GET", "/api/runs")).body);
    await cluster.create(argoObject("Workflow", "followed", GATE));
    for await (const line of createInterface(body)) {
      const runs = JSON.parse(line).value;
      expect(runs).toContainEqual(expect.objectContaining({ name: stored.metadata.name, phase: "Succeeded" }));
      if (runs.some(({ name, isSuspended }) => name === "followed" && isSuspended)) return void body.destroy();
    }
    throw new Error("the list ended");
  });

  test("a watch ends once its caller has lost the right", async () => {
    const caller = server.as(await accountWith(cluster, ["watch workflows"], { name: "leaving" }));
    const watch = await caller.stream(`workflow-events/${cluster.namespace}?fields=result.object.metadata.name`);
    await api.delete(cluster.path("rolebindings", "leaving"));
    await waitFor(
      "the refusal",
      async () => {
        await api.patch(cluster.path("workflows", stored.metadata.name), {
          metadata: { annotations: { poked: String(Date.now()) } },
        });
        return watch.messages.at(-1)?.error;
      },
      { intervalMs: 1000 },
    );
    expect((await watch.ended).at(-1).error).toMatchObject({ grpc_code: 7, http_code: 403 });
  });

  test("a status that names a location gets nothing fetched from it, and the server lends no identity", async () => {
    await cluster.store.put("elsewhere", "not theirs");
    const { s3 } = cluster.store;
    const locations = {
      other: { s3: { ...s3, bucket: "open", key: "elsewhere" } },
      borrowed: {
        s3: { endpoint: s3.endpoint, bucket: s3.bucket, insecure: true, useSDKCreds: true, key: "elsewhere" },
      },
    };
    const artifacts = Object.entries(locations).map(([name, location]) => ({ name, ...location }));
    const node = {
      id: "forged",
      name: "forged",
      type: "Pod",
      phase: "Succeeded",
      podUid: "made-up",
      outputs: { artifacts },
    };
    await cluster.create({
      ...argoObject("Workflow", "forged", INSTANT),
      status: { phase: "Succeeded", nodes: { forged: node } },
    });
    const caller = await callerWith(["* *"]);
    const fetched = (name) => caller.send("GET", `/artifacts/${cluster.namespace}/forged/forged/${name}`);
    expect(await fetched("other")).toMatchObject({
      status: 403,
      body: expect.stringContaining("no record that you may read shows"),
    });
    expect(await fetched("borrowed")).toMatchObject({ status: 403, body: expect.stringContaining("lends nobody") });
  });

  test("a record shows what a run stored outside the default repository", async () => {
    const bare = await serverFor(cluster);
    const path = `/artifact-files/${cluster.namespace}/workflows/${stored.metadata.name}/${nodeNamed(stored, "make").id}/outputs/data/file`;
    const rights = ["get workflows", "get secrets"];
    expect((await bare.as(await accountWith(cluster, rights)).send("GET", path)).status).toBe(403);
    const reader = bare.as(
      await accountWith(cluster, [...rights, "get runrecords", "get runrecordpages", "list runrecordpages"]),
    );
    expect(await reader.send("GET", path)).toMatchObject({ status: 200, body: "figures\n" });
  });
});
