// A run pays what it owes however its Workflow goes: stripped of our finalizers, or together with all that it owns.
import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeEach, describe, expect, test } from "vitest";
import { waitFor } from "../../support/cli.ts";
import { api } from "../../support/cluster/api.ts";
import { skipUnlessTestCluster } from "../../support/cluster/environment.ts";
import { claim, shell, workflow } from "../../support/workflows.ts";
import { PATIENCE } from "../cleanup/support/history.ts";
import { ownScene, type Scene, sharedScene } from "../cleanup/support/scene.ts";
import { WORK_MOUNT } from "../cleanup/support/steps.ts";
import { audited, Outside, STAY } from "./outside.ts";
import { recordsOf, shown, untilGone } from "./support.ts";

const CLAIMS = "persistentvolumeclaims";
/** The teardown succeeds only if the claim still has what the step wrote. */
const WITH_STATE = {
  first: "test -e /work/state",
  mounts: [WORK_MOUNT],
  spec: { volumeClaimTemplates: [claim("work")] },
};
const WRITE_STATE = "touch /work/state /outside/ready";
const BLOCKED = { first: "test -e /outside/mended", rest: STAY };

beforeEach((context) => skipUnlessTestCluster(context, "a folder of the node"));

/** A controller may put the finalizers back before the deletion, so they are taken off after it too. */
async function stripAndDelete(scene: Scene, name: string, propagationPolicy = "Background") {
  const path = scene.path("workflows", name);
  await api.patch(path, { metadata: { finalizers: null } });
  await api.delete(path, { propagationPolicy });
  await waitFor(
    `the Workflow ${name} to go`,
    async () => {
      const { metadata } = (await scene.find(name)) ?? {};
      const finalizers = metadata?.finalizers?.filter((each) => !each.startsWith("wakeless.dev/"));
      const patch = { metadata: { finalizers, resourceVersion: metadata?.resourceVersion } };
      if (metadata) await api.patch(path, patch).catch(() => undefined);
      return !metadata;
    },
    PATIENCE,
  );
}

describe.concurrent("with a controller", () => {
  const scene = sharedScene();

  test.for([
    ["live", "Background", true],
    ["live", "Foreground", false],
    ["live", "Orphan", true],
    ["ended", "Foreground", true],
    ["ended", "Orphan", false],
  ] as const)("a run that is %s, deleted with %s (stripped: %s), is torn down with its claim", async (row) => {
    const [moment, propagationPolicy, isStripped] = row;
    const [outside, name] = [new Outside(), `${moment}-${propagationPolicy}`.toLowerCase()];
    // A teardown waits for a step that was orphaned, so that one ends when it is told to.
    const rest = moment === "live" ? `${WRITE_STATE}; while [ -e /outside/ready ]; do sleep 0.2; done` : WRITE_STATE;
    await scene.create(outside.run(name, "vm", { ...WITH_STATE, rest, strategy: "OnWorkflowDeletion" }));
    await (moment === "live" ? outside.untilMade("ready") : scene.waitForCleanup(name));

    if (isStripped) await stripAndDelete(scene, name, propagationPolicy);
    else await api.delete(scene.path("workflows", name), { propagationPolicy });

    if (propagationPolicy === "Orphan") rmSync(join(outside.folder, "ready"));
    await untilGone(scene, name);
    expect(outside.things).not.toContain("vm");
    const marks = (await scene.childrenOf(name, CLAIMS)).map(
      ({ metadata }) => metadata.annotations?.["wakeless.dev/detached"],
    );
    expect(marks).toEqual(propagationPolicy === "Orphan" ? [undefined] : []);
  });

  test("a claim that is retained after its teardown belongs to its run again", async () => {
    const outside = new Outside();
    const run = await scene.run(outside.run("kept", "vm", { ...WITH_STATE, rest: `${WRITE_STATE}; exit 1` }));
    const [{ metadata }] = await scene.childrenOf("kept", CLAIMS);
    expect([outside.things, metadata.ownerReferences]).toMatchObject([["ready"], [{ uid: run.metadata.uid }]]);
  });

  test("a run that is gone keeps its lock from a new one of its name, and clients tell the two apart", async () => {
    const outside = new Outside();
    const spec = { synchronization: { mutexes: [{ name: "vm" }] } };
    await scene.create(outside.run("twin", "old", { ...BLOCKED, spec }));
    await outside.untilMade("old");
    const { uid } = (await scene.find("twin")).metadata;
    await stripAndDelete(scene, "twin");
    const isBlocked = async () => (await scene.cli(["why", "twin"])).stdout.includes("exit code 1");
    await waitFor("`why` to tell of the teardown", isBlocked, PATIENCE);

    await scene.create(outside.run("twin", "new", { spec, strategy: "OnWorkflowDeletion" }));
    await scene.waitForRun(
      "twin",
      "wait for the lock",
      ({ status }) => status?.synchronization?.mutex?.waiting?.length,
    );
    expect((await shown(scene, `twin@${uid}`)).metadata).toMatchObject({ uid, labels: { thing: "old" } });
    expect((await audited(scene, "--match", "/twin")).findings).toContainEqual(
      expect.objectContaining({
        rule: "blocked-cleanup",
        uid,
        fix: expect.stringContaining(`wakeless abandon twin@${uid} -n ${scene.namespace}`),
        entries: [expect.objectContaining({ template: "remove", arguments: { folder: "/outside" }, state: "blocked" })],
      }),
    );

    writeFileSync(join(outside.folder, "mended"), "");
    await scene.waitForCleanup("twin");
    expect(outside.things).toEqual(["mended", "new"]);
  });

  test("`audit` totals what a blocked teardown holds and frees none of it, and `abandon` lets the record go", async () => {
    const outside = new Outside();
    await scene.create(outside.run("stuck", "vm", { ...WITH_STATE, ...BLOCKED }));
    await outside.untilMade("vm");
    await stripAndDelete(scene, "stuck");
    const selector = "--selector=workflows.argoproj.io/workflow=stuck";
    const report = await waitFor(
      "the teardown to be blocked",
      () => audited(scene, selector).then((each) => each.held.blocked.storageBytes > 0 && each),
      PATIENCE,
    );
    expect(report.ledgers).toMatchObject([{ name: "stuck", standing: "gone" }]);
    expect(report.findings.filter(({ kind, action }) => kind.startsWith("RunRecord") && action)).toEqual([]);
    const { stdout } = await scene.cli(["audit", selector]);
    expect(stdout).toMatch(/teardown .*make: remove with folder="\/outside"; blocked since .*exit code 1/);
    expect(stdout).toContain("Blocked: 1 MiB storage.");

    expect(await scene.cli(["abandon", "stuck"])).toMatchObject({ exitCode: 0 });
    await untilGone(scene, "stuck");
    expect([outside.things, await scene.leftOf("stuck")]).toEqual([["vm"], []]);
  });
});

test.concurrent(
  "the next controller collects for runs that were stripped and deleted while none ran",
  async (context) => {
    const scene = await ownScene(context, { objectStore: true });
    const outside = new Outside();
    const build = shell("build", "touch /tmp/out", { outputs: { artifacts: [{ name: "out", path: "/tmp/out" }] } });
    await Promise.all([
      scene.run(workflow([build], { artifactGC: { strategy: "OnWorkflowDeletion" } }, { name: "ended" })),
      scene.create(outside.run("live", "vm", { rest: STAY })).then(() => outside.untilMade("vm")),
    ]);
    await scene.controller.kill();
    for (const name of ["ended", "live"]) await stripAndDelete(scene, name);
    expect(await scene.store.keys()).toHaveLength(1);

    scene.controller.start();
    for (const name of ["ended", "live"]) await untilGone(scene, name);
    expect([outside.things, await scene.store.keys(), await scene.leftOf("live")]).toEqual([[], [], []]);
  },
);

test.concurrent("a record that is restored without its run tears nothing down", async (context) => {
  const scene = await ownScene(context);
  const outside = new Outside();
  await scene.run(outside.run("original", "vm", { strategy: "OnWorkflowDeletion" }));
  const [{ metadata, ...head }] = await recordsOf(scene, "original");
  const elsewhere = await ownScene(context);
  const { name, labels, annotations, finalizers, ownerReferences } = metadata;
  const copy = { ...head, metadata: { name, labels, annotations, finalizers, ownerReferences } };
  await api.create(elsewhere.path("runrecords"), copy);
  await untilGone(elsewhere, "original");
  expect([outside.things, await elsewhere.history.podsOf("original")]).toEqual([["vm"], []]);
});
