// Each way to delete a run removes its dependents in another order. Its record must last until the cleanup, and no longer.
import { randomBytes } from "node:crypto";
import { beforeEach, describe, expect, test } from "vitest";
import { waitFor } from "../../support/cli.ts";
import { api } from "../../support/cluster/api.ts";
import { skipUnlessTestCluster } from "../../support/cluster/environment.ts";
import { parameters, shell, workflow } from "../../support/workflows.ts";
import { PATIENCE } from "../cleanup/support/history.ts";
import { ownScene, type Scene, sharedScene } from "../cleanup/support/scene.ts";
import { held, KEEP_NOTHING, sequence } from "../cleanup/support/steps.ts";
import { reach, recordsOf, untilGone } from "./support.ts";

/** Too much for the head, so the record has a page. */
const BULK = { arguments: parameters({ bulk: randomBytes(8000).toString("base64") }) };

async function begin(scene: Scene, moment: string) {
  const name =
    moment === "ended"
      ? (await scene.run(workflow([shell("main", "true")], BULK))).metadata.name
      : (await scene.begin(workflow([held("main")], { ...KEEP_NOTHING, ...BULK }))).name;
  expect(new Set((await recordsOf(scene, name)).map(({ kind }) => kind))).toEqual(
    new Set(["RunRecord", "RunRecordPage"]),
  );
  return name;
}

describe.concurrent.each(["live", "ended"])("the record of a run that is %s goes with it", (moment) => {
  const scene = sharedScene();

  test.each(["Background", "Foreground", "Orphan"])("under the policy %s", async (propagationPolicy) => {
    const name = await begin(scene, moment);
    await api.delete(scene.path("workflows", name), { propagationPolicy });
    await untilGone(scene, name);
    if (propagationPolicy === "Orphan") expect(await scene.childrenOf(name)).toHaveLength(1);
    else await waitFor("its children to go", async () => (await scene.leftOf(name)).length === 0, PATIENCE);
  });
});

test("records do not hold up the deletion of their namespace", async (context) => {
  const scene = await ownScene(context);
  await Promise.all(["live", "ended"].map((moment) => begin(scene, moment)));
  const namespace = `/api/v1/namespaces/${scene.namespace}`;
  await api.delete(namespace);
  await waitFor("the namespace to go", async () => !(await api.find(namespace)), PATIENCE);
  expect(await api.list(scene.path("runrecords"))).toEqual([]);
});

describe.concurrent(
  "a deletion in the foreground, which asks for the record first, still collects the artifacts",
  () => {
    const scene = sharedScene({ objectStore: true });
    beforeEach((context) => skipUnlessTestCluster(context, "own image and S3 server"));

    test.each(["live", "ended"])("of a run that is %s", async (moment) => {
      const build = shell("build", "touch /tmp/out", { outputs: { artifacts: [{ name: "out", path: "/tmp/out" }] } });
      const gate = { name: "gate", suspend: moment === "live" ? {} : { duration: "0" } };
      const spec = { ...BULK, artifactGC: { strategy: "OnWorkflowDeletion" } };
      const name = await scene.create(workflow([sequence("main", "build", "gate"), build, gate], spec));
      await (moment === "live" ? reach(scene, name, "gate") : scene.waitForCleanup(name));
      expect(await scene.store.keys(`${name}/`)).toHaveLength(1);

      // So that only the record can name the artifact.
      await api.patch(scene.path("workflows", name), { status: null });
      await api.delete(scene.path("workflows", name), { propagationPolicy: "Foreground" });
      await untilGone(scene, name);
      expect(await scene.store.keys(`${name}/`)).toEqual([]);
    });
  },
);
