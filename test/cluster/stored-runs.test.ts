// Runs that a release left in flight must finish under every later one. They ran tools/fixtures/cluster.yaml.
import { expect, test } from "vitest";
import { restoreNamespace } from "../../tools/fixtures/namespace.ts";
import { api } from "../support/cluster/api.ts";
import { RELEASES, storedBy } from "../support/releases.ts";
import { conditionOf, nodeNamed, nodesOf } from "../support/workflows.ts";
import { ownScene } from "./cleanup/support/scene.ts";
import { CUE_ANNOTATION, NOTHING_LEFT } from "./cleanup/support/steps.ts";

test.concurrent.for(RELEASES)(
  "the runs that %s left in flight go on from where they were",
  async (release, context) => {
    const scene = await ownScene(context, { startController: false });
    await restoreNamespace(api, storedBy(release, "cluster"), scene.namespace);
    const [holder, wide] = [await scene.find("holder"), await scene.find("wide")];
    const [{ metadata: live }] = await scene.childrenOf("holder");
    await scene.history.first("pods", live.name, ({ status }) => status.phase === "Running");
    expect(wide.status.compressedNodes).toBeDefined();

    scene.controller.start();
    expect((await scene.cli(["why", "holder", "flaky(0)"])).stdout).toMatch(/exit code 3|exited with.* 3/);
    expect(await scene.cli(["resume", "wide"])).toMatchObject({ exitCode: 0 });
    const resumed = await scene.waitForCleanup("wide");
    expect(resumed.status.phase).toBe("Succeeded");
    expect(nodesOf(resumed)).toHaveLength(nodesOf(wide).length);

    await scene.cue(live.name);
    const [ended, waiter] = [await scene.waitForCleanup("holder"), await scene.waitForCleanup("waiter")];
    expect([ended.status.phase, waiter.status.phase]).toEqual(["Succeeded", "Succeeded"]);
    expect(nodeNamed(ended, "report").outputs.parameters).toMatchObject([{ value: "42 captured claimed" }]);
    for (const step of ["measure", "flaky(0)", "flaky(1)"]) {
      expect(nodeNamed(ended, step)).toMatchObject(nodeNamed(holder, step));
    }

    // The live pod was adopted, nothing ran twice, and the lock was the holder's until that pod had ended.
    const pods = await scene.history.podsOf("holder");
    expect(pods.map(({ metadata }) => metadata.name)).toEqual([live.name, expect.stringContaining("-report-")]);
    expect(await scene.history.when("workflows", "waiter", ({ status }) => status.finishedAt)).toBeGreaterThan(
      await scene.history.when("pods", live.name, ({ metadata }) => metadata.annotations[CUE_ANNOTATION]),
    );
    expect(conditionOf(ended, "CleanedUp")).toMatchObject(NOTHING_LEFT);
    expect(await scene.leftOf("holder")).toEqual([]);
  },
);
