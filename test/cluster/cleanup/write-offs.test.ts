import { randomUUID } from "node:crypto";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { outputOf } from "../../../tools/testcluster/process.ts";
import { temporaryFolder, waitFor } from "../../support/cli.ts";
import { api } from "../../support/cluster/api.ts";
import { isDeployed } from "../../support/cluster/deployed.ts";
import { skipUnlessTestCluster, testcluster } from "../../support/cluster/environment.ts";
import { conditionOf, nodeNamed, shell, SHELL_IMAGE, workflow } from "../../support/workflows.ts";
import { PATIENCE } from "./support/history.ts";
import { ownScene, sharedScene } from "./support/scene.ts";
import { NOTHING_LEFT, podNodesOf } from "./support/steps.ts";

const SHORT_GRACE = { startGracePeriod: "3s" };
const UNPULLABLE = { image: "registry.invalid/missing:1" };
const MISNAMED = { image: "Not A Name" };
const MISCONFIGURED = { env: [{ name: "KEY", valueFrom: { secretKeyRef: { name: "absent", key: "key" } } }] };
const UNSCHEDULABLE = { nodeSelector: { "example.com/pool": "none" } };

const inInit = (fields: object) => ({
  initContainers: [{ name: "prepare", image: SHELL_IMAGE, command: ["true"], ...fields }],
});

/** A name that the registry refuses, and a way to put an image of that name on the node. */
function lateImage() {
  const image = `docker.io/library/missing-${randomUUID()}:1`;
  const publish = async () => {
    const archive = join(temporaryFolder(), "image.tar");
    await outputOf("podman", ["pull", SHELL_IMAGE]);
    await outputOf("podman", ["tag", SHELL_IMAGE, image]);
    await outputOf("podman", ["save", "--output", archive, image]);
    await outputOf("podman", ["untag", image, image]);
    await testcluster("load", archive);
  };
  return { image, publish };
}

describe.concurrent("a step that cannot start", () => {
  const scene = sharedScene();

  test.for([
    ["an image that cannot be pulled", { container: UNPULLABLE }, "ImagePullBackOff", UNPULLABLE.image],
    ["an invalid image name", { container: MISNAMED }, "InvalidImageName", MISNAMED.image],
    ["a missing Secret", { container: MISCONFIGURED }, "CreateContainerConfigError", '"absent" not found'],
    ["an init image that cannot be pulled", inInit(UNPULLABLE), "ImagePullBackOff", UNPULLABLE.image],
    ["an invalid init image name", inInit(MISNAMED), "InvalidImageName", MISNAMED.image],
    ["an init container's missing Secret", inInit(MISCONFIGURED), "CreateContainerConfigError", '"absent" not found'],
    ["its pendingTimeout", { ...UNSCHEDULABLE, pendingTimeout: "5s" }, "PendingTimeout", "timeout"],
    ["its timeout", { ...UNSCHEDULABLE, timeout: "5s" }, "PendingTimeout", "timeout"],
  ] as const)("fails on %s, and loses the pod that podGC would keep", async ([, fields, reason, evidence]) => {
    const run = await scene.run(workflow([shell("main", "true", fields)], SHORT_GRACE));

    const [node] = podNodesOf(run);
    expect(run.status.phase).toBe("Failed");
    expect(node.message).toContain(evidence);
    expect(node.message).toMatch(new RegExp(`reason: ${reason},.* written off`));
    expect(conditionOf(run, "CleanedUp")).toMatchObject(NOTHING_LEFT);
    expect(await scene.leftOf(run.metadata.name)).toEqual([]);
  });

  test.for([
    ["an image", { container: UNPULLABLE }],
    ["an init image", inInit(UNPULLABLE)],
    ["a node", { ...UNSCHEDULABLE, pendingTimeout: "8s" }],
  ])("for want of %s is not tried again until its pod is gone", async ([, fields]) => {
    const step = shell("main", "true", { ...fields, retryStrategy: { limit: 1 } });
    const run = await scene.run(workflow([step], SHORT_GRACE));

    const pods = (await scene.history.podsOf(run.metadata.name)).map(({ metadata }) => metadata.name);
    expect(pods).toHaveLength(2);
    expect(await scene.history.whenGone("pods", pods[0])).toBeLessThan(
      await scene.history.whenCreated("pods", pods[1]),
    );
    expect(run.status.message).toContain("No more retries left");
  });

  test("never runs its command, although its image turns up later", async (context) => {
    skipUnlessTestCluster(context, "way to load an image");
    const { image, publish } = lateImage();
    const folder = temporaryFolder();
    const touching = (file: string) =>
      shell("main", `touch /host/${file}`, {
        container: { image, volumeMounts: [{ name: "host", mountPath: "/host" }] },
        volumes: [{ name: "host", hostPath: { path: folder } }],
      });

    const early = await scene.waitForEnd(await scene.create(workflow([touching("early")], SHORT_GRACE)));
    expect(early.status.phase).toBe("Failed");
    expect(await scene.leftOf(early.metadata.name)).toEqual([]);
    await publish();
    await scene.run(workflow([touching("late")]));

    expect(readdirSync(folder)).toEqual(["late"]);
  });

  test("recovers with no retry spent if its image turns up within the grace period", async (context) => {
    skipUnlessTestCluster(context, "way to load an image");
    const { image, publish } = lateImage();
    const step = shell("main", "true", { container: { image }, retryStrategy: { limit: 1 } });
    const name = await scene.create(workflow([step]));
    await scene.waitForRun(name, "say that the pull fails", (run) => podNodesOf(run)[0]?.message?.includes(image));

    await publish();

    const run = await scene.waitForCleanup(name);
    expect(podNodesOf(run).map(({ phase }) => phase)).toEqual(["Succeeded"]);
    expect(await scene.history.podsOf(name)).toHaveLength(1);
  });

  test("gives up its share of a quota to the step that waits for it", async (context) => {
    context.skip(isDeployed, "the quota would count the controller's pods");
    const own = await ownScene(context);
    await api.create(own.path("resourcequotas"), { metadata: { name: "one-pod" }, spec: { hard: { pods: "1" } } });
    const isCounted = async () => (await api.get(own.path("resourcequotas", "one-pod"))).status?.used !== undefined;
    await waitFor("the quota to take effect", isCounted, PATIENCE);
    // Long enough for the other run to meet the quota on a busy machine.
    const grace = { startGracePeriod: "30s" };
    const holder = await own.create(workflow([shell("main", "true", { container: UNPULLABLE })], grace));
    await own.history.whenCreated("pods", holder);
    const waiter = await own.create(workflow([shell("main", "true")]));
    await own.waitForRun(waiter, "wait for the quota", (run) =>
      podNodesOf(run)[0]?.message?.includes("exceeded quota"),
    );

    expect((await own.waitForEnd(waiter)).status.phase).toBe("Succeeded");
    expect(nodeNamed(await own.waitForCleanup(holder), holder).message).toContain("written off");
    expect(await own.history.whenGone("pods", holder)).toBeLessThan(await own.history.whenCreated("pods", waiter));
  });
});
