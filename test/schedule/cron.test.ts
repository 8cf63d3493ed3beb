import { describe, expect, test } from "vitest";
import { CronWorld, nameAt } from "./cron-world.ts";

const ARGO = "workflows.argoproj.io";
const INSTANCE = `${ARGO}/controller-instanceid`;

test("runs are made, counted and pruned as Argo has it, and nothing is asked for in between", async () => {
  const workflowMetadata = { labels: { team: "data" }, annotations: { note: "hello" } };
  const labels = { [INSTANCE]: "blue", [`${ARGO}/creator`]: "system", other: "own" };
  const world = new CronWorld({ instanceId: "blue" });
  world.schedule("sleep 15", { workflowMetadata, timezone: "UTC" }, { labels });
  await world.advanceTo(65);

  const { metadata } = world.cluster.store.list("Workflow")[0]!;
  expect(metadata).toMatchObject({
    name: nameAt(60),
    labels: { team: "data", [INSTANCE]: "blue", [`${ARGO}/creator`]: "system", [`${ARGO}/cron-workflow`]: "job" },
    annotations: { note: "hello", [`${ARGO}/scheduled-time`]: "2030-01-01T00:01:00Z" },
    ownerReferences: [{ kind: "CronWorkflow", uid: world.cron.metadata.uid, controller: true }],
  });
  expect(metadata.labels).not.toHaveProperty("other");
  expect(world.cron.metadata.annotations).toEqual({
    "cronworkflows.argoproj.io/last-used-schedule": "CRON_TZ=UTC * * * * *",
  });
  expect(world.status).toEqual({
    active: [
      {
        apiVersion: "argoproj.io/v1alpha1",
        kind: "Workflow",
        name: nameAt(60),
        namespace: "default",
        uid: metadata.uid,
      },
    ],
    lastScheduledTime: "2030-01-01T00:01:00Z",
    succeeded: 0,
    failed: 0,
    phase: "Active",
    conditions: [],
  });

  await world.advanceTo(330);
  expect([world.kept, world.status]).toMatchObject([[180, 240, 300], { active: [], succeeded: 5, failed: 0 }]);
  const verbs = new Set();
  world.network.intercept(({ verb }) => void verbs.add(verb));
  await world.advanceTo(359);
  expect([...verbs].filter((verb) => verb !== "watch")).toEqual([]);
  await world.finish();

  world.user.delete(world.cron, { propagationPolicy: "Background" });
  await world.settle();
  expect([world.kept, world.names("Pod")]).toEqual([[], []]);
});

test("another instance's CronWorkflow is left alone", async () => {
  const world = new CronWorld().schedule("sleep 1", {}, { labels: { [INSTANCE]: "green" } });
  await world.advanceTo(130);
  expect([world.submitted, world.status]).toEqual([[], undefined]);
});

test.each([
  [{}, [180]],
  [{ failedJobsHistoryLimit: 2, successfulJobsHistoryLimit: 0 }, [120, 180]],
  [{ failedJobsHistoryLimit: 0 }, []],
  [{ workflowSpec: { ttlStrategy: { secondsAfterCompletion: 0 } } }, []],
])("with %j, failures are counted and these are kept: %j", async (spec, kept) => {
  const world = new CronWorld().schedule("exit 1", spec);
  await world.advanceTo(230);
  expect([world.kept, world.status]).toMatchObject([kept, { succeeded: 0, failed: 3 }]);
  await world.finish();
});

describe("concurrencyPolicy", () => {
  const TERMINATED = "Failed Stopped with strategy 'Terminate'";

  test.each([
    ["Allow", [60, 120, 180], ["Succeeded", "Succeeded", "Succeeded"]],
    ["Forbid", [60, 180], ["Succeeded", "Succeeded"]],
    ["Replace", [60, 120, 180], [TERMINATED, TERMINATED, "Succeeded"]],
  ])("%s", async (concurrencyPolicy, submitted, endings) => {
    const world = new CronWorld().schedule("sleep 80", { concurrencyPolicy });
    await world.advanceTo(200);
    await world.finish();
    expect([world.submitted, world.endings]).toEqual([submitted, endings]);
  });

  test("Forbid starts a skipped run late, within its starting deadline", async () => {
    const world = new CronWorld().schedule("sleep 80", { concurrencyPolicy: "Forbid", startingDeadlineSeconds: 45 });
    await world.advanceTo(135);
    expect(world.submitted).toEqual([60]);
    await world.advanceTo(170);
    expect(world.submitted).toEqual([60, 120]);
  });

  test("Forbid does not go by a stale watch", async () => {
    const world = new CronWorld().schedule("sleep 10", { concurrencyPolicy: "Forbid" });
    await world.advanceTo(66);
    world.network.watchLagsMs.set("Workflow", 100_000);
    await world.advanceTo(125);
    expect(world.submitted).toEqual([60, 120]);
    await world.finish();
    expect(world.status.succeeded).toBe(2);
  });
});

describe("after an outage", () => {
  test.each([
    [undefined, [60]],
    [0, [60]],
    [10, [60]],
    [30, [60, 240]],
    [86_400, [60, 240]],
  ])("startingDeadlineSeconds %s gives %j", async (startingDeadlineSeconds, submitted) => {
    const world = new CronWorld().schedule("sleep 1", { startingDeadlineSeconds });
    await world.outage(90, 260);
    await world.advanceTo(290);
    expect(world.submitted).toEqual(submitted);
    await world.finish();
  });

  test("a schedule that has changed is not caught up", async () => {
    const world = new CronWorld().schedule("sleep 1", { startingDeadlineSeconds: 600 });
    await world.outage(90, 260);
    world.edit({ schedules: undefined, schedule: "*/2 * * * *" });
    await world.advanceTo(370);
    expect(world.submitted).toEqual([60, 360]);
  });
});

test.each([
  ["suspended", { suspend: true }],
  ["on another schedule", { schedules: ["0 0 1 6 *"] }],
  ["invalid", { schedules: ["often"] }],
])("the times that pass while it is %s are not made up for", async (_, changes) => {
  const world = new CronWorld().schedule("sleep 1");
  await world.advanceTo(70);
  world.edit(changes);
  await world.advanceTo(190);
  world.edit({ suspend: false, schedules: ["* * * * *"] });
  await world.advanceTo(250);
  expect([world.submitted, world.problems]).toEqual([[60, 240], []]);
});

test("`when` sees the last scheduled time and the labels", async () => {
  const elapsed = "cronworkflow.lastScheduledTime == nil || (now() - cronworkflow.lastScheduledTime).Seconds() > 150";
  const when = `{{= ${elapsed} }} && '{{cronworkflow.labels.tier}}' == 'gold'`;
  const world = new CronWorld().schedule(
    "sleep 1",
    { when, startingDeadlineSeconds: 59 },
    { labels: { tier: "gold" } },
  );
  await world.advanceTo(220);
  world.user.annotate(world.cron);
  await world.advanceTo(430);
  expect(world.submitted).toEqual([60, 240, 420]);
});

test("stopStrategy stops it for good, and a run that is gone at once still counts", async () => {
  const stopStrategy = { expression: "cronworkflow.succeeded >= 2" };
  const world = new CronWorld().schedule("sleep 1", { stopStrategy, successfulJobsHistoryLimit: 0 });
  await world.advanceTo(200);
  world.edit({ stopStrategy: undefined });
  await world.advanceTo(400);
  expect([world.submitted, world.kept, world.status.phase]).toEqual([[60, 120], [], "Stopped"]);
  expect(world.cron.metadata.labels).toEqual({ "cronworkflows.argoproj.io/completed": "true" });
});

test.each([
  [{ schedules: ["61 * * * *"] }, /^SpecError: spec.schedules\[0\]: .*minute/],
  [{ timezone: "Mars/Olympus" }, /^SpecError: .*Mars\/Olympus/],
  [{ workflowSpec: { entrypoint: "absent" } }, /^SpecError: spec.workflowSpec.entrypoint: .*absent/],
  [{ workflowMetadata: { labels: { [INSTANCE]: "green" } } }, /^SpecError: .*must be the CronWorkflow's own/],
  [{ stopStrategy: { expression: "cronworkflow.failed" } }, /^SpecError: spec.stopStrategy.expression: .*not bool/],
  [
    { when: "{{cronworkflow.labels.absent}}" },
    /^SubmissionError: job-\d+ was not submitted: spec.when: failed to resolve/,
  ],
])("%j runs nothing, and says why in a condition and an event", async (spec, problem) => {
  const world = new CronWorld().schedule("sleep 1", spec);
  await world.advanceTo(70);
  expect([world.submitted, world.problems]).toEqual([[], [expect.stringMatching(problem)]]);
  expect(world.cluster.store.list("Event")).toMatchObject([
    { type: "Warning", involvedObject: { kind: "CronWorkflow" } },
  ]);
});

test("a status that cannot be read is replaced", async () => {
  const world = new CronWorld().schedule("sleep 1");
  const status = { active: [{ name: "..", uid: "x" }], succeeded: "many", lastScheduledTime: 3, conditions: null };
  world.cluster.registry.update(world.cron, { ...world.cron, status }, "user");
  await world.advanceTo(90);
  expect(world.status).toMatchObject({ active: [], succeeded: 1, lastScheduledTime: "2030-01-01T00:01:00Z" });
});

test("Workflows run where the kind is not served, which is said once, and it is served once it is there", async () => {
  const lines: string[] = [];
  const world = new CronWorld({ onLine: (line) => lines.push(line) }).schedule("sleep 1");
  const install = world.failAll({ kind: "CronWorkflow" }, { lands: "never", hears: "Forbidden" });
  world.submit([{ name: "main", container: { image: "busybox", command: ["sh", "-c", "exit 0"] } }]);
  await world.advanceTo(200);
  expect(world.run.phase).toBe("Succeeded");
  expect(lines.filter((line) => line.includes(" logs "))).toEqual([
    expect.stringContaining("CronWorkflows are not served"),
  ]);
  install();
  await world.advanceTo(245);
  expect(world.names("Workflow")).toContain(nameAt(240));
});
