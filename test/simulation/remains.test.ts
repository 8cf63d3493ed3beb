// What a run owes outlasts its Workflow and its namespace.
import { expect, it } from "vitest";
import { MINUTE_MS } from "../../tools/simulation/virtual-time.ts";
import { shell } from "../support/workflows.ts";
import { Scenario } from "./scenario.ts";

const config = { image: "wakeless", artifactRepository: { s3: { endpoint: "store", bucket: "artifacts" } } };
/** Its output fills a page. */
const STEP = shell("step", "seq 20000 > /tmp/out", {
  outputs: {
    parameters: [{ name: "bulk", valueFrom: { path: "/tmp/out" } }],
    artifacts: [{ name: "file", path: "/tmp/out" }],
  },
});

async function withArtifact() {
  const world = new Scenario({ config });
  const run = world.submit([STEP], { artifactGC: { strategy: "OnWorkflowDeletion" } });
  await world.until(() => world.shown.cleanedUp?.status === "True");
  const namespace = world.cluster.store.get("Namespace", undefined, run.metadata.namespace)!;
  return { world, run, namespace, bucket: world.cluster.kubelet.bucket };
}

it("a run that lost our finalizers long before it is deleted still has all of its record then", async () => {
  const { world, run, bucket } = await withArtifact();
  world.user.stripOurFinalizer(run);
  world.controllers[0]!.crash();
  world.ensureController();
  await world.time.runFor(5 * MINUTE_MS);
  world.user.delete(run);
  await world.finish();
  expect([bucket.files.size, world.names("RunRecord"), world.names("RunRecordPage")]).toEqual([0, [], []]);
});

it("a stripped run that only another's finalizer keeps collects its artifacts without waiting for that", async () => {
  const { world, run, bucket } = await withArtifact();
  const letGo = world.user.hold(run);
  world.user.stripOurFinalizer(run);
  world.user.delete(run);
  await world.until(() => bucket.files.size === 0);
  letGo();
  await world.finish();
});

it("a run that is gone and blocked does not keep its namespace until its next try", async () => {
  const { world, run, namespace, bucket } = await withArtifact();
  const mend = world.failAll({ kind: "Pod", verb: "create" }, { lands: "never", hears: "reset" });
  world.user.stripOurFinalizer(run);
  world.user.delete(run);
  await world.time.runFor(10 * MINUTE_MS);
  world.user.delete(namespace);
  await world.until(() => !world.cluster.store.latest(namespace));
  mend();
  await world.finish();
  expect([bucket.files.size, world.names("Debt").length]).toEqual([1, 1]);
});

it("a run keeps its namespace until its debt is stored", async () => {
  const { world, namespace } = await withArtifact();
  const mend = world.failAll({ kind: "Debt", verb: "create" }, { lands: "never", hears: "reset" });
  world.user.delete(namespace);
  await world.time.runFor(10 * MINUTE_MS);
  expect(world.names("RunRecord")).toHaveLength(1);
  mend();
  await world.finish();
  expect([world.names("RunRecord"), world.names("Debt").length]).toEqual([[], 1]);
});
