// A Workflow that is made again from a saved one has a new UID, and no record of its own yet.
import { expect, test } from "vitest";
import { api } from "../../support/cluster/api.ts";
import { conditionOf, nodesOf, shell, workflow } from "../../support/workflows.ts";
import { ownScene, type Scene } from "../cleanup/support/scene.ts";
import { KEEP_NOTHING, NOTHING_LEFT, sequence } from "../cleanup/support/steps.ts";
import {
  BULKY_LOOP,
  destroy,
  reach,
  recordsOf,
  restore,
  shown,
  SMALL_STATUS,
  stepsRunBy,
  untilGone,
} from "./support.ts";

const GATED = workflow(
  [
    sequence("main", "first", "gate", "last"),
    shell("first", "true"),
    { name: "gate", suspend: {} },
    shell("last", "true"),
  ],
  { ...KEEP_NOTHING, podGC: { strategy: "OnPodCompletion" } },
  { name: "saved" },
);

async function stopAtGate(scene: Scene) {
  await reach(scene, await scene.create(GATED), "gate");
  await scene.history.whenGone("pods", (await scene.history.podsOf("saved"))[0].metadata.name);
}

async function expectToFinish(scene: Scene, name: string) {
  await reach(scene, name, "gate");
  expect(await scene.cli(["resume", name])).toMatchObject({ exitCode: 0 });
  const run = await scene.waitForCleanup(name);
  expect(run.status.phase, run.status.message).toBe("Succeeded");
  expect(conditionOf(run, "CleanedUp")).toMatchObject(NOTHING_LEFT);
  expect(await scene.leftOf(name)).toEqual([]);
}

test.concurrent.for(["with", "without"])(
  "a run that is restored %s its record carries on, and cleans up after its former self",
  async (preposition, context) => {
    const scene = await ownScene(context);
    await stopAtGate(scene);
    await scene.controller.kill();
    const [run, records] = [await scene.find("saved"), await recordsOf(scene, "saved")];
    const [{ metadata }] = await scene.childrenOf("saved", "persistentvolumeclaims");
    const claim = await api.get(scene.path("persistentvolumeclaims", metadata.name));
    // A backup is no snapshot. Here the Workflow was saved before its first step, so only the record knows of that.
    const early = await scene.history.first("workflows", "saved", ({ status }) => status?.phase === "Running");
    await destroy(scene, [run, ...records, claim]);

    const bare = { ...claim, metadata: { ...claim.metadata, annotations: {} } };
    await restore(scene, preposition === "with" ? [bare, ...records, early] : [bare, run]);
    scene.controller.start();
    await expectToFinish(scene, "saved");
    expect(await stepsRunBy(scene, "saved")).toEqual(["first", "last"]);

    await api.delete(scene.path("workflows", "saved"));
    await untilGone(scene, "saved");
  },
);

test.concurrent(
  "an ended run that is restored with its record has the values that its status left out",
  async (context) => {
    const scene = await ownScene(context, SMALL_STATUS);
    const run = await scene.run(workflow(BULKY_LOOP, {}, { name: "saved" }));
    expect(conditionOf(run, "Abridged"), run.status.message).toBeDefined();
    const [whole, records] = [await shown(scene, "saved"), await recordsOf(scene, "saved")];
    await scene.controller.kill();
    await destroy(scene, [run, ...records]);

    await restore(scene, [...records, run]);
    scene.controller.start();
    await scene.settle();
    expect((await shown(scene, "saved")).status.nodes).toEqual(whole.status.nodes);
    await api.delete(scene.path("workflows", "saved"));
    await untilGone(scene, "saved");
  },
);

test.concurrent("a run that is restored with its record and no status does not begin again", async (context) => {
  const scene = await ownScene(context);
  const templates = [sequence("main", "first", "gate"), shell("first", "true"), { name: "gate", suspend: {} }];
  await reach(scene, await scene.create(workflow(templates, {}, { name: "saved" })), "gate");
  await scene.cli(["resume", "saved"]);
  const run = await scene.waitForCleanup("saved");
  await scene.controller.kill();
  const saved = [...(await recordsOf(scene, "saved")), run];
  await destroy(scene, saved);

  // As Velero does by default.
  await restore(
    scene,
    saved.map((object) => ({ ...object, status: undefined })),
  );
  scene.controller.start();
  const { status } = await scene.waitForRun("saved", "have a status", (each) => each.status?.phase);
  expect(status).toMatchObject({ phase: "Succeeded", finishedAt: run.status.finishedAt });
  expect(await stepsRunBy(scene, "saved")).toEqual(["first"]);
});

test.concurrent("a copy under another name starts afresh, and takes nothing of the original's", async (context) => {
  const scene = await ownScene(context);
  await stopAtGate(scene);
  const [original, belongings] = [await scene.find("saved"), await scene.leftOf("saved")];

  await restore(scene, [{ ...original, metadata: { ...original.metadata, name: "copy" } }]);
  await scene.waitForRun("copy", "reach a gate of its own", (run) =>
    nodesOf(run).some(({ name }) => name === "copy[1].gate"),
  );
  await expectToFinish(scene, "copy");
  expect(await stepsRunBy(scene, "copy")).toEqual(["first", "last"]);
  await api.delete(scene.path("workflows", "copy"));
  await untilGone(scene, "copy");

  expect(await scene.leftOf("saved")).toEqual(belongings);
  await expectToFinish(scene, "saved");
  expect(await stepsRunBy(scene, "saved")).toEqual(["first", "last"]);
});

test.concurrent(
  "a copy of a failed run stays as it ended, and cannot be retried under its new name",
  async (context) => {
    const scene = await ownScene(context);
    const original = await scene.run(workflow([shell("main", "exit 1")], {}, { name: "saved" }));
    await restore(scene, [{ ...original, metadata: { ...original.metadata, name: "copy" } }]);

    const refusal = "its steps are those of saved. Use resubmit";
    expect(await scene.cli(["retry", "copy"])).toMatchObject({ exitCode: 2, stderr: expect.stringContaining(refusal) });
    expect((await scene.waitForCleanup("copy")).status.phase).toBe("Failed");
    expect(await stepsRunBy(scene, "copy")).toEqual([]);
  },
);
