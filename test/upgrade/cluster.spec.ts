import { expect, test } from "vitest";
import { loadOwnImage } from "../../tools/testcluster/own-image.ts";
import { STAND_IN_IMAGE_SETTINGS } from "../../tools/testcluster/stand-ins.ts";
import { PATIENCE } from "../cluster/cleanup/support/history.ts";
import { ownScene, type Scene } from "../cluster/cleanup/support/scene.ts";
import { hasStopped, held, KEEP_NOTHING, sequence } from "../cluster/cleanup/support/steps.ts";
import { reach, stepsRunBy, untilGone } from "../cluster/record/support.ts";
import { temporaryFile, temporaryFolder, waitFor } from "../support/cli.ts";
import { api } from "../support/cluster/api.ts";
import { argo } from "../support/cluster/argo.ts";
import { skipUnlessTestCluster, testKubeconfig } from "../support/cluster/environment.ts";
import { conditionOf, nodeNamed, nodesOf, parameters, shell, workflow } from "../support/workflows.ts";
import { releaseBundle, startRelease } from "./release.ts";

/** Long enough to span the upgrade. */
const DELAY_SECONDS = 20;
const NOTE = { name: "note", path: "/tmp/note" };

const first = shell("first", "true");
const writer = held("write", {
  outputs: { artifacts: [NOTE], parameters: [{ name: "word", valueFrom: { path: NOTE.path } }] },
});
writer.container.command[2] += `; printf written > ${NOTE.path}`;

const RUNS = {
  chain: workflow(
    [
      {
        name: "main",
        steps: [
          ...sequence("main", "first", "write").steps,
          [
            {
              name: "read",
              template: "read",
              arguments: { artifacts: [{ name: "note", from: "{{steps.write.outputs.artifacts.note}}" }] },
            },
          ],
        ],
      },
      first,
      writer,
      shell("read", `grep written ${NOTE.path}`, { inputs: { artifacts: [NOTE] } }),
    ],
    { ...KEEP_NOTHING, podGC: { strategy: "OnPodCompletion" }, artifactGC: { strategy: "OnWorkflowDeletion" } },
  ),
  loop: workflow(
    [
      { name: "main", steps: [[{ name: "item", template: "work", withSequence: { count: "3" } }]] },
      held("work", { synchronization: { semaphores: [{ configMapKeyRef: { name: "limits", key: "slots" } }] } }),
    ],
    KEEP_NOTHING,
  ),
  gate: workflow(
    [
      sequence("main", "first", "approve"),
      first,
      { name: "approve", suspend: {}, outputs: { parameters: [{ name: "verdict", valueFrom: { supplied: {} } }] } },
    ],
    KEEP_NOTHING,
  ),
  failed: workflow([sequence("main", "first", "check"), first, shell("check", "exit {{workflow.parameters.code}}")], {
    ...KEEP_NOTHING,
    arguments: parameters({ code: "1" }),
  }),
  backoff: workflow(
    [
      sequence("main", "flaky"),
      shell("flaky", "[ {{retries}} = 1 ]", {
        retryStrategy: { limit: 1, backoff: { duration: `${DELAY_SECONDS}s` } },
      }),
    ],
    KEEP_NOTHING,
  ),
  lingering: workflow([sequence("main", "first"), first], {
    podGC: { strategy: "OnWorkflowCompletion", deleteDelayDuration: `${DELAY_SECONDS}s` },
  }),
};

async function livePodOf(scene: Scene, name: string) {
  const find = async () => (await scene.childrenOf(name)).find(({ status }) => status.phase === "Running");
  return (await waitFor(`a running pod of ${name}`, find, PATIENCE)).metadata.name;
}

test("the runs of the release's controller go on under ours, each step runs once, and nothing is left", async (context) => {
  skipUnlessTestCluster(context, "own image and S3 server");
  const [scene, image] = await Promise.all([
    ownScene(context, { objectStore: true, startController: false, args: ["--leader-elect=true"] }),
    loadOwnImage(releaseBundle()),
  ]);
  const config = temporaryFile({ image, artifactRepository: { s3: scene.store.s3 }, images: STAND_IN_IMAGE_SETTINGS });
  const place = ["-n", scene.namespace, "--kubeconfig", testKubeconfig()];
  const release = startRelease(["controller", "--config", config, ...place], temporaryFolder());
  const start = (name: string) => scene.create({ ...RUNS[name], metadata: { name } });
  await api.create(scene.path("configmaps"), { metadata: { name: "limits" }, data: { slots: "1" } });

  await Promise.all(["chain", "loop", "gate", "failed"].map(start));
  await scene.cue(await livePodOf(scene, "loop"));
  await Promise.all([reach(scene, "chain", "write"), reach(scene, "gate", "approve"), livePodOf(scene, "loop")]);
  await scene.waitForCleanup("failed");
  await Promise.all(["backoff", "lingering"].map(start));
  await scene.waitForRun("backoff", "fail once", (run) => nodesOf(run).some(({ phase }) => phase === "Failed"));
  await scene.waitForEnd("lingering");

  release.signal("SIGTERM");
  await release.exit;
  expect(await api.list(scene.path("runrecords"))).toEqual([]);
  // This pod of the release's ends while no controller runs. That of the loop lives through the upgrade.
  await scene.cue(await livePodOf(scene, "chain"));
  expect(await scene.cli(["install", "--crds-only"])).toMatchObject({ exitCode: 0 });
  scene.controller.start();

  await argo(scene, "retry", "failed", "-p", "code=0");
  expect(await scene.cli(["resume", "gate", "-p", "verdict=go"])).toMatchObject({ exitCode: 0 });
  await scene.waitForEnd("gate");
  await scene.cue(await livePodOf(scene, "loop"));
  await scene.cue(await livePodOf(scene, "loop"));

  const names = Object.keys(RUNS);
  const outcomes = names.map(async (name) => {
    const run = await scene.waitForCleanup(name);
    expect([run.status.phase, conditionOf(run, "CleanedUp").status], name).toEqual(["Succeeded", "True"]);
    expect(await scene.leftOf(name)).toEqual([]);
    return [name, await stepsRunBy(scene, name)];
  });
  expect(Object.fromEntries(await Promise.all(outcomes))).toEqual({
    chain: ["first", "read", "write"],
    loop: ["work", "work", "work"],
    gate: ["first"],
    failed: ["check", "check", "first"],
    backoff: ["flaky", "flaky"],
    lingering: ["first"],
  });

  const [chain, gate, backoff] = await Promise.all(["chain", "gate", "backoff"].map((name) => scene.find(name)));
  expect(nodeNamed(chain, "write").outputs).toMatchObject(parameters({ word: "written" }));
  expect(nodeNamed(gate, "approve").outputs).toMatchObject(parameters({ verdict: "go" }));
  const waitedMs =
    Date.parse(nodeNamed(backoff, "flaky(1)").startedAt) - Date.parse(nodeNamed(backoff, "flaky(0)").finishedAt);
  expect(waitedMs).toBeGreaterThanOrEqual(DELAY_SECONDS * 1000);
  const [, holder, waiter] = (await scene.history.startedPodsOf("loop")).map(({ metadata }) => metadata.name);
  expect(await scene.history.whenCreated("pods", waiter)).toBeGreaterThan(
    await scene.history.when("pods", holder, hasStopped),
  );

  expect(await scene.store.keys()).toHaveLength(1);
  await scene.cli(["delete", ...names]);
  await Promise.all(names.map((name) => untilGone(scene, name)));
  expect(await scene.store.keys()).toEqual([]);
});
