import { readdirSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { disruptable, endingsOf } from "../support/attempts.ts";
import { runCli, runWorkflow, temporaryFile } from "../support/cli.ts";
import { shell, workflow } from "../support/workflows.ts";

const EVICTED = "System, EvictionByEvictionAPI";
const ONE_RETRY = { retryStrategy: { limit: 1 } };

function disrupt(manifest: unknown, ...steps: string[]) {
  return runWorkflow(manifest, "host", { args: steps.flatMap((step) => ["--disrupt", step]) });
}

function job(spec: object, script = "true") {
  const containers = [{ name: "work", image: "busybox:1.37", command: ["sh", "-c", script] }];
  const template = { spec: { restartPolicy: "Never", containers } };
  return { apiVersion: "batch/v1", kind: "Job", metadata: { name: "report" }, spec: { template, ...spec } };
}

const pipeline = workflow([
  {
    name: "main",
    dag: {
      tasks: [
        { name: "build", template: "work" },
        { name: "never", template: "work", when: "false" },
        { name: "test", template: "tests", depends: "build" },
      ],
    },
  },
  { name: "tests", steps: [[{ name: "unit", template: "work", withItems: ["a.build", "b"] }]] },
  shell("work", "true", ONE_RETRY),
]);

describe.concurrent("run --disrupt", () => {
  test("evicts even the shortest step as often as asked, and spends no retry", async () => {
    const { run, exitCode } = await disrupt(workflow([shell("main", "exit 1", ONE_RETRY)]), "main:3");
    expect([exitCode, endingsOf(run)]).toEqual([1, [EVICTED, EVICTED, EVICTED, "User, Error", "User, Error"]]);
  });

  test("sends SIGTERM to a step that is still running, and its exit 0 is no success", async () => {
    const { run, exitCode } = await disrupt(workflow([disruptable("main", 1, { onTerm: "exit 0" })]), "main");
    expect([exitCode, endingsOf(run)]).toEqual([1, [EVICTED]]);
  });

  test("kills a step that ignores SIGTERM once its grace period is over", async () => {
    const podSpecPatch = "terminationGracePeriodSeconds: 1";
    const { run } = await disrupt(
      workflow([disruptable("main", 1, { onTerm: "", podSpecPatch, ...ONE_RETRY })]),
      "main",
    );
    expect(endingsOf(run)).toEqual([EVICTED, "Succeeded"]);
  });

  test("can be repeated, and picks out a task and one item of a nested loop", async () => {
    const { run, exitCode } = await disrupt(pipeline, "build", "test.unit(1):2");
    expect([exitCode, endingsOf(run)]).toEqual([0, [EVICTED, "Succeeded", "Succeeded", EVICTED, EVICTED, "Succeeded"]]);
  });

  test("covers the pods beneath a template, and counts them together", async () => {
    const { run } = await disrupt(pipeline, "tests:3");
    const [build, ...units] = endingsOf(run);
    expect([build, units.sort()]).toEqual(["Succeeded", ["Succeeded", "Succeeded", EVICTED, EVICTED, EVICTED]]);
  });

  test("says at the end that a step never ran, and that another had too few attempts", async () => {
    const { run, exitCode, stderr } = await disrupt(pipeline, "never");
    expect([run.status.phase, exitCode]).toEqual(["Succeeded", 3]);
    expect(stderr).toContain("--disrupt never: no attempt");
    expect((await disrupt(workflow([shell("main", "true")]), "main:2")).stderr).toContain("only 1 of the 2");
  });

  test.for([
    ["biuld", 'no step is named "biuld"; did you mean "build"?'],
    ["test.nothing", 'no step is named "nothing"'],
    ["build:0", "TIMES is a whole number of 1 or more"],
    [":2", "give STEP or STEP:TIMES"],
  ])("refuses %s before anything starts", async ([step, message]) => {
    const args = ["run", temporaryFile(pipeline), "--runtime", "host", "--disrupt", step];
    const { exitCode, stderr, home } = await runCli(args);
    expect([exitCode, readdirSync(home)]).toEqual([2, []]);
    expect(stderr).toContain(message);
  });

  test.for([
    ["Ignore", "Succeeded", "report", "true"],
    ["FailJob", "Failed", "pod", "trap 'exit 0' TERM; sleep 600 & wait"],
  ])("reaches a Job's pods: with a rule to %s, the Job has %s", async ([action, phase, step, script]) => {
    const podFailurePolicy = { rules: [{ action, onPodConditions: [{ type: "DisruptionTarget" }] }] };
    const { run } = await disrupt(job({ backoffLimit: 0, podFailurePolicy }, script), step);
    expect([run.status.phase, endingsOf(run)[0]]).toEqual([phase, `${EVICTED}, rule: ${action}`]);
  });

  test("picks out one index of a Job", async () => {
    const { run } = await disrupt(
      job({ completionMode: "Indexed", completions: 3, backoffLimitPerIndex: 0 }),
      "index-1",
    );
    expect(endingsOf(run)).toEqual(["Succeeded", EVICTED, "Succeeded"]);
  });
});
