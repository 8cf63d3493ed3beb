// The checks must be able to fail. Here the controller is silenced, and an impostor does what it never may.
import { expect, it } from "vitest";
import { withMetadata } from "../../tools/simulation/cluster/objects.ts";
import { MINUTE_MS } from "../../tools/simulation/virtual-time.ts";
import { shell, workflow } from "../support/workflows.ts";
import { Scenario } from "./scenario.ts";

const IMPOSTOR = "controller-impostor";

async function midRun() {
  const world = new Scenario();
  world.submit([shell("step", "sleep 30; exit 1")]);
  return { world, registry: world.cluster.registry, pod: await world.untilRunning("run") };
}

it("notices a pod that is never released", async () => {
  const { world } = await midRun();
  world.failAll({ kind: "Pod", verb: "patch" }, { lands: "never", hears: "Forbidden" });
  expect(await world.settle()).toEqual(
    expect.arrayContaining([
      "convergence: the controller never stopped writing",
      "nothing left: Pod run still has our finalizer",
    ]),
  );
});

it("notices an attempt that starts twice", async () => {
  const { world, registry, pod } = await midRun();
  world.controllers[0]!.crash();
  registry.create({ ...withMetadata(pod, { name: "twin" }), spec: { ...pod.spec, nodeName: undefined } }, IMPOSTOR);
  await world.time.runFor(MINUTE_MS);
  expect(world.journal.violations).toEqual(["at most once: run started a second time"]);
});

it("notices a pod that is released too soon, and a result that is not the true one", async () => {
  const { world, registry, pod } = await midRun();
  world.controllers[0]!.crash();
  registry.update(pod, withMetadata(pod, { finalizers: [] }), IMPOSTOR);
  await world.time.runFor(MINUTE_MS);
  world.user.delete(pod);
  expect(await world.settle()).toEqual([
    "no result lost: the pod of run was released before its result was stored",
    expect.stringMatching(/^no result lost: run exited with 1, but is Error/),
    expect.stringMatching(/^budgets: run failed by fault of the User/),
  ]);
});

it("notices a final state that changes", async () => {
  const { world, registry } = await midRun();
  await world.finish();
  const { object } = world.run;
  registry.update(object, { ...object, status: { ...(object.status as object), phase: "Succeeded" } }, IMPOSTOR);
  expect(world.journal.violations).toEqual([expect.stringMatching(/^final states: the run run changed from/)]);
});

it("notices a mutex with two holders", async () => {
  const { world, registry } = await midRun();
  world.controllers[0]!.crash();
  const { object } = world.run;
  const holding = ["one", "two"].map((holder) => ({ mutex: "default/Mutex/m", holder }));
  const status = { ...(object.status as object), synchronization: { mutex: { holding } } };
  registry.update(object, { ...object, status }, IMPOSTOR);
  expect(world.journal.violations).toEqual(["locks: one, two are recorded as holding default/Mutex/m"]);
});

it("notices more runs at work than the controller allows", async () => {
  const world = new Scenario({ config: { parallelism: 1 } });
  world.controllers[0]!.crash();
  world.startController({ config: {} });
  for (const name of ["one", "two"]) world.user.create(workflow([shell("step", "sleep 30")], {}, { name }));
  expect(await world.settle()).toContainEqual(expect.stringMatching(/^locks: .* run at once under the controller's/));
});
