import { describe, expect, test } from "vitest";
import { waitFor } from "../../support/cli.ts";
import { api } from "../../support/cluster/api.ts";
import { shell, workflow } from "../../support/workflows.ts";
import { ownScene } from "../cleanup/support/scene.ts";
import { held, podNodesOf, READY_LINE } from "../cleanup/support/steps.ts";

describe.concurrent("across a restart of the controller", () => {
  test.for(["SIGTERM", "SIGKILL"])(
    "by %s, a long step is untouched, and no retry is spent",
    async (signal, context) => {
      const scene = await ownScene(context);
      const { name, pod } = await scene.begin(workflow([held("main", { retryStrategy: { limit: 2 } })]));
      const { metadata, spec } = await api.get(scene.path("pods", pod));

      await scene.controller.kill(signal);
      scene.controller.start();
      await scene.settle();

      const adopted = await api.get(scene.path("pods", pod));
      expect(adopted.spec).toEqual(spec);
      expect(adopted.metadata).toMatchObject({ uid: metadata.uid, finalizers: metadata.finalizers });
      expect(adopted.metadata.deletionTimestamp).toBeUndefined();
      await scene.cue(pod);
      const run = await scene.waitForCleanup(name);
      expect(podNodesOf(run).map(({ phase }) => phase)).toEqual(["Succeeded"]);
      expect(await scene.history.podsOf(name)).toHaveLength(1);
    },
  );

  test("a step whose init container failed, and that was deleted, while none ran is not replaced", async (context) => {
    const scene = await ownScene(context);
    const prepare = { name: "prepare", image: "busybox", command: ["sh", "-c", "sleep 8; exit 3"] };
    const name = await scene.create(workflow([shell("main", "true", { initContainers: [prepare] })]));
    const pod = await waitFor("a scheduled pod", async () =>
      (await scene.childrenOf(name)).find(({ spec }) => spec.nodeName),
    );
    await scene.controller.kill();
    const path = scene.path("pods", pod.metadata.name);
    // A deletion that follows an end closely cannot be told from its cause.
    const hasLongFailed = async () => {
      const end = (await api.get(path)).status.initContainerStatuses?.[0].state.terminated;
      return Date.now() - Date.parse(end?.finishedAt) > 7000;
    };
    await waitFor("its init container to fail", hasLongFailed, { timeoutMs: 90_000 });
    await api.delete(path);

    scene.controller.start();

    const messages = podNodesOf(await scene.waitForCleanup(name)).map(({ message }) => message);
    expect(messages).toEqual([expect.stringContaining("prepare: Error (exit code 3)")]);
  });

  test("a step that succeeded, and was deleted, while none ran still counts as a success", async (context) => {
    const scene = await ownScene(context);
    const { name, pod } = await scene.begin(workflow([held("main", { retryStrategy: { limit: 2 } })]));
    await scene.controller.kill();
    await scene.cue(pod);
    await api.delete(scene.path("pods", pod));

    scene.controller.start();

    expect(podNodesOf(await scene.waitForCleanup(name)).map(({ phase }) => phase)).toEqual(["Succeeded"]);
    expect(await scene.leftOf(name)).toEqual([]);
  });

  const lingering = {
    name: "slow",
    image: "busybox",
    command: ["sh", "-c", "trap 'sleep 8; exit 0' TERM; sleep 600 & wait"],
  };
  test.for([
    ["at once", {}],
    ["long before its pod's end", { sidecars: [lingering] }],
  ])("a step that was deleted while none ran, and exited 0 on SIGTERM %s, does not", async ([, template], context) => {
    const scene = await ownScene(context);
    const { name, pod } = await scene.begin(
      workflow([shell("main", `trap 'exit 0' TERM; echo ${READY_LINE}; sleep 600 & wait`, template)]),
    );
    await scene.controller.kill();
    await api.delete(scene.path("pods", pod));
    await waitFor(
      "the kubelet's final delete",
      async () => {
        const { metadata } = await api.get(scene.path("pods", pod));
        return metadata.deletionGracePeriodSeconds === 0;
      },
      { timeoutMs: 90_000 },
    );

    scene.controller.start();

    const [node] = podNodesOf(await scene.waitForCleanup(name));
    expect([node?.outputs?.exitCode, node?.message]).toEqual(["0", "pod deleted [fault: System, reason: PodDeleted]"]);
  });

  test("nothing starts again whose pod was collected, in a run under way or in one that has ended", async (context) => {
    const scene = await ownScene(context);
    const { name, first, second } = await scene.reachSecondStep({ podGC: { strategy: "OnPodCompletion" } });
    await scene.history.whenGone("pods", first);

    await scene.controller.restart();
    await scene.cue(second);
    const run = await scene.waitForCleanup(name);
    await scene.controller.restart();
    await scene.settle();

    expect(run.status.phase).toBe("Succeeded");
    expect(await scene.find(name)).toEqual(run);
    expect(await scene.history.podsOf(name)).toHaveLength(2);
  });
});
