// An exemption stays only while something needs it. These need the ones that seeds seldom or never do.
import { expect, it } from "vitest";
import { retry } from "../../tools/simulation/attendant.ts";
import { ExemptionTally } from "../../tools/simulation/checks/exemptions.ts";
import { loseNode } from "../../tools/simulation/cluster/disruptions.ts";
import { HOUR_MS, MINUTE_MS, SECOND_MS } from "../../tools/simulation/virtual-time.ts";
import { shell } from "../support/workflows.ts";
import { Scenario } from "./scenario.ts";

const config = { image: "wakeless", artifactRepository: { s3: { endpoint: "store", bucket: "artifacts" } } };
const OUTPUT = { outputs: { parameters: [{ name: "out", valueFrom: { path: "/tmp/out" } }] } };

/** Its only pod has been finished for a minute, and no controller has seen that. */
async function unreadResult(world: Scenario, script: string) {
  world.submit([shell("step", `sleep 10; ${script} > /tmp/out`, OUTPUT)]);
  const pod = await world.untilRunning("run");
  world.controllers[0]!.crash();
  await world.time.runFor(MINUTE_MS);
  return pod;
}

it.each(
  Object.entries<(world: Scenario) => Promise<void>>({
    "pod stripped": async (world) => {
      const pod = await unreadResult(world, "echo 1");
      world.user.stripOurFinalizer(pod);
      world.user.delete(pod);
    },
    "large output of a deleted pod": async (world) => world.user.delete(await unreadResult(world, "seq 5000")),
    "artifact of a lost node": async (world) => {
      const outputs = { artifacts: [{ name: "file", path: "/tmp/out" }] };
      world.submit([shell("step", "sleep 1500; echo 1 > /tmp/out", { outputs })], {
        artifactGC: { strategy: "OnWorkflowCompletion" },
      });
      loseNode(world.cluster, await world.untilRunning("run"), HOUR_MS, "is deleted");
      await world.time.runFor(HOUR_MS);
    },
    "started as a retry deleted it": async (world) => {
      const { dependencies } = world.cluster.kubelet;
      dependencies.registryIsDown = true;
      world.submit([shell("step", "sleep 5")]);
      await world.time.runFor(MINUTE_MS);
      // A node that is out of touch does not hear of the deletion, and starts the container once it has the image.
      loseNode(world.cluster, world.pod("run")!, 4 * MINUTE_MS, "returns");
      await world.breakDown();
      retry(world, world.facts);
      world.user.editSpec(world.run.object, { suspend: true });
      dependencies.registryIsDown = false;
      await world.time.runFor(5 * MINUTE_MS);
      world.user.editSpec(world.run.object, { suspend: undefined });
    },
    "run deleted": async (world) => {
      const run = world.submit([
        shell("step", "exit 1", { retryStrategy: { limit: 2, backoff: { duration: "60s" } } }),
      ]);
      await world.time.runFor(30 * SECOND_MS);
      world.user.delete(run);
    },
  }),
)("needs the exemption %j", async (name, stage) => {
  const world = new Scenario({ config });
  await stage(world);
  await world.finish();
  expect([...world.journal.exemptions]).toContain(name);
});

it("counts the seeds that need an exemption, shows those that none needs, and names one that passes its cap", () => {
  const tally = new ExemptionTally();
  for (let seed = 0; seed < 200; seed++) tally.add(new Set(seed < 10 ? ["orphaned", "pod stripped"] : []));
  expect(tally.overCap()).toEqual(["pod stripped"]);
  expect(tally.lines().join("\n")).toMatch(
    / 10  exempt: orphaned, 5.00% \(cap 6%\)[^]* 0  exempt: template deleted unread/,
  );
});
