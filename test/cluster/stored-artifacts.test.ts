import { beforeAll, describe, expect, test } from "vitest";
import { restoreBucket } from "../../tools/fixtures/bucket.ts";
import { restoreNamespace } from "../../tools/fixtures/namespace.ts";
import { expectCollected, expectFinished, type Restored, testEndedRuns } from "../service/stored-artifacts.ts";
import { api } from "../support/cluster/api.ts";
import { onTestCluster, testKubeconfig } from "../support/cluster/environment.ts";
import { releasesWith, storedBy } from "../support/releases.ts";
import { sharedScene } from "./cleanup/support/scene.ts";

describe.skipIf(!onTestCluster).each(releasesWith("cluster-artifacts"))(
  "of the runs with artifacts that %s stored",
  (release) => {
    const scene = sharedScene({ objectStore: true, startController: false });
    let stored;

    /** Steps that are older than their object would mark it as a copy, which collects nothing. */
    function redate({ metadata: { name, creationTimestamp }, status }) {
      const redated = JSON.stringify(status).replaceAll(/\d{4}-\d\d-\d\dT[\d:]+Z/g, creationTimestamp);
      return api.patch(scene.path("workflows", name), { status: JSON.parse(redated) });
    }

    beforeAll(async () => {
      const capture = storedBy(release, "cluster-artifacts");
      await restoreBucket(scene.store, capture.bucket);
      await restoreNamespace(api, capture, scene.namespace, [[capture.endpoint, scene.store.s3.endpoint]]);
      stored = await Promise.all((await api.list(scene.path("workflows"))).map(redate));
      scene.controller.start();
    });

    const restored: Restored = {
      get caller() {
        return { backend: "kubernetes", kubeconfig: testKubeconfig(), namespace: scene.namespace } as const;
      },
      stored: (name) => stored.find(({ metadata }) => metadata.name === name),
      async cli(...args) {
        const { exitCode, stdout, stderr } = await scene.cli(args);
        expect(exitCode, stderr).toBe(0);
        return stdout;
      },
      keys: () => scene.store.keys(),
    };

    testEndedRuns(restored, ["--wait"]);

    test("the one in mid-flight goes on with its artifacts, and repeats no step", async () => {
      await restored.cli("resume", "waiting");
      expectFinished(await scene.waitForCleanup("waiting"), restored.stored("waiting"), ["pack", "draft"]);
      const pods = (await scene.history.startedPodsOf("waiting")).map(({ metadata }) => metadata.name);
      expect(pods).toEqual([expect.stringContaining("-read-"), expect.stringContaining("-artgc-")]);
      expect((await restored.keys()).filter((key) => key.startsWith("waiting/waiting-draft"))).toEqual([]);
      await expectCollected(restored, "waiting");
    });
  },
);
