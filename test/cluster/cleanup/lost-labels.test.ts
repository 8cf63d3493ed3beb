import { describe, expect, test } from "vitest";
import { waitFor } from "../../support/cli.ts";
import { api } from "../../support/cluster/api.ts";
import { conditionOf, workflow } from "../../support/workflows.ts";
import { PATIENCE } from "./support/history.ts";
import { ownScene, type Scene } from "./support/scene.ts";
import { held, KEEP_NOTHING, NOTHING_LEFT, WORK_MOUNT } from "./support/steps.ts";

const RUN_UID = "wakeless.dev/run-uid";
const manifest = workflow([held("main", { mounts: [WORK_MOUNT], retryStrategy: { limit: 1 } })], KEEP_NOTHING);

async function begin(scene: Scene) {
  const { name, pod } = await scene.begin(manifest);
  const paths = [
    scene.path("pods", pod),
    scene.path("persistentvolumeclaims", `${name}-${WORK_MOUNT.name}`),
    scene.path("poddisruptionbudgets", name),
  ];
  const relabel = (labels: object | null) =>
    Promise.all(paths.map((path) => api.patch(path, { metadata: { labels } })));
  const left = async () => (await Promise.all(paths.map((path) => api.find(path)))).filter(Boolean);
  return { name, pod, relabel, left };
}

describe.concurrent("children that lose our label", () => {
  test.for([
    ["while the controller watches", { [RUN_UID]: null }, false],
    ["with all their labels, while it is down", null, true],
    ["to another value", { [RUN_UID]: "another" }, false],
  ] as const)("%s get it back, and the step runs once", async ([, labels, isDown], context) => {
    const scene = await ownScene(context);
    const { name, pod, relabel, left } = await begin(scene);
    const { uid } = (await scene.find(name)).metadata;
    if (isDown) await scene.controller.kill();
    await relabel(labels);
    if (isDown) scene.controller.start();

    const areBack = async () =>
      (await left()).filter(({ metadata }) => metadata.labels?.[RUN_UID] === uid).length === 3;
    await waitFor("the labels to be back", areBack, PATIENCE);
    await scene.cue(pod);
    const run = await scene.waitForCleanup(name);
    expect([run.status.phase, (await scene.history.podsOf(name)).length]).toEqual(["Succeeded", 1]);
    expect(conditionOf(run, "CleanedUp")).toMatchObject(NOTHING_LEFT);
    expect(await left()).toEqual([]);
  });

  test("go with a run that was deleted meanwhile", async (context) => {
    const scene = await ownScene(context);
    const { name, relabel, left } = await begin(scene);
    await scene.controller.kill();
    await relabel(null);
    await api.delete(scene.path("workflows", name));
    scene.controller.start();

    await waitFor("the run to go", async () => (await scene.find(name)) === undefined, PATIENCE);
    expect(await left()).toEqual([]);
  });
});
