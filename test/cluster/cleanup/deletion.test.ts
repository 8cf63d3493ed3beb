import { describe, expect, test } from "vitest";
import { waitFor } from "../../support/cli.ts";
import { api } from "../../support/cluster/api.ts";
import { isDeployed } from "../../support/cluster/deployed.ts";
import { claim, shell, workflow } from "../../support/workflows.ts";
import { PATIENCE } from "./support/history.ts";
import { ownScene, type Scene, sharedScene } from "./support/scene.ts";
import { hasStopped, held, usingClaim, WORK_MOUNT } from "./support/steps.ts";

/** Its policies would keep its pod and its claim, and it has two reasons to create another pod. */
const busyWorkflow = workflow(
  [
    held("main", { mounts: [WORK_MOUNT], retryStrategy: { limit: 3, retryPolicy: "Always" } }),
    shell("handler", "true"),
  ],
  { volumeClaimTemplates: [claim("work")], podDisruptionBudget: { minAvailable: 1 }, onExit: "handler" },
);

function waitUntilNothingIsLeft(scene: Scene, name: string) {
  const explain = async () => (await scene.leftOf(name)).join("\n");
  return waitFor(`the children of ${name} to go`, async () => (await explain()) === "", { ...PATIENCE, explain });
}

describe.concurrent("deleting a run", () => {
  const scene = sharedScene();
  const deleteWith = (options?: object) => (name: string) => api.delete(scene.path("workflows", name), options);

  test.for([
    ["Background propagation", deleteWith({ propagationPolicy: "Background" })],
    ["Foreground propagation", deleteWith({ propagationPolicy: "Foreground" })],
    ["no propagation policy", deleteWith()],
    ["kubectl delete", (name: string) => scene.kubectl(["delete", "workflow", name])],
  ])("with %s removes its pod, then its claim, then the run", async ([, remove]) => {
    const { name, pod } = await scene.begin(busyWorkflow);

    await remove(name);

    const runGone = await scene.history.whenGone("workflows", name);
    expect(await scene.leftOf(name)).toEqual([]);
    const podStopped = await scene.history.when("pods", pod, hasStopped);
    const podGone = await scene.history.whenGone("pods", pod);
    const claimGone = await scene.history.whenGone("persistentvolumeclaims", `${name}-work`);
    const order = [podStopped, podGone, claimGone, runGone];
    expect(order).toEqual(order.toSorted((a, b) => a - b));
    expect(await scene.history.podsOf(name)).toHaveLength(1);
  });

  test("with Orphan propagation leaves its children as they are, free of our finalizers", async () => {
    const { name, pod } = await scene.begin(busyWorkflow);

    await deleteWith({ propagationPolicy: "Orphan" })(name);

    await scene.history.whenGone("workflows", name);
    await scene.settle();
    const left = await scene.leftOf(name);
    expect(left).toEqual([`pods/${pod}`, `persistentvolumeclaims/${name}-work`, `poddisruptionbudgets/${name}`]);
    for (const child of left) {
      const { metadata } = await api.get(scene.path(...child.split("/")));
      expect(metadata.deletionTimestamp).toBeUndefined();
      expect(String(metadata.finalizers)).not.toContain("wakeless.dev");
    }
    await scene.cue(pod);
    expect((await api.get(scene.path("pods", pod))).status.phase).toBe("Succeeded");
  });

  test("that has ended needs no controller, and removes what it retained", async (context) => {
    const own = await ownScene(context);
    const run = await own.run(workflow([usingClaim("main", "false")], { volumeClaimTemplates: [claim("work")] }));
    const { name } = run.metadata;
    await own.controller.kill();
    expect(await own.leftOf(name)).toHaveLength(2);

    await api.delete(own.path("workflows", name));

    expect(await own.find(name)).toBeUndefined();
    await waitUntilNothingIsLeft(own, name);
  });

  test("that was stripped of our finalizer still releases and removes its pod", async () => {
    const { name } = await scene.begin(busyWorkflow);

    await deleteWith()(name);
    await api.patch(scene.path("workflows", name), { metadata: { finalizers: null } });

    expect(await scene.find(name)).toBeUndefined();
    await waitUntilNothingIsLeft(scene, name);
  });

  test("that was stripped of our finalizer while no controller ran leaves its pod to the next one", async (context) => {
    const own = await ownScene(context);
    const { name, pod } = await own.begin(busyWorkflow);
    await own.controller.kill();
    await api.patch(own.path("workflows", name), { metadata: { finalizers: null } });
    await api.delete(own.path("workflows", name));
    await own.history.when("pods", pod, hasStopped);
    expect((await api.get(own.path("pods", pod))).metadata.finalizers).toEqual(["wakeless.dev/result"]);

    own.controller.start();

    await waitUntilNothingIsLeft(own, name);
  });

  test("with its namespace lets the namespace go, and creates nothing in it", async (context) => {
    context.skip(isDeployed, "a controller in that namespace would go with it");
    const own = await ownScene(context);
    const { name } = await own.begin({
      ...busyWorkflow,
      spec: { ...busyWorkflow.spec, podSpecPatch: "terminationGracePeriodSeconds: 3" },
    });
    const namespace = `/api/v1/namespaces/${own.namespace}`;

    await api.delete(namespace);

    await waitFor("the namespace to go", async () => !(await api.find(namespace)), PATIENCE);
    expect(await own.history.podsOf(name)).toHaveLength(1);
    expect(own.controller.process.isRunning()).toBe(true);
    expect(own.controller.log()).not.toContain('"level":"error"');
  });
});
