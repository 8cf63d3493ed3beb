// Runs whose Workflow does not say all that their record does, or can lend it no name.
import { expect, test } from "vitest";
import { api } from "../../support/cluster/api.ts";
import { shell, workflow } from "../../support/workflows.ts";
import { ownScene } from "../cleanup/support/scene.ts";
import { sequence } from "../cleanup/support/steps.ts";
import { destroy, pathTo, reach, recordsOf, stepsRunBy } from "./support.ts";

const PASS = { name: "main", suspend: { duration: "0" } };

test.concurrent("a run whose name is too long for a label fails, and says why", async (context) => {
  const scene = await ownScene(context);
  const name = "a".repeat(64);
  await api.create(scene.path("workflows"), workflow([PASS], {}, { name }));
  const { status } = await scene.waitForCleanup(name);
  expect(status).toMatchObject({ phase: "Failed", message: expect.stringContaining("63") });
});

test.concurrent("a run that is restored with its record and no status does not begin again", async (context) => {
  const scene = await ownScene(context);
  const templates = [sequence("main", "first", "gate"), shell("first", "true"), { name: "gate", suspend: {} }];
  await reach(scene, await scene.create(workflow(templates, {}, { name: "saved" })), "gate");
  await scene.cli(["resume", "saved"]);
  const run = await scene.waitForCleanup("saved");
  await scene.controller.kill();
  const saved = [...(await recordsOf(scene, "saved")), run];
  await destroy(scene, [...saved, ...(await scene.childrenOf("saved", "pods"))]);

  // As Velero does by default.
  for (const { metadata, status: _, ...object } of saved) {
    const { name, labels, annotations } = metadata;
    const collection = pathTo(scene, { ...object, metadata: {} });
    await api.create(collection, { ...object, metadata: { name, labels, annotations } });
  }
  scene.controller.start();
  const { status } = await scene.waitForRun("saved", "have a status", (each) => each.status?.phase);
  expect(status).toMatchObject({ phase: "Succeeded", finishedAt: run.status.finishedAt });
  expect(await stepsRunBy(scene, "saved")).toEqual(["first"]);
});
