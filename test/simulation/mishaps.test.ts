// Rare meetings of two faults.
import { expect, it } from "vitest";
import { abandon, retry } from "../../tools/simulation/attendant.ts";
import { isRunning } from "../../tools/simulation/checks/evidence.ts";
import { MINUTE_MS, SECOND_MS } from "../../tools/simulation/virtual-time.ts";
import { claim, inputs, parameters, shell, workflow } from "../support/workflows.ts";
import { inSequence, Scenario } from "./scenario.ts";

it("a step whose claim was deleted in mid-run fails, and a retry fills a new one", async () => {
  const world = new Scenario();
  const mounted = { container: { volumeMounts: [{ name: "work", mountPath: "/work" }] } };
  const steps = [shell("write", "sleep 60", mounted), shell("read", "exit 0", mounted)];
  world.submit(inSequence(...steps), { volumeClaimTemplates: [claim("work")] });
  await world.untilRunning("run[0].write");
  world.user.delete(world.cluster.store.list("PersistentVolumeClaim")[0]!);
  await world.until(() => world.run.cleanedUp?.status === "True");
  expect(world.run.nodes.get("run[1].read")).toMatchObject({
    phase: "Failed",
    message: expect.stringMatching(/"run-work" is being deleted.*reason: ClaimDeleted/),
  });

  retry(world, world.facts);
  await world.finish();
  expect([world.run.phase, world.started]).toEqual(["Succeeded", ["run[0].write", "run[0].write", "run[1].read"]]);
});

it("a run gives up a turn only once the unanswered write that records it can no longer land", async () => {
  const world = new Scenario({ config: { parallelism: 1 } });
  const submit = (name: string, spec = {}) => world.user.create(workflow([shell("step", "sleep 60")], spec, { name }));
  submit("first");
  await world.until(() => world.started.length > 0);
  const waiting = submit("waiting");
  await world.time.runFor(10 * SECOND_MS);

  let isSent = false;
  world.network.intercept(({ kind, verb, name }) => {
    if (isSent || kind !== "RunRecord" || verb !== "update" || name !== waiting.metadata.uid) return undefined;
    isSent = true;
    return { lands: 20 * SECOND_MS, hears: "reset", replyDelayMs: SECOND_MS };
  });
  await world.until(() => isSent);
  // The edit makes a new engine, which starts from a record without the turn and asks anew.
  submit("urgent", { priority: 1 });
  world.user.annotate(waiting);
  await world.time.runFor(5 * MINUTE_MS);
  await world.finish();
  expect(world.started.toSorted()).toEqual(["first", "urgent", "waiting"]);
});

it("a template keeps what it drew through an `argo retry` of a run that has lost its record", async () => {
  const world = new Scenario();
  const pass = (value: string) => ({ arguments: parameters({ draw: value }) });
  const leaf = (name: string, code: number) =>
    shell(name, `: drew {{inputs.parameters.draw}}; exit ${code}`, inputs("draw"));
  const steps = ["kept", "redone"].map((name) => [{ name, template: name, ...pass("{{inputs.parameters.draw}}") }]);
  world.submit([
    { name: "main", steps: [[{ name: "group", template: "group", ...pass("{{=sprig.randAlpha(8)}}") }]] },
    { name: "group", ...inputs("draw"), steps },
    leaf("kept", 0),
    leaf("redone", 1),
  ]);
  await world.finish();
  world.evidence.records.damaged.add(world.facts.uid);
  world.user.delete(world.cluster.store.list("RunRecord")[0]!);
  retry(world, world.facts, "argo");
  await world.finish();
  const draws = world.cluster.ledger.records().map(({ processes }) => /drew \w+/.exec(processes[0]!.script)![0]);
  expect(draws).toEqual([draws[0], draws[0], draws[0]]);
});

it("a record that was orphaned while no controller ran goes at once, pages and all", async () => {
  const world = new Scenario();
  const outputs = { parameters: [{ name: "bulk", valueFrom: { path: "/tmp/bulk" } }] };
  const run = world.submit([shell("step", "seq 20000 > /tmp/bulk", { outputs })]);
  await world.until(() => world.shown.cleanedUp?.status === "True");
  world.controllers[0]!.crash();
  world.user.delete(run, { propagationPolicy: "Orphan" });
  await world.until(() => world.names("Workflow").length === 0);
  expect(world.names("RunRecordPage")).not.toEqual([]);

  world.startController();
  await world.time.runFor(10 * SECOND_MS);
  expect([world.names("RunRecord"), world.names("RunRecordPage")]).toEqual([[], []]);
  await world.finish();
});

it("a retried run waits until the pod of its abandoned teardown has stopped", async () => {
  const world = new Scenario();
  world.submit([
    shell("disk", "make disk; exit 1", { teardown: { template: "drop" } }),
    shell("drop", "trap '' TERM; sleep 600; remove disk"),
  ]);
  await world.time.runFor(MINUTE_MS);
  retry(world, world.facts);
  await world.time.runFor(MINUTE_MS);
  abandon(world, world.facts, ["run"]);
  await world.until(() => world.started.length === 3);
  const [, teardown] = world.cluster.ledger.records();
  expect(isRunning(teardown!)).toBe(false);
  expect([...world.facts.view.ledger.values()].map(({ state }) => state)).toContain("abandoned");
  await world.finish();
});

it.each(["Background", "Orphan"] as const)(
  "the next controller removes a pod that lost our label before anything recorded it, after a deletion with %s",
  async (propagationPolicy) => {
    const world = new Scenario();
    world.failNext({ kind: "Pod", verb: "create" }, { lands: 0, hears: "silence" });
    const run = world.submit([shell("step", "exit 0")]);
    const pod = await world.until(() => world.pod("run"));
    world.controllers[0]!.crash();
    world.user.stripOurLabel(pod);
    world.user.delete(run, { propagationPolicy });
    await world.time.runFor(5 * SECOND_MS);
    world.failNext({ kind: "Pod", verb: "patch" }, { lands: "never", hears: "InternalError" });
    world.ensureController();
    await world.finish();
    expect([world.names("Pod"), world.started]).toEqual([[], []]);
  },
);

it("so it does with the pod of a deleted run's teardown, which has no owner", async () => {
  const world = new Scenario();
  const teardown = { template: "drop", strategy: "OnWorkflowDeletion" };
  const run = world.submit([shell("step", "make disk", { teardown }), shell("drop", "remove disk")]);
  await world.finish();
  world.failNext({ kind: "Pod", verb: "create" }, { lands: 0, hears: "silence" });
  world.user.delete(run);
  const pod = await world.until(() =>
    world.cluster.store.pods().find(({ metadata }) => metadata.name.includes("drop")),
  );
  world.controllers[0]!.crash();
  world.user.stripOurLabel(pod);
  world.ensureController();
  await world.finish();
  expect([world.names("Pod"), world.cluster.kubelet.outside.names]).toEqual([[], []]);
});

it("a claim whose create lands after its run has failed is entered in the ledger", async () => {
  const world = new Scenario();
  world.failNext({ kind: "PersistentVolumeClaim", verb: "create" }, { lands: 5 * MINUTE_MS });
  const run = world.submit([shell("step", "exit 0")], { volumeClaimTemplates: [claim("work")] });
  await world.time.runFor(5 * SECOND_MS);
  world.user.editSpec(run, { shutdown: "Terminate" });
  await world.finish();
  expect([...world.run.ledger.values()]).toMatchObject([{ name: "run-work", state: "retained" }]);
});

it("a retry still removes an abandoned pod whose name its step needs", async () => {
  const world = new Scenario();
  // Its teardown keeps the retried run from starting, and until then things can be abandoned.
  world.submit([shell("step", "exit 1", { teardown: { template: "drop" } }), shell("drop", "stuck lock")]);
  await world.time.runFor(MINUTE_MS);
  const mend = world.failAll({ kind: "Pod", verb: "delete" }, { lands: "never", hears: "InternalError" });
  retry(world, world.facts);
  await world.until(() => world.run.ledger.get("Pod/run")?.state === "blocked");
  abandon(world, world.facts, []);
  await world.until(() => world.run.ledger.get("Pod/run")?.state === "abandoned");
  mend();
  world.cluster.kubelet.outside.cleared.add("lock");
  await world.finish();
  expect(world.started.filter((name) => name === "run")).toHaveLength(2);
});
