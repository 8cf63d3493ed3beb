// A scheduled time makes at most one run. The simulation's own check sees a second one, even after the first has gone.
import { expect, test } from "vitest";
import { Storm } from "../../tools/simulation/faults/storm.ts";
import { overwrite } from "../../tools/simulation/faults/tampering.ts";
import { Random } from "../../tools/simulation/random.ts";
import { CronWorld, nameAt } from "./cron-world.ts";

const CATCHING_UP = { startingDeadlineSeconds: 600, schedules: ["*/5 * * * *"] };
const CREATE = { kind: "Workflow", verb: "create" } as const;
const UNGATE = { kind: "Workflow", verb: "patch" } as const;
const CLAIM = { kind: "CronWorkflow", verb: "patch" } as const;

async function afterFirstRun() {
  const world = new CronWorld().schedule("sleep 1", CATCHING_UP);
  await world.advanceTo(400);
  return world;
}

test.each([
  ["the claim's answer is lost", CLAIM, { hears: "reset" }],
  ["the controller dies before the claim", CLAIM, { crashes: true, lands: "never" }],
  ["the create is lost", CREATE, { lands: "never", hears: "InternalError" }],
  ["the create's answer is lost", CREATE, { hears: "silence" }],
  ["the controller dies after the claim", CLAIM, { crashes: true }],
  ["the controller dies before the create", CREATE, { crashes: true, lands: "never" }],
  ["the controller dies after the create", CREATE, { crashes: true }],
  ["the controller dies before it lifts the gate", UNGATE, { crashes: true, lands: "never" }],
] as const)("one run, counted once, if %s", async (_, request, fate) => {
  const world = await afterFirstRun();
  world.failNext(request, fate);
  await world.advanceTo(610);
  world.ensureController();
  await world.advanceTo(700);
  await world.finish();
  expect([world.submitted, world.status.succeeded, world.problems]).toEqual([[300, 600], 2, []]);
});

test("a run that was deleted before anyone recorded it has not begun, and is made again", async () => {
  const world = await afterFirstRun();
  world.failNext(CREATE, { crashes: true });
  await world.advanceTo(610);
  world.user.delete(world.cluster.store.get("Workflow", "default", nameAt(600))!);
  world.startController();
  await world.advanceTo(700);
  expect([world.submitted, world.problems]).toEqual([[300, 600], []]);
});

test("a create that lands after its time's run has come and gone starts nothing", async () => {
  const world = new CronWorld().schedule("sleep 1", { ...CATCHING_UP, successfulJobsHistoryLimit: 0 });
  world.failNext(CREATE, { crashes: true, lands: 120_000 });
  await world.advanceTo(310);
  world.startController();
  await world.advanceTo(500);
  await world.finish();
  expect(world.evidence.runs.size).toBe(2);
  expect([world.submitted, world.kept, world.status.succeeded]).toEqual([[300], [], 1]);
});

test("a claim that is found after its deadline is reported", async () => {
  const world = new CronWorld().schedule("sleep 1", { schedules: ["*/5 * * * *"] });
  world.failNext(CREATE, { crashes: true, lands: "never" });
  await world.advanceTo(400);
  world.startController();
  await world.advanceTo(410);
  expect([world.submitted, world.problems]).toEqual([[], [expect.stringContaining("it was no longer due")]]);
});

test.each([["Forbidden"], ["ServiceUnavailable"]] as const)(
  "a create that is answered with %s until the deadline ends in a SubmissionError",
  async (hears) => {
    const world = new CronWorld().schedule("sleep 1", { schedules: ["*/5 * * * *"] });
    const mend = world.failAll(CREATE, { lands: "never", hears });
    await world.advanceTo(420);
    mend();
    await world.advanceTo(500);
    expect(world.problems).toEqual([`SubmissionError: Failed to submit Workflow ${nameAt(300)}: injected ${hears}`]);
    expect([world.submitted, world.status.active]).toEqual([[], []]);
  },
);

test("a controller that was frozen past the time does not start the run long after it", async () => {
  const world = new CronWorld().schedule("sleep 1", { schedules: ["*/10 * * * *"] });
  await world.advanceTo(590);
  world.controllers[0]!.freeze(200_000);
  await world.advanceTo(900);
  expect([world.submitted, world.problems]).toEqual([[], [expect.stringContaining("came to it too late")]]);
});

test("a run that expires while the CronWorkflows are still being listed is counted", async () => {
  const world = new CronWorld().schedule("sleep 10", { workflowSpec: { ttlStrategy: { secondsAfterCompletion: 0 } } });
  world.failNext({ kind: "CronWorkflow", verb: "list" }, {}, { replyDelayMs: 15_000 });
  await world.outage(65, 90);
  await world.advanceTo(115);
  expect([world.kept, world.status.succeeded]).toEqual([[], 1]);
});

test("an end that someone writes into a live run's status is not counted, and does not get the run deleted", async () => {
  const world = new CronWorld().schedule("sleep 30", { failedJobsHistoryLimit: 0 });
  await world.advanceTo(70);
  const mend = world.failAll({ kind: "Workflow", verb: "update" }, { lands: "never", hears: "reset" });
  const run = world.cluster.store.get("Workflow", "default", nameAt(60))!;
  const status = { ...(run.status as object), phase: "Failed" };
  overwrite(world, world.evidence.runs.get(run.metadata.uid)!, { ...run, status });
  await world.advanceTo(75);
  mend();
  await world.advanceTo(115);
  expect([world.kept, world.status.succeeded, world.status.failed]).toEqual([[60], 1, 0]);
});

test("two controllers at once make each run once, and count it once", async () => {
  const world = new CronWorld().schedule("sleep 1", { successfulJobsHistoryLimit: 0 });
  world.startController();
  await world.advanceTo(330);
  await world.finish();
  expect([world.submitted, world.status.succeeded]).toEqual([[60, 120, 180, 240, 300], 5]);
});

test("through storms, the status ends up true to the runs", async () => {
  for (let seed = 1; seed <= 20; seed++) {
    const random = new Random(seed);
    const concurrencyPolicy = random.pick(["Allow", "Forbid", "Replace"]);
    const spec = { ...CATCHING_UP, schedules: ["*/3 * * * *"], concurrencyPolicy, successfulJobsHistoryLimit: 1 };
    const world = new CronWorld({ seed }).schedule(`sleep ${random.magnitude([1, 300])}`, spec);
    const storm = new Storm(world, random);
    if (!storm.isHarmless) continue;
    await storm.pass();
    await world.finish();
    const succeeded = world.endings.filter((ending) => ending === "Succeeded").length;
    const failed = world.endings.length - succeeded;
    expect(world.status, `seed ${seed}`).toMatchObject({ active: [], succeeded, failed });
    expect(world.kept, `seed ${seed}`).toHaveLength(Math.min(succeeded, 1) + Math.min(failed, 1));
  }
});

test("a run that has ended is not counted again when someone wipes its status", async () => {
  const world = await afterFirstRun();
  world.user.rewrite({ ...world.cluster.store.get("Workflow", "default", nameAt(300))!, status: undefined });
  world.failNext({ kind: "Workflow", verb: "update" }, { lands: 5000 });
  await world.finish();
  expect(world.status.succeeded).toBe(1);
});
