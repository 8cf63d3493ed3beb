// Runs whose Workflow does not say all that their record does, or can lend it no name.
import { expect, test } from "vitest";
import { api } from "../../support/cluster/api.ts";
import { temporaryFile } from "../../support/cli.ts";
import { conditionOf, inputs, nodesOf, parameters, shell, workflow } from "../../support/workflows.ts";
import { ownScene } from "../cleanup/support/scene.ts";
import { sequence } from "../cleanup/support/steps.ts";
import { destroy, pathTo, reach, recordsOf, stepsRunBy, untilGone } from "./support.ts";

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
  await destroy(scene, saved);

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

test.concurrent("a run expires under the next controller, although its spec has lost the default", async (context) => {
  const workflowDefaults = { spec: { ttlStrategy: { secondsAfterCompletion: 8 } } };
  const scene = await ownScene(context, { config: { workflowDefaults } });
  const name = await scene.create(workflow([{ name: "main", suspend: {} }]));
  await scene.waitForRun(name, "wait", ({ status }) => status?.nodes?.[name]?.phase === "Running");
  await api.patch(scene.path("workflows", name), { spec: { ttlStrategy: null } });
  await scene.cli(["resume", name]);
  expect((await scene.waitForCleanup(name)).spec).not.toHaveProperty("ttlStrategy");
  await scene.controller.kill();
  scene.controller.start();
  await untilGone(scene, name);
});

test.concurrent("`--wait` prints the values that the status leaves out", async (context) => {
  const scene = await ownScene(context, { config: { maxRunBytes: 65_536 } });
  const step = {
    name: "item",
    template: "pass",
    withSequence: { count: "12" },
    arguments: parameters({ value: "{{= sprig.randAlphaNum(8000) }}" }),
  };
  const manifest = workflow([
    { name: "main", steps: [[step]] },
    { ...PASS, name: "pass", ...inputs("value") },
  ]);
  const { exitCode, stdout, stderr } = await scene.cli(["submit", temporaryFile(manifest), "--wait", "-o", "json"]);
  expect(exitCode, stderr).toBe(0);
  const run = JSON.parse(stdout);
  const lengths = nodesOf(run).flatMap((node) => node.inputs?.parameters?.[0].value?.length ?? []);
  expect(lengths).toEqual(Array(12).fill(8000));
  expect(conditionOf(await scene.waitForCleanup(run.metadata.name), "Abridged")).toBeDefined();
});
