import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { parse } from "yaml";
import { servingRules } from "../../src/backends/kubernetes/install/rights.ts";
import { REGISTRY } from "../../tools/testcluster/stand-ins.ts";
import { temporaryFile, waitFor } from "../support/cli.ts";
import { api } from "../support/cluster/api.ts";
import { kubectl, skipUnlessTestCluster } from "../support/cluster/environment.ts";
import { type ClusterOptions, useCluster } from "../support/cluster/fixture.ts";
import { shell, workflow } from "../support/workflows.ts";

const TYPE = { apiVersion: "korifi.cloudfoundry.org/v1alpha1", kind: "TaskWorkload" };
const KORIFI = ["--korifi"];
const UNTIL_TERMINATED = ["sh", "-c", "trap 'exit 0' TERM; sleep 1000 & wait"];
const RESTRICTED = {
  runAsNonRoot: true,
  seccompProfile: { type: "RuntimeDefault" },
};
const NO_PRIVILEGES = { allowPrivilegeEscalation: false, capabilities: { drop: ["ALL"] } };

function manifest(name, command, spec = {}) {
  return { ...TYPE, metadata: { name }, spec: { image: "alpine", command, ...spec } };
}

function idlePodSpec(resources = {}) {
  const containers = [{ name: "workload", image: "alpine", resources, securityContext: NO_PRIVILEGES }];
  return { restartPolicy: "Never", securityContext: RESTRICTED, containers };
}

function conditionsOf(task) {
  return Object.fromEntries((task?.status?.conditions ?? []).map((condition) => [condition.type, condition]));
}

/** A kubeconfig for a user who has the shipped role in this namespace, and no other right. */
async function withShippedRights(cluster) {
  const rules = servingRules({ korifi: true, usePullSecrets: false });
  await api.create(cluster.path("roles"), { metadata: { name: "wakeless" }, rules });
  await cluster.kubectl(["create", "rolebinding", "wakeless", "--role=wakeless", "--user=controller"]);
  const kubeconfig = parse(await kubectl(["config", "view", "--raw", "--minify", "--flatten"]));
  kubeconfig.users[0].user.as = "controller";
  return temporaryFile(kubeconfig, "kubeconfig");
}

/** A namespace that enforces `restricted`, as Korifi's spaces do. Its controller starts once Korifi's kind is served. */
function useSpace(options: ClusterOptions, startsController = true) {
  const cluster = useCluster({ ...options, startController: false });
  const path = (name = "") => `/apis/${TYPE.apiVersion}/namespaces/${cluster.namespace}/taskworkloads/${name}`;
  const until = (description, check) =>
    waitFor(description, () => cluster.controller.assertNotCrashed().then(check), {
      timeoutMs: 170_000,
      intervalMs: 400,
    });
  const untilTask = (name, description, holds) =>
    until(`${name} to ${description}`, async () => {
      const task = await api.find(path(name));
      return task && holds(task) ? task : undefined;
    });

  beforeAll(async () => {
    const labels = { "pod-security.kubernetes.io/enforce": "restricted" };
    await api.patch(`/api/v1/namespaces/${cluster.namespace}`, { metadata: { labels } });
    const { exitCode, stderr } = await cluster.cli(["install", "--korifi"]);
    expect(exitCode, stderr).toBe(0);
    if (startsController) cluster.controller.start({ kubeconfig: await withShippedRights(cluster) });
  });
  afterAll(async () => {
    await cluster.controller.kill();
    for (const { metadata } of await api.list(path())) {
      if (metadata.finalizers?.length) await api.patch(path(metadata.name), { metadata: { finalizers: null } });
    }
  });
  return {
    cluster,
    path,
    until,
    create: (...args: Parameters<typeof manifest>) => api.create(path(), manifest(...args)),
    untilStarted: (name) => untilTask(name, "start", (task) => conditionsOf(task).Started),
    untilAtRest: (name) =>
      untilTask(name, "end and be released", (task) => {
        const { Succeeded, Failed } = conditionsOf(task);
        return (Succeeded ?? Failed) && !task.metadata.finalizers?.length;
      }),
    untilNoPod: (name) => until(`the pod of ${name} to go`, async () => (await cluster.childrenOf(name)).length === 0),
    /** Stands for what Korifi's own reconciler makes. Suspended, so that it has no pod. */
    createJob: (name, ownerReferences) =>
      api.create(cluster.path("jobs"), {
        metadata: { name, ownerReferences },
        spec: { suspend: true, template: { spec: idlePodSpec() } },
      }),
  };
}

describe.concurrent("a controller with --korifi", () => {
  const podTemplate = {
    metadata: { labels: { team: "apps" } },
    spec: { terminationGracePeriodSeconds: 2, containers: [{ name: "main", env: [{ name: "ZONE", value: "north" }] }] },
  };
  const space = useSpace({
    args: KORIFI,
    config: {
      korifi: { startGracePeriod: "2s", podTemplate },
      workflowDefaults: { spec: { retryStrategy: { limit: 2 }, ttlStrategy: { secondsAfterCompletion: 0 } } },
      images: { entrypoints: { "busybox:named": { user: "app" } } },
    },
  });
  const { cluster } = space;

  it("runs a submitted task in a restricted pod, and takes its text literally", async () => {
    const command = ["sh", "-c", 'echo "$(id -u) $ZONE $0 $TEXT"', "{{workflow.name}}"];
    const file = temporaryFile(manifest("hello", command, { env: [{ name: "TEXT", value: "{{=1+1}}" }] }));
    const { exitCode, stdout, stderr } = await cluster.cli(["submit", file, "--log"]);
    expect(exitCode, stderr).toBe(0);
    expect(stdout).toContain("65534 north {{workflow.name}} {{=1+1}}");

    const task = await space.untilAtRest("hello");
    expect(task.status.conditions.map(({ type, status, reason }) => `${type}=${status} ${reason}`).sort()).toEqual([
      "Initialized=True JobCreated",
      "Ready=True Ready",
      "Started=True JobStarted",
      "Succeeded=True JobSucceeded",
    ]);
    expect(await cluster.childrenOf("hello")).toMatchObject([
      {
        metadata: {
          labels: { team: "apps" },
          ownerReferences: [{ ...TYPE, uid: task.metadata.uid, controller: true }],
        },
        spec: { serviceAccountName: "korifi-task", automountServiceAccountToken: false, securityContext: RESTRICTED },
      },
    ]);
  });

  it("reports an exit code, and takes no retry or expiry from the workflow defaults", async () => {
    await space.create("broken", ["sh", "-c", "exit 7"]);
    const { Succeeded, Failed } = conditionsOf(await space.untilAtRest("broken"));
    expect(Failed).toMatchObject({ status: "True", reason: "Error", message: "Failed with exit code: 7" });
    expect(Succeeded).toBeUndefined();
    expect(await cluster.childrenOf("broken")).toHaveLength(1);
  });

  it("fails a task whose image cannot be pulled, and removes its pod", async (context) => {
    skipUnlessTestCluster(context, "a registry that lacks an image");
    await space.create("no-image", ["true"], { image: `${REGISTRY.host}:${REGISTRY.port}/missing` });
    const { Started, Failed } = conditionsOf(await space.untilAtRest("no-image"));
    expect(Failed).toMatchObject({ reason: "ImagePullBackOff", message: expect.stringContaining("missing") });
    expect(Started).toBeUndefined();
    expect(await cluster.childrenOf("no-image")).toEqual([]);
  });

  it("fails a task whose image has a user that it cannot keep", async () => {
    await space.create("named", ["true"], { image: "busybox:named" });
    expect(conditionsOf(await space.untilAtRest("named")).Failed.message).toContain("korifi.userIds");
  });

  it("removes the pod of a running task before kubectl delete returns", async () => {
    await space.create("sleeper", ["sleep", "100"]);
    await space.untilStarted("sleeper");
    await cluster.kubectl(["delete", "taskworkload", "sleeper"]);
    expect(await api.find(space.path("sleeper"))).toBeUndefined();
    expect(await cluster.childrenOf("sleeper")).toEqual([]);
  });

  it("fails a task whose pod vanishes, and makes no other", async () => {
    await space.create("vanished", UNTIL_TERMINATED);
    await space.untilStarted("vanished");
    await api.patch(cluster.path("pods", "vanished"), { metadata: { finalizers: null } });
    await api.delete(cluster.path("pods", "vanished"), { gracePeriodSeconds: 0 });
    const { Failed } = conditionsOf(await space.untilAtRest("vanished"));
    expect(Failed).toMatchObject({ reason: expect.stringMatching(/^Pod(Lost|Deleted)$/), message: "pod deleted" });
    expect(await cluster.childrenOf("vanished")).toEqual([]);
  });

  it("follows the same pod when its record is lost and the spec changes", async () => {
    await space.create("forgotten", UNTIL_TERMINATED);
    await space.untilStarted("forgotten");
    const [pod] = await cluster.childrenOf("forgotten");
    await api.patch(space.path("forgotten"), { metadata: { annotations: null }, spec: { command: ["true"] } });
    await space.until("a new record", async () => (await api.get(space.path("forgotten"))).metadata.annotations);
    await cluster.kubectl(["exec", "forgotten", "--", "kill", "1"]).catch(() => undefined);
    expect(conditionsOf(await space.untilAtRest("forgotten")).Succeeded).toMatchObject({ observedGeneration: 2 });
    expect(await cluster.childrenOf("forgotten")).toMatchObject([{ metadata: { uid: pod.metadata.uid } }]);
  });

  it("gives a task up if the stock runner makes its Job before the pod may start", async () => {
    // The quota holds back this pod, and no other here, until the Job exists.
    const resources = { requests: { cpu: "5m" } };
    const occupant = { ...idlePodSpec(resources), schedulingGates: [{ name: "example.com/never" }] };
    await api.create(cluster.path("pods"), { metadata: { name: "occupant" }, spec: occupant });
    const quota = { metadata: { name: "held" }, spec: { hard: { pods: 1 }, scopes: ["NotBestEffort"] } };
    await api.create(cluster.path("resourcequotas"), quota);
    const usage = async () => (await api.get(cluster.path("resourcequotas", "held"))).status?.used?.pods;
    await space.until("the quota to fill", async () => (await usage()) === "1");
    const { metadata } = await space.create("raced", ["true"], { resources });
    await space.until("the launch", async () => conditionsOf(await api.get(space.path("raced"))).Initialized);
    await space.createJob("raced", [{ ...TYPE, name: "raced", uid: metadata.uid, controller: true }]);
    await api.delete(cluster.path("resourcequotas", "held"));

    await space.until("the release", async () => !(await api.get(space.path("raced"))).metadata.finalizers?.length);
    expect(Object.keys(conditionsOf(await api.get(space.path("raced"))))).toEqual(["Initialized", "Ready"]);
    expect(await cluster.childrenOf("raced")).toEqual([]);
    expect(cluster.controller.log()).toMatch(/"level":"error".*"task":"raced".*jobTaskRunner/);
  });
});

describe.concurrent("across restarts", () => {
  const space = useSpace({ args: KORIFI }, false);
  const { cluster } = space;

  it("the stock runner's task is left alone, a pod expires, and no task runs again", async () => {
    const stock = await space.create("stock", ["true"]);
    await space.createJob("stock", [{ ...TYPE, name: "stock", uid: stock.metadata.uid, controller: true }]);
    await Promise.all(["expiring", "removed"].map((name) => space.create(name, ["true"])));
    cluster.controller.start();
    const [{ status }] = await Promise.all(["expiring", "removed"].map(space.untilAtRest));
    const events = `${cluster.path("events")}?fieldSelector=reason=StockRunnerActive`;
    await space.until("the alarm", async () => (await api.list(events)).length > 0);
    expect(cluster.controller.log()).toMatch(/"level":"error".*"task":"stock".*jobTaskRunner/);

    await cluster.controller.kill();
    await api.delete(space.path("removed"));
    expect(await api.find(space.path("removed"))).toBeUndefined();
    await space.untilNoPod("removed");
    expect(await cluster.childrenOf("expiring")).toHaveLength(1);

    cluster.controller.start({ config: { korifi: { podTTL: "3s" } } });
    await space.untilNoPod("expiring");
    await cluster.controller.kill();
    await api.patch(space.path("expiring"), { metadata: { annotations: null } });
    await space.create("later", ["true"]);
    cluster.controller.start();
    await space.untilAtRest("later");
    expect((await api.get(space.path("expiring"))).status).toEqual(status);
    expect((await api.list(cluster.path("pods"))).map(({ metadata }) => metadata.name)).toEqual(["later"]);
    expect(await api.get(space.path("stock"))).toEqual(stock);
  });
});

describe.concurrent("a controller without --korifi", () => {
  const space = useSpace({ args: KORIFI });
  const { cluster } = space;

  it("neither starts a task nor touches a task's pod", async () => {
    await space.create("running", UNTIL_TERMINATED);
    await space.untilStarted("running");
    await cluster.controller.restart({ args: [] });
    const unserved = await space.create("unserved", ["true"]);
    const container = { securityContext: NO_PRIVILEGES };
    const securityContext = { ...RESTRICTED, runAsUser: 1000 };
    const run = await cluster.run(workflow([shell("main", "true", { container })], { securityContext }));
    expect(run.status.phase).toBe("Succeeded");
    expect(await api.get(space.path("unserved"))).toEqual(unserved);
    const [{ metadata }] = await cluster.childrenOf("running");
    expect([metadata.deletionTimestamp, metadata.finalizers]).toEqual([undefined, ["wakeless.dev/result"]]);
  });
});
