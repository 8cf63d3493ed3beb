import { expect, it } from "vitest";
import { retry } from "../../tools/simulation/attendant.ts";
import { isDeleting } from "../../tools/simulation/cluster/objects.ts";
import { claim, shell } from "../support/workflows.ts";
import { inSequence, Scenario } from "./scenario.ts";

const MOUNTS_CLAIM = { container: { volumeMounts: [{ name: "work", mountPath: "/work" }] } };

it("a run that is retried while a retained pod pins its deleted claim gets a new claim, and goes on", async () => {
  const world = new Scenario();
  const steps = [shell("kept", "exit 0", MOUNTS_CLAIM), shell("redone", "exit 1", MOUNTS_CLAIM)];
  const volumeClaimGC = { strategy: "OnWorkflowCompletion" };
  world.submit(inSequence(...steps), { volumeClaimTemplates: [claim("work")], volumeClaimGC });
  await world.until(() => world.cluster.store.list("PersistentVolumeClaim").some(isDeleting));
  world.controllers[0]!.crash();

  retry(world, world.run.object);

  await world.finish();
  expect(world.started).toEqual(["run[0].kept", "run[1].redone", "run[1].redone"]);
});
