import { describe, expect, test, type TestContext } from "vitest";
import { disruptable, endingsOf } from "../../support/attempts.ts";
import { api } from "../../support/cluster/api.ts";
import { skipUnlessTestCluster } from "../../support/cluster/environment.ts";
import { useCluster } from "../../support/cluster/fixture.ts";
import { nodesOf, shell, workflow } from "../../support/workflows.ts";
import { sequence } from "../cleanup/support/steps.ts";
import { barePod, evict, ONE_RETRY, readyPod } from "./support.ts";

const PRIORITY_CLASSES = "/apis/scheduling.k8s.io/v1/priorityclasses";
const EVICTED = "System, EvictionByEvictionAPI";
const PREEMPTED = "System, PreemptionByScheduler";
const FAILED = "User, Error";

const cluster = useCluster();

/** Gives the node one unit of a resource that no other test asks for, so that only its holder can be preempted. */
async function scarceResource({ onTestFinished }: TestContext) {
  const resource = `example.com/${cluster.namespace}`;
  const [node] = await api.list("/api/v1/nodes");
  const offer = async (amount: string | null) => {
    const status = { capacity: { [resource]: amount }, allocatable: { [resource]: amount } };
    await api.patch(`/api/v1/nodes/${node.metadata.name}/status`, { status });
  };
  onTestFinished(() => offer(null));
  await offer("1");
  const { metadata } = await api.create(PRIORITY_CLASSES, { metadata: { name: cluster.namespace }, value: 1 });
  onTestFinished(() => api.delete(`${PRIORITY_CLASSES}/${metadata.name}`));

  const container = { resources: { limits: { [resource]: "1" } } };
  const preempt = () => api.create(cluster.path("pods"), barePod(container, { priorityClassName: metadata.name }));
  return { container, preempt };
}

describe.concurrent("a disrupted step", () => {
  test("with limit 1 is preempted three times and replaced, then fails twice and is retried once", async (context) => {
    skipUnlessTestCluster(context, "node, to give it a resource");
    const { container, preempt } = await scarceResource(context);
    const name = await cluster.create(
      workflow([disruptable("main", 3, { afterwards: "exit 1", container, ...ONE_RETRY })]),
    );

    for (const attempt of [0, 1, 2]) {
      await readyPod(cluster, name, `(${attempt})`);
      await preempt();
    }

    const run = await cluster.waitForEnd(name);
    expect(endingsOf(run)).toEqual([PREEMPTED, PREEMPTED, PREEMPTED, FAILED, FAILED]);
    expect(run.status.message).toBe("No more retries left");
  });

  test("is replaced after an eviction until its disruptionLimit is spent, whatever its retry limit", async () => {
    const step = disruptable("main", 9, { retryStrategy: { limit: 9 }, disruptionLimit: 1 });
    const name = await cluster.create(workflow([step]));

    for (const attempt of [0, 1]) await evict(cluster, await readyPod(cluster, name, `(${attempt})`));

    const run = await cluster.waitForCleanup(name);
    expect(endingsOf(run)).toEqual([EVICTED, EVICTED]);
    expect(run.status.message).toBe("No more replacements left: disruptionLimit is 1");
    expect(await cluster.childrenOf(name)).toEqual([]);
  });

  test("in a drained fan-out is replaced without backoff, and its first own failure gets the first delay", async () => {
    const items = ["a", "b", "c"];
    const retryStrategy = { limit: 1, backoff: { duration: "1h", factor: 5 } };
    const name = await cluster.create(
      workflow([
        { name: "main", steps: [[{ name: "fan", template: "work", withItems: items }]] },
        disruptable("work", 1, { afterwards: "exit 1", retryStrategy }),
      ]),
    );

    const pods = await Promise.all(items.map((item, index) => readyPod(cluster, name, `[0].fan(${index}:${item})(0)`)));
    await Promise.all(pods.map((pod) => evict(cluster, pod)));

    const delaysOf = (run) => nodesOf(run).flatMap(({ type, message }) => (type === "Retry" && message) || []);
    const run = await cluster.waitForRun(name, "back off", (current) => delaysOf(current).length === items.length);
    expect(delaysOf(run)).toEqual(items.map(() => "Backoff for 1h0m0s"));
    expect(endingsOf(run)).toEqual(items.flatMap(() => [EVICTED, FAILED]));
  });

  test.for([
    ["plain", {}],
    ["with captured outputs", { outputs: { parameters: [{ name: "host", valueFrom: { path: "/etc/hostname" } }] } }],
  ])("that exits 0 on SIGTERM (%s) has not succeeded, and is not repeated unasked", async ([, template]) => {
    const half = disruptable("half", 1, { onTerm: "exit 0", ...template });
    const name = await cluster.create(workflow([sequence("main", "half", "next"), half, shell("next", "true")]));

    await evict(cluster, await readyPod(cluster, name, "[0].half"));

    const run = await cluster.waitForEnd(name);
    expect([run.status.phase, endingsOf(run)]).toEqual(["Failed", [EVICTED]]);
    expect(nodesOf(run).find(({ type }) => type === "Pod").outputs.exitCode).toBe("0");
  });

  test("that never had a node is replaced, although it has no retryStrategy", async () => {
    const podSpecPatch = '{{=disruptions == "0" ? "nodeSelector: {example.com/pool: none}" : "{ }"}}';
    const name = await cluster.create(workflow([shell("main", "true", { podSpecPatch })]));
    await cluster.waitForRun(name, "wait for a node", (run) => nodesOf(run)[0]?.message?.startsWith("Unschedulable"));

    await evict(cluster, name);

    const run = await cluster.waitForEnd(name);
    expect([run.status.phase, endingsOf(run)]).toEqual(["Succeeded", [`${EVICTED}, never began`, "Succeeded"]]);
  });

  test.for([
    ["is force-deleted", "PodDeleted"],
    ["loses its finalizer and is force-deleted, so that it never reports", "PodLost"],
  ])("whose pod %s is replaced, with no retry spent", async ([, reason]) => {
    const name = await cluster.create(workflow([disruptable("main", 1, { afterwards: "exit 1", ...ONE_RETRY })]));
    const path = cluster.path("pods", await readyPod(cluster, name, "(0)"));

    if (reason === "PodLost") await api.patch(path, { metadata: { finalizers: null } });
    await api.delete(path, { gracePeriodSeconds: 0 });

    expect(endingsOf(await cluster.waitForCleanup(name))).toEqual([`System, ${reason}`, FAILED, FAILED]);
  });
});
