import { expect, it } from "vitest";
import { shell } from "../support/workflows.ts";
import { Scenario } from "./scenario.ts";

const config = { image: "wakeless", artifactRepository: { s3: { endpoint: "store", bucket: "artifacts" } } };
const STEP = shell("step", "echo 1 > /tmp/out", {
  outputs: {
    parameters: [{ name: "out", valueFrom: { path: "/tmp/out" } }],
    artifacts: [{ name: "file", path: "/tmp/out" }],
  },
});
const ON_DELETION = { artifactGC: { strategy: "OnWorkflowDeletion" } };

it("an expired run loses its artifacts and goes, also if the watch tells of its deletion before the answer does", async () => {
  const world = new Scenario({ config });
  world.failNext({ kind: "Workflow", verb: "delete" }, { replyDelayMs: 500 });
  world.submit([STEP], { ...ON_DELETION, ttlStrategy: { secondsAfterCompletion: 60 } });
  const { files } = world.cluster.kubelet.bucket;
  await world.until(() => files.size === 1 && world.run.cleanedUp?.status === "True");
  world.failAll({ kind: "Pod", verb: "list" }, { replyDelayMs: 1000 });
  await world.finish();
  expect([files.size, world.names("Workflow"), world.names("Pod")]).toEqual([0, [], []]);
});

it("the checks notice an artifact that stays", async () => {
  const world = new Scenario({ config });
  world.cluster.kubelet.bucket.refusesDeletes = true;
  world.submit([STEP], { artifactGC: { strategy: "OnWorkflowCompletion", forceFinalizerRemoval: true } });
  expect(await world.settle()).toEqual([expect.stringMatching(/^the ledger: Artifact .* was abandoned unasked/)]);
});

it("artifacts that a deleted run abandons are named, also if the watch tells of its end before the answer does", async () => {
  const lines: string[] = [];
  const world = new Scenario({ config, onLine: (line) => lines.push(line) });
  const run = world.submit([STEP], ON_DELETION);
  await world.until(() => world.run.cleanedUp?.status === "True");
  world.failAll({ kind: "Workflow", verb: "update" }, { replyDelayMs: 500 });
  world.user.delete(
    world.cluster.store.list("Namespace").find(({ metadata }) => metadata.name === run.metadata.namespace)!,
  );
  await world.settle();
  expect(lines.filter((line) => /logs .*Left in the store/.test(line))).toHaveLength(1);
});
