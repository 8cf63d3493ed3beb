// Runs whose Workflow does not say all that their record does, or can lend it no name.
import { expect, test } from "vitest";
import { api } from "../../support/cluster/api.ts";
import { temporaryFile } from "../../support/cli.ts";
import { conditionOf, nodesOf, workflow } from "../../support/workflows.ts";
import { ownScene } from "../cleanup/support/scene.ts";
import { BULKY_LOOP, SMALL_STATUS, untilGone } from "./support.ts";

const PASS = { name: "main", suspend: { duration: "0" } };

test.concurrent("a run whose name is too long for a label fails, and says why", async (context) => {
  const scene = await ownScene(context);
  const name = "a".repeat(64);
  await api.create(scene.path("workflows"), workflow([PASS], {}, { name }));
  const { status } = await scene.waitForCleanup(name);
  expect(status).toMatchObject({ phase: "Failed", message: expect.stringContaining("63") });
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
  const scene = await ownScene(context, SMALL_STATUS);
  const { exitCode, stdout, stderr } = await scene.cli([
    "submit",
    temporaryFile(workflow(BULKY_LOOP)),
    "--wait",
    "-o",
    "json",
  ]);
  expect(exitCode, stderr).toBe(0);
  const run = JSON.parse(stdout);
  const lengths = nodesOf(run).flatMap((node) => node.inputs?.parameters?.[0].value?.length ?? []);
  expect(lengths).toEqual(Array(12).fill(8000));
  expect(conditionOf(await scene.waitForCleanup(run.metadata.name), "Abridged")).toBeDefined();
});
