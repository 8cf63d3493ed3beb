// What only a cluster does to sidecars and daemons. test/suite/company.ts has what holds everywhere.
import { describe, expect, test } from "vitest";
import { expectEnding, outputsOf } from "../../suite/graph.ts";
import { FOR_EVER, fromFiles, helping } from "../../suite/templates.ts";
import { waitFor } from "../../support/cli.ts";
import { api } from "../../support/cluster/api.ts";
import { skipUnlessTestCluster } from "../../support/cluster/environment.ts";
import { nodeNamed, shell, workflow } from "../../support/workflows.ts";
import { PATIENCE } from "../cleanup/support/history.ts";
import { ownScene, sharedScene } from "../cleanup/support/scene.ts";
import { held, NOTHING_LEFT, READY_LINE, sequence } from "../cleanup/support/steps.ts";
import { evict, readyPod } from "../verdicts/support.ts";
import { inject, INJECTED } from "./injector.ts";

const DEAF = "trap '' TERM; sleep 600";
const SHORT_GRACE = { podSpecPatch: "terminationGracePeriodSeconds: 1" };
const daemon = (fields = {}) => shell("server", `echo ${READY_LINE}; ${FOR_EVER}`, { daemon: true, ...fields });

describe.concurrent("pods with company", () => {
  const scene = sharedScene();

  test("injected sidecars, plain and native, do not keep a finished step alive", async (context) => {
    skipUnlessTestCluster(context, "address at which the API server reaches a test");
    await inject(context, scene, [
      { op: "add", path: "/spec/containers/0", value: helping("proxy", DEAF) },
      { op: "add", path: "/spec/initContainers/0", value: helping("native", DEAF, { restartPolicy: "Always" }) },
    ]);
    const step = shell("main", "echo done | tee note", { ...fromFiles("note"), metadata: { labels: INJECTED } });
    const run = await scene.run(workflow([step], SHORT_GRACE));
    expectEnding(run, "Succeeded");
    expect(outputsOf(run)).toEqual({ note: "done" });

    const [{ metadata, status }] = await scene.childrenOf(run.metadata.name);
    expect(status.phase).toMatch(/Failed|Succeeded/);
    // A busy kubelet may not report every container's end together with the pod's.
    const ended = await waitFor("each container's end to be reported", async () => {
      const [{ status: latest }] = await scene.childrenOf(run.metadata.name);
      const statuses = [...latest.initContainerStatuses, ...latest.containerStatuses];
      return statuses.every(({ state }) => state.terminated) && statuses;
    });
    const exitCodes = Object.fromEntries(ended.map(({ name, state }) => [name, state.terminated.exitCode]));
    expect(exitCodes).toMatchObject({ main: 0, proxy: 137, native: 137 });
    expect(await scene.logOf(metadata.name)).toBe("done\n");
  });

  test("a sidecar that cannot be pulled neither holds up a finished step nor starts later", async () => {
    const sidecars = [helping("proxy", FOR_EVER, { image: "registry.invalid/missing:1" })];
    const run = await scene.run(workflow([shell("main", "true", { sidecars })]));
    expectEnding(run, "Succeeded");
    expect(nodeNamed(run, run.metadata.name).message).toMatch(/^a sidecar was not running: .*missing:1/);
    expect(run.status?.conditions).toContainEqual(expect.objectContaining(NOTHING_LEFT));
    expect(await scene.leftOf(run.metadata.name)).toEqual([]);
  });

  test("an evicted step that exits 0 before its sidecar does is no success", async () => {
    const script = `trap 'exit 0' TERM; echo ${READY_LINE}; sleep 600 & wait`;
    const sidecars = [helping("proxy", DEAF)];
    const name = await scene.create(
      workflow([shell("main", script, { sidecars })], { podSpecPatch: "terminationGracePeriodSeconds: 3" }),
    );
    await evict(scene, await readyPod(scene, name, ""));
    const run = await scene.waitForCleanup(name);
    expectEnding(run, "Failed");
    expect(run.status?.message).toContain("[fault: System, reason: EvictionByEvictionAPI]");
  });

  test("a daemon that is evicted is replaced if it may be, and goes with its deleted run", async () => {
    const server = daemon({ retryStrategy: { limit: 1 }, sidecars: [helping("proxy", FOR_EVER)] });
    const name = await scene.create(workflow([sequence("main", "server", "client"), server, held("client")]));
    await readyPod(scene, name, "[1].client");
    await evict(scene, await readyPod(scene, name, "[0].server(0)"));
    await readyPod(scene, name, "[0].server(1)");
    const run = await scene.waitForRun(name, "have a daemon again", (now) => nodeNamed(now, "server(1)").daemoned);
    expect(nodeNamed(run, "server(0)").message).toContain("reason: EvictionByEvictionAPI");

    await api.delete(scene.path("workflows", name));
    await waitFor(`${name} to go`, async () => !(await scene.find(name)), PATIENCE);
    expect(await scene.leftOf(name)).toEqual([]);
  });

  test("a daemon outlives a killed controller, and one that dies meanwhile is a failure", async (context) => {
    const own = await ownScene(context);
    const steps = [
      ["server", "mortal"].map((name) => ({ name, template: name })),
      [{ name: "client", template: "client" }],
    ];
    const templates = [{ name: "main", steps }, daemon(), held("mortal", { daemon: true }), held("client")];
    const name = await own.create(workflow(templates));
    const client = await readyPod(own, name, "[1].client");
    const mortal = await readyPod(own, name, "[0].mortal");
    await own.controller.kill();
    await own.cue(mortal);
    own.controller.start();
    await own.waitForRun(name, "notice the death", (run) => nodeNamed(run, "mortal").finishedAt);
    await own.cue(client);

    const run = await own.waitForCleanup(name);
    expectEnding(run, "Failed");
    expect(nodeNamed(run, "mortal").message).toContain("reason: DaemonExited");
    expect(nodeNamed(run, "server").phase).toBe("Succeeded");
    expect(await own.history.podsOf(name)).toHaveLength(3);
  });
});
