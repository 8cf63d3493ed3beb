import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { Metrics } from "../../../src/backends/kubernetes/health/metrics.ts";
import { workflowObject } from "../scripted-api.ts";

const START = Date.parse("2030-01-01T00:10:00Z");
const REF = { name: "run", namespace: "ci", uid: "run-uid" };
const NOTHING_BLOCKED = () => ({ removed: [], retained: [], blocked: [] });

function leading() {
  const clock = { ms: START, now: () => clock.ms };
  const dropped = [];
  const active = [];
  const metrics = new Metrics(clock, { warn: ({ reason }) => dropped.push(reason) });
  metrics.lead(() => ({ activeRuns: active, phases: [], waitingTurns: 0 }));
  return {
    metrics,
    clock,
    dropped,
    active,
    lines: async () => (await metrics.render()).split("\n"),
    save: (status, ...changed) =>
      metrics.progressed(REF, {
        run: workflowObject(status),
        changedKeys: new Set(changed),
        cleanup: NOTHING_BLOCKED,
      }),
    measure: (name, reading, labels = {}) => metrics.measured(REF, { name, help: "Some\nhelp", labels, reading }),
  };
}

const ledgerOf = (...entries: [kind: string, state: string, since?: number][]) =>
  Object.fromEntries(
    entries.map(([kind, state, since = START], index) => [`${kind}/${index}`, { kind, state, since }]),
  );

const failedPod = (id, fault) => ({ id, type: "Pod", phase: "Failed", verdict: { fault, reason: "Error" } });

test("each verdict and each ending is counted once, and not again by the next leader", async () => {
  const { save, lines } = leading();
  const nodes = { old: failedPod("old", "User"), a: failedPod("a", "System") };
  const status = { phase: "Running", startedAt: "2030-01-01T00:00:00Z", nodes };
  save(status, "a");
  save(status, "a", "old");
  const ended = { ...status, phase: "Failed", finishedAt: "2030-01-01T00:10:00Z" };
  save(ended);
  save({ ...ended, conditions: [{ type: "CleanedUp", status: "True" }] });
  expect(await lines()).toEqual(
    expect.arrayContaining([
      'wakeless_verdicts_total{fault="System"} 1',
      'wakeless_verdicts_total{fault="User"} 0',
      'wakeless_ended_runs_total{phase="Failed"} 1',
    ]),
  );
  expect((await lines()).join()).not.toContain('queue="run"');

  const next = leading();
  next.save({ ...ended, finishedAt: "2030-01-01T00:09:00Z" });
  expect(await next.lines()).toContain('wakeless_ended_runs_total{phase="Failed"} 0');
});

test("a run's queue delay lasts from its creation until it runs", async () => {
  const { save, lines, clock } = leading();
  save({ phase: "Pending" });
  clock.ms += 5000;
  save({ phase: "Running" });
  save({ phase: "Running" });
  expect(await lines()).toContain('wakeless_queue_delay_seconds_sum{queue="run"} 605');
});

test("gauges show what waits and what is blocked now, and a standby shows neither", async () => {
  const { metrics, active, lines, clock } = leading();
  const pending = (waiting) => ({ type: "Pod", phase: "Pending", waiting });
  const nodes = [
    pending({ for: "scheduling" }),
    pending({ for: "start", reason: "ErrImageNeverPull" }),
    pending({ for: "start", reason: "ImagePullBackOff" }),
    pending({ for: "quota" }),
    pending({ for: "lock" }),
    { type: "Retry", phase: "Running", waiting: { for: "backoff" } },
    { type: "Suspend", phase: "Succeeded" },
  ];
  const ledger = ledgerOf(
    ["Pod", "blocked"],
    ["Pod", "blocked", START + 9000],
    ["Pod", "gone"],
    ["Teardown", "owed", 0],
    ["PersistentVolumeClaim", "retained", 0],
  );
  active.push(
    { ref: REF, run: workflowObject({ phase: "Running", nodes: Object.fromEntries(nodes.entries()), ledger }) },
    {
      ref: { namespace: "prod", uid: "other" },
      run: workflowObject({ phase: "Failed", ledger: ledgerOf(["Teardown", "blocked", START - 600_000]) }),
    },
  );
  clock.ms += 30_000;
  const waits = { Unschedulable: 1, ImagePull: 2, Quota: 1, Lock: 1, Backoff: 1, Suspended: 0, Starting: 0 };
  expect(await lines()).toEqual(
    expect.arrayContaining([
      ...Object.entries(waits).map(([reason, count]) => `wakeless_waiting_steps{reason="${reason}"} ${count}`),
      'wakeless_blocked_cleanups{run_namespace="ci",kind="Pod"} 2',
      'wakeless_owed_cleanups{run_namespace="ci",kind="Teardown"} 1',
      'wakeless_retained_objects{run_namespace="ci",kind="PersistentVolumeClaim"} 1',
      'wakeless_blocked_cleanup_age_seconds{run_namespace="ci"} 30',
      'wakeless_blocked_cleanup_age_seconds{run_namespace="prod"} 630',
      "wakeless_leader 1",
    ]),
  );
  metrics.standDown();
  expect(await lines()).toContain("wakeless_leader 0");
  expect((await lines()).join()).not.toContain("run_namespace=");
});

test("what settled runs retain is counted until they go, also by the next leader", async () => {
  const { metrics, save, lines } = leading();
  metrics.retains({ ...REF, uid: "earlier" }, { Pod: 5 });
  save({ phase: "Failed", conditions: [{ type: "CleanedUp", status: "True" }], ledger: ledgerOf(["Pod", "retained"]) });
  expect(await lines()).toContain('wakeless_retained_objects{run_namespace="ci",kind="Pod"} 6');
  metrics.forgotten(REF);
  expect(await lines()).toContain('wakeless_retained_objects{run_namespace="ci",kind="Pod"} 5');
});

test("each abandonment is counted once, whether a request or a policy made it", async () => {
  const { save, lines } = leading();
  const ledger = ledgerOf(["Teardown", "abandoned"], ["Teardown", "abandoned", START - 5000]);
  const status = { phase: "Failed", ledger, requests: [{ id: "1", change: "abandon" }] };
  save(status);
  save(status, "Teardown/0");
  save({ ...status, ledger: { ...ledger, ...ledgerOf(["Artifact", "abandoned"]) } }, "Artifact/0");
  expect(await lines()).toEqual(
    expect.arrayContaining([
      'wakeless_abandoned_cleanups_total{kind="Teardown"} 1',
      'wakeless_abandoned_cleanups_total{kind="Artifact"} 1',
      'wakeless_abandoned_cleanups_total{kind="Pod"} 0',
    ]),
  );
});

test("a workflow's own metrics have Argo's names, and a realtime gauge goes with its run unless it was set", async () => {
  const { measure, lines, clock, metrics } = leading();
  for (const value of [1, 2]) measure("jobs", { type: "counter", value }, { team: 'a"\\\nb' });
  measure("jobs", { type: "counter", value: 5 }, { other: "label" });
  for (const [operation, value] of Object.entries({ Set: 10, Add: 5, Sub: 3 }))
    measure("level", { type: "gauge", operation, value });
  for (const value of [1, 7, 70]) measure("size", { type: "histogram", buckets: [10, 1], value });
  for (const name of ["live", "done"]) measure(name, { type: "realtime", since: START });
  measure("done", { type: "gauge", operation: "Set", value: 2 });
  clock.ms += 4000;
  expect(await lines()).toEqual(
    expect.arrayContaining([
      "# HELP argo_workflows_jobs Some\\nhelp",
      "# TYPE argo_workflows_jobs counter",
      'argo_workflows_jobs{team="a\\"\\\\\\nb"} 3',
      'argo_workflows_jobs{other="label"} 5',
      "argo_workflows_level 12",
      'argo_workflows_size_bucket{le="1"} 1',
      'argo_workflows_size_bucket{le="10"} 2',
      'argo_workflows_size_bucket{le="+Inf"} 3',
      "argo_workflows_size_sum 78",
      "argo_workflows_size_count 3",
      "argo_workflows_live 4",
    ]),
  );
  metrics.forgotten(REF);
  expect(await lines()).toContain("argo_workflows_done 2");
  expect((await lines()).join()).not.toContain("argo_workflows_live");
});

test("labels whose texts run together are still two series", async () => {
  const { measure, lines } = leading();
  measure("jobs", { type: "counter", value: 1 }, { a: "1,b:2" });
  measure("jobs", { type: "counter", value: 2 }, { a: "1", b: "2" });
  expect((await lines()).filter((line) => line.startsWith("argo_workflows_jobs"))).toHaveLength(2);
});

test("a reading that would spoil the page, or fill the memory, is dropped with its reason", async () => {
  const { measure, lines, dropped } = leading();
  const one = { type: "counter", value: 1 };
  measure("size", { type: "histogram", buckets: [1], value: 1 });
  measure("size", one);
  measure("size", { type: "histogram", buckets: [2], value: 1 });
  measure("size_count", one);
  measure("two words", one);
  measure("jobs", one, { "a-b": "c" });
  measure("jobs", { ...one, value: -1 });
  measure("jobs", { ...one, value: NaN });
  for (let index = 0; index < 9999; index++) measure("jobs", one, { index: String(index) });
  const reasons = [
    "histogram already",
    "other buckets",
    "clashes",
    "name is not",
    '"a-b"',
    "go down",
    "finite",
    "10000 series",
  ];
  expect(dropped).toEqual(reasons.map((reason) => expect.stringContaining(reason)));
  expect(await lines()).toContain("wakeless_dropped_measurements_total 8");
});

test.each(["charts/wakeless/alerts.yaml", "docs/configuration.md"])(
  "%s names only metrics that exist",
  async (path) => {
    const page = await leading().metrics.render();
    const names = readFileSync(path, "utf8").match(/\bwakeless_\w+/g);
    for (const name of names) expect(page).toContain(`# TYPE ${name.replace(/_bucket$/, "")} `);
  },
);
