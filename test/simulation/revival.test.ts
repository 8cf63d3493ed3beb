import { expect, it } from "vitest";
import { retry } from "../../tools/simulation/attendant.ts";
import { isDeleting } from "../../tools/simulation/cluster/objects.ts";
import type { Fate } from "../../tools/simulation/connection.ts";
import { HOUR_MS } from "../../tools/simulation/virtual-time.ts";
import { claim, inputs, parameters, shell, workflow } from "../support/workflows.ts";
import { inSequence, Scenario } from "./scenario.ts";

const MOUNTS_CLAIM = { container: { volumeMounts: [{ name: "work", mountPath: "/work" }] } };

it("a run that is retried while a retained pod pins its deleted claim gets a new claim, and fills it again", async () => {
  const world = new Scenario();
  const steps = [shell("kept", "exit 0", MOUNTS_CLAIM), shell("redone", "exit 1", MOUNTS_CLAIM)];
  const volumeClaimGC = { strategy: "OnWorkflowCompletion" };
  world.submit(inSequence(...steps), { volumeClaimTemplates: [claim("work")], volumeClaimGC });
  await world.until(() => world.cluster.store.list("PersistentVolumeClaim").some(isDeleting));
  world.controllers[0]!.crash();

  retry(world, world.facts);

  await world.finish();
  expect(world.started).toEqual(["run[0].kept", "run[1].redone", "run[0].kept", "run[1].redone"]);
});

const LOCKED = { synchronization: { mutexes: [{ name: "deploy" }] } };

it.each([
  { what: "its mutex", spec: LOCKED },
  { what: "its mutex through a crash", spec: LOCKED, crashes: true },
  { what: "its step's mutex", step: LOCKED },
])("a run that is retried while its pod is still stopping keeps $what", async ({ spec, step, crashes }) => {
  const world = new Scenario();
  world.submit([shell("deaf", "trap '' TERM; sleep 100", step)], spec);
  const pod = await world.untilRunning("run");
  world.user.create(workflow([shell("brief", "sleep 1", step)], spec, { name: "rival" }));
  await world.breakDown();

  retry(world, world.facts);

  await world.until(() => world.run.retries === 1 && world.run.message);
  expect(world.run).toMatchObject({ phase: "Pending", message: "Keeping its locks until pod run has stopped" });
  if (crashes) {
    world.controllers[0]!.crash();
    world.startController();
  }
  await world.until(() => world.started.includes("rival"));
  expect(world.cluster.store.pods().map(({ metadata }) => metadata.uid)).not.toContain(pod.metadata.uid);
  await world.finish();
  expect(world.run.phase).toBe("Succeeded");
});

it.each([
  { what: "a restart", crashes: true },
  { what: "a retry by hand", retries: true },
  { what: "both", crashes: true, retries: true },
])("a run that has ended keeps its turn through $what while its pod stops", async ({ crashes, retries }) => {
  const world = new Scenario({ config: { parallelism: 1 } });
  world.submit([shell("deaf", "trap '' TERM; sleep 100")]);
  const pod = await world.untilRunning("run");
  world.user.create(workflow([shell("brief", "sleep 1")], { priority: 1 }, { name: "rival" }));
  await world.breakDown();

  if (crashes) world.controllers[0]!.crash();
  if (retries) retry(world, world.facts);
  if (crashes) world.startController();

  await world.until(() => world.started.includes("rival"));
  expect(world.cluster.store.latest(pod)?.status.phase).not.toBe("Running");
  await world.finish();
  expect(world.run.object.metadata.annotations).not.toHaveProperty(["wakeless.dev/turn"]);
});

it("a deposed controller that has missed a retry leaves the new pods alone", async () => {
  const world = new Scenario();
  // The delay keeps the ended run in the first controller's memory.
  const podGC = { strategy: "OnWorkflowCompletion", deleteDelayDuration: "5m" };
  world.submit(inSequence(shell("kept", "sleep 1"), shell("redone", "sleep 100; exit 1")), { podGC });
  await world.until(() => world.run.phase === "Failed");
  await world.time.runFor(10_000);
  world.network.watchLagsMs.set("Workflow", HOUR_MS);

  retry(world, world.facts);
  world.startController();
  await world.until(() => world.run.phase === "Failed" && world.run.retries === 1);

  expect(world.run.nodes.get("run[1].redone")?.message).toContain("exit code 1)");
  expect(world.started).toEqual(["run[0].kept", "run[1].redone", "run[1].redone"]);
  world.network.watchLagsMs.clear();
  await world.finish();
});

it.each(["wakeless", "argo"] as const)(
  "a run that outgrew its record joins every item after %s retry",
  async (client) => {
    const world = new Scenario();
    const each = {
      name: "each",
      template: "part",
      withItems: ["0", "0", "100"],
      arguments: parameters({ s: "{{item}}" }),
    };
    const join = { name: "join", template: "join", arguments: parameters({ all: "{{steps.each.outputs.result}}" }) };
    world.submit([
      { name: "main", steps: [[each], [join]] },
      shell("part", "trap '' TERM; sleep 5; sleep {{inputs.parameters.s}}; echo $RANDOM", inputs("s")),
      shell("join", ": given {{inputs.parameters.all}}; : of 3 items", inputs("all")),
    ]);
    await world.until(() => world.cluster.ledger.records().some(({ reportedAt }) => reportedAt));
    world.facts.isBroken = true;
    world.failNext({ kind: "RunRecord", verb: "update" }, { lands: "never", hears: "RequestEntityTooLarge" });
    await world.until(() => world.run.phase === "Error");
    await world.time.runFor(1000);

    // The last item is still being stopped.
    retry(world, world.facts, client);

    await world.finish();
    expect([world.run.phase, world.started.at(-1)]).toEqual(["Succeeded", "run[1].join"]);
  },
);

const TOO_LARGE: Fate = { lands: "never", hears: "RequestEntityTooLarge" };

async function retriedAfterOutgrowing(...laterWrites: Fate[]) {
  const world = new Scenario();
  world.submit(inSequence(shell("kept", "exit 0"), shell("cut", "sleep 30"), shell("last", "exit 0")));
  await world.untilRunning("run[1].cut");
  world.network.watchLagsMs.set("Workflow", 20_000);
  world.facts.isBroken = true;
  world.failNext({ kind: "RunRecord", verb: "update" }, TOO_LARGE, ...laterWrites);
  await world.until(() => world.run.phase === "Error");
  retry(world, world.facts);
  await world.finish();
  return world;
}

it("a run that outgrew its record and is retried does not end for the old reason, though its end went unanswered", async () => {
  const world = await retriedAfterOutgrowing({ hears: "silence" });
  expect([world.run.phase, world.started]).toEqual(["Succeeded", ["run[0].kept", "run[1].cut", "run[2].last"]]);
});

it("a retry that the record has no room for is refused, and says why", async () => {
  const world = await retriedAfterOutgrowing({}, TOO_LARGE);
  expect(world.run).toMatchObject({ phase: "Error", answers: [{ refusal: expect.stringContaining("too large") }] });
});

it("a compressed run stays readable if the write that takes back its steps has to be repeated", async () => {
  const world = new Scenario({ config: { compression: { minNodes: 1 } } });
  const steps = [
    shell("one", "exit 0", MOUNTS_CLAIM),
    shell("two", "exit 0", MOUNTS_CLAIM),
    shell("bad", "exit 1", MOUNTS_CLAIM),
  ];
  const volumeClaimGC = { strategy: "OnWorkflowCompletion" };
  world.submit(inSequence(...steps), { volumeClaimTemplates: [claim("work")], volumeClaimGC });
  await world.finish();
  world.failNext({ kind: "RunRecord", verb: "update" }, { lands: "never", hears: "reset" });

  retry(world, world.facts, "argo");

  await world.finish();
  const once = ["run[0].one", "run[1].two", "run[2].bad"];
  expect([world.run.phase, world.started]).toEqual(["Failed", [...once, ...once]]);
});

it("a group keeps the value that it drew when a claim turns out to be gone after a retry", async () => {
  const world = new Scenario();
  const drawn = parameters({ draw: "{{inputs.parameters.draw}}" });
  const leaves = [
    shell("kept", ": drew {{inputs.parameters.draw}}", inputs("draw")),
    shell("writer", ": drew {{inputs.parameters.draw}}; exit 0", { ...inputs("draw"), ...MOUNTS_CLAIM }),
    shell("bad", "exit 1", inputs("draw")),
  ];
  const call = { name: "group", template: "group", arguments: parameters({ draw: "{{=sprig.randAlpha(8)}}" }) };
  const steps = leaves.map(({ name }) => [{ name, template: name, arguments: drawn }]);
  world.submit([{ name: "main", steps: [[call]] }, { name: "group", ...inputs("draw"), steps }, ...leaves], {
    volumeClaimTemplates: [claim("work")],
  });
  await world.finish();
  world.user.delete(world.cluster.store.list("PersistentVolumeClaim")[0]!);

  retry(world, world.facts);

  await world.finish();
  const scripts = world.cluster.ledger.records().map(({ processes }) => /drew \w+/.exec(processes[0]!.script)?.[0]);
  const draws = scripts.filter(Boolean);
  expect([draws.length, new Set(draws).size]).toEqual([3, 1]);
});

it("a retry that cannot be stored before its deadline ends in the commit that begins it", async () => {
  const world = new Scenario();
  world.submit(inSequence(shell("step", "exit 3")), { activeDeadlineSeconds: 20 });
  await world.until(() => world.shown.cleanedUp?.status === "True");
  world.failNext({ kind: "RunRecord", verb: "update" }, { lands: "never", hears: "silence" });

  retry(world, world.facts);

  await world.finish();
  expect(world.run).toMatchObject({ retries: 1, phase: "Failed" });
  expect(world.run.nodes.get("run[0].step")?.message).toContain("deadline");
  expect(world.started).toEqual(["run[0].step"]);
});

it("Argo's client can retry a run whose last retry failed so soon that its status stayed the same", async () => {
  const world = new Scenario();
  world.submit([], { entrypoint: undefined, templates: undefined, workflowTemplateRef: { name: "missing" } });
  await world.until(() => world.shown.phase === "Error");
  const { status } = world.run.object;
  retry(world, world.facts);
  await world.time.runFor(HOUR_MS);
  expect(world.run.object.status).toBe(status);

  retry(world, world.facts, "argo");

  await world.finish();
  expect(world.run.retries).toBe(2);
});
