import { describe, expect, test } from "vitest";
import { api } from "../../support/cluster/api.ts";
import { nodesOf, shell, workflow } from "../../support/workflows.ts";
import { ownScene, type Scene } from "../cleanup/support/scene.ts";
import { hasStopped, held } from "../cleanup/support/steps.ts";

const MUTEX = { synchronization: { mutexes: [{ name: "deploy" }] } };
const SEMAPHORE = { synchronization: { semaphores: [{ configMapKeyRef: { name: "limits", key: "slots" } }] } };

/** A run with no pod, which takes its turn and is over. */
const instant = (name: string, spec = {}) => workflow([{ name: "main", suspend: { duration: "0" } }], spec, { name });

async function waitsFor(scene: Scene, name: string, text: string) {
  await scene.waitForRun(name, `say "${text}"`, (run) =>
    [run.status, ...nodesOf(run)].some((each) => each?.phase === "Pending" && each.message?.includes(text)),
  );
}

async function whenFirstPodCame(scene: Scene, name: string) {
  const [pod] = await scene.history.podsOf(name);
  return scene.history.whenCreated("pods", pod.metadata.name);
}

describe.concurrent("locks", () => {
  test("after a restart the holder of a semaphore keeps it, and a higher limit lets one more in", async (context) => {
    const scene = await ownScene(context);
    await api.create(scene.path("configmaps"), { metadata: { name: "limits" }, data: { slots: "1" } });
    const holder = await scene.begin(workflow([held("main", SEMAPHORE)], {}, { name: "z-holder" }));
    // It is listed first, and outranks the holder.
    const waiter = await scene.create(
      workflow([shell("main", "true", SEMAPHORE)], { priority: 9 }, { name: "a-waiter" }),
    );
    await waitsFor(scene, waiter, `Waiting for ${scene.namespace}/ConfigMap/limits/slots lock. Lock status: 0/1`);

    await scene.controller.restart();
    await scene.run(instant("after-the-restart"));
    const raised = await api.patch(scene.path("configmaps", "limits"), { data: { slots: "2" } });

    const run = await scene.waitForCleanup(waiter);
    expect([run.status.phase, run.status.synchronization]).toEqual(["Succeeded", undefined]);
    expect(await whenFirstPodCame(scene, waiter)).toBeGreaterThan(Number(raised.metadata.resourceVersion));
    expect((await scene.find(holder.name)).status.synchronization.semaphore.holding).toHaveLength(1);
  });

  test("after a restart at its cap the controller stays within it, and serves the queue by priority", async (context) => {
    const scene = await ownScene(context, { config: { parallelism: 1 } });
    const blocker = await scene.create(workflow([{ name: "main", suspend: {} }], {}, { name: "z-blocker" }));
    await scene.waitForRun(blocker, "start", (run) => run.status?.phase === "Running");
    const queue = Array.from({ length: 12 }, (_, priority) => `queued-${priority}`);
    await Promise.all(queue.map((name, priority) => scene.create(instant(name, { priority }))));
    for (const name of queue) await waitsFor(scene, name, "too many workflows are already running");

    await scene.controller.restart();
    await waitsFor(scene, await scene.create(instant("last", { priority: -1 })), "too many workflows");
    await api.patch(scene.path("workflows", blocker), { spec: { shutdown: "Terminate" } });

    // Each status lags by its own amount, so the order is read from the records.
    const times = [];
    for (const name of [blocker, ...queue.toReversed(), "last"]) {
      await scene.waitForEnd(name);
      const { status } = JSON.parse((await scene.cli(["get", name, "-o", "json"])).stdout);
      times.push(Date.parse(status.nodes[name].startedAt), Date.parse(status.finishedAt));
    }
    expect(times).not.toContain(NaN);
    expect(times).toEqual(times.toSorted((a, b) => a - b));
  });

  test("when a lock's holder and waiters are deleted, a new run gets it once the holder's pod has stopped", async (context) => {
    const scene = await ownScene(context);
    const holder = await scene.begin(workflow([held("main")], MUTEX));
    const waiters = [
      await scene.create(workflow([held("main")], MUTEX)),
      await scene.create(workflow([held("main", MUTEX)])),
    ];
    for (const name of waiters) await waitsFor(scene, name, "Mutex/deploy lock");

    for (const name of [...waiters, holder.name]) await api.delete(scene.path("workflows", name));
    const run = await scene.run(workflow([shell("main", "true")], MUTEX));

    expect(run.status.phase).toBe("Succeeded");
    const stopped = await scene.history.when("pods", holder.pod, hasStopped);
    expect(await whenFirstPodCame(scene, run.metadata.name)).toBeGreaterThan(stopped);
    for (const name of waiters) expect(await scene.history.podsOf(name)).toEqual([]);
  });
});
