// A new controller goes on with a wide run before it has listed the pods of the steps that have ended.
import { expect, it } from "vitest";
import { MINUTE_MS, SECOND_MS } from "../../tools/simulation/virtual-time.ts";
import { shell } from "../support/workflows.ts";
import { Scenario } from "./scenario.ts";

const WIDTH = 510;

/** Its controller has died during `long`, and the next gets no list of the run's pods until `mend` is called. */
async function takenOverAfterLoop(spec = {}, long = shell("long", "sleep 30")) {
  const world = new Scenario();
  const steps = [
    [{ name: "item", template: "quick", withSequence: { count: String(WIDTH) } }],
    [{ name: "long", template: "long" }],
    [{ name: "last", template: "quick" }],
  ];
  const { uid } = world.submit([{ name: "main", steps }, shell("quick", "exit 0"), long], spec).metadata;
  await world.until(() => world.started.length > WIDTH);
  await world.time.runFor(5 * SECOND_MS);
  world.controllers[0]!.crash();
  const mend = world.network.intercept(({ verb, kind, query }) =>
    verb === "list" && kind === "Pod" && query.get("labelSelector")?.includes(uid)
      ? { hears: "InternalError" }
      : undefined,
  );
  return { world, mend };
}

it("adopts the running step and starts the next, but ends the run only once it knows every pod", async () => {
  const { world, mend } = await takenOverAfterLoop({ podGC: { strategy: "OnWorkflowCompletion" } });
  world.ensureController();
  await world.time.runFor(2 * MINUTE_MS);
  expect([world.started.slice(WIDTH), world.run.phase]).toEqual([["run[1].long", "run[2].last"], "Running"]);
  mend();
  await world.finish();
  expect([world.started.length, world.run.phase, world.names("Pod")]).toEqual([WIDTH + 2, "Succeeded", []]);
});

it("replaces a pod that has vanished meanwhile, and deletes the finished pods whose delay is over", async () => {
  const podGC = { strategy: "OnPodCompletion", deleteDelayDuration: "10m" };
  const { world, mend } = await takenOverAfterLoop(
    { podGC },
    shell("long", "sleep 1800", { retryStrategy: { limit: 1, retryPolicy: "Always" } }),
  );
  const pod = world.pod("run[1].long(0)")!;
  world.user.stripOurFinalizer(pod);
  world.user.delete(pod);
  await world.until(() => !world.pod("run[1].long(0)"));
  world.ensureController();
  await world.until(() => world.started.includes("run[1].long(1)"));
  mend();
  await world.time.runFor(15 * MINUTE_MS);
  expect([world.run.phase, world.names("Pod").length]).toEqual(["Running", 1]);
  await world.finish();
});
