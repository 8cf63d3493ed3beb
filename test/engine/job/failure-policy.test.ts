// Kubernetes' `podFailurePolicy`, case by case, in a Job and in a workflow.
import { describe, expect, it } from "vitest";
import type { ContainerStatus, PodStatus } from "../../../src/model/children/child.ts";
import { checkDocument } from "../../../src/model/manifest/check.ts";
import { describeProblem } from "../../../src/model/manifest/problem.ts";
import { evidenceOf, verdictOf } from "../../../src/model/run/verdict.ts";
import { container, indexed, job, onDisruption, onExit, policy } from "../../support/jobs.ts";
import { shell, workflow } from "../../support/workflows.ts";
import { type Behaviour, play, type Stage } from "../stage.ts";
import { playJob, reasonOf, timeline } from "./play-job.ts";

const exited = (name: string, exitCode: number, reason = exitCode ? "Error" : "Completed") => ({
  name,
  state: { terminated: { exitCode, reason } },
});
const main = (exitCode: number, reason?: string) => exited("main", exitCode, reason);
const running = (name: string) => ({ name, state: { running: {} } });
const unstarted = { name: "main", state: { waiting: { reason: "PodInitializing" } } };
const failed = (...containerStatuses: ContainerStatus[]): PodStatus => ({ phase: "Failed", containerStatuses });
const withInit = (init: ContainerStatus, status: PodStatus) => ({ ...status, initContainerStatuses: [init] });
const targeted = (status: string, pod: PodStatus) => ({
  ...pod,
  conditions: [{ type: "DisruptionTarget", status, reason: "EvictionByEvictionAPI" }],
});
const refused = (reason: string): PodStatus => ({ phase: "Failed", reason, message: "Pod was rejected: no" });
const withLastState = { ...unstarted, lastState: main(9).state };

const failJob = (operator: string, values: number[], containerName?: string) =>
  onExit("FailJob", operator, values, containerName);
const ignoreDisruptions = onDisruption("Ignore");
const byExit = (name: string, code: number, index = 0) =>
  `Container ${name} for pod ns/POD failed with exit code ${code} matching FailJob rule at index ${index}`;

/** The first pod behaves as it is told, and any later one succeeds. */
function firstPod(behaviour: Behaviour) {
  return { behave: (step: string) => (step.endsWith("(0)") ? behaviour : undefined) };
}

const POD = { containers: [container("main"), container("side")], initContainers: [container("setup")] };
const jobWith = (rules: object[] | undefined, spec = {}) => job({ ...(rules && policy(...rules)), ...spec }, POD);
const workflowWith = (rules: object[] | undefined, template = {}) =>
  workflow([
    shell("work", "true", {
      initContainers: POD.initContainers,
      retryStrategy: { limit: 1, retryPolicy: "Always" },
      ...(rules && policy(...rules)),
      ...template,
    }),
  ]);

function messageOf({ run, starts }: Stage) {
  return run.status?.message?.replace(starts[0]!.manifest.metadata.name, "POD");
}

/** The result is the deciding rule's action, `Default` where none matches, or the message of a FailJob rule. */
const MATCHING: [number, object[] | undefined, PodStatus, string][] = [
  [1, undefined, failed(main(1)), "Default"],
  [1, [], failed(main(1)), "Default"],
  [2, [failJob("In", [42])], failed(main(42)), byExit("main", 42)],
  [3, [failJob("In", [42])], failed(main(41)), "Default"],
  [4, [onExit("Ignore", "In", [3, 75])], failed(main(75)), "Ignore"],
  [5, [failJob("NotIn", [75])], failed(main(2)), byExit("main", 2)],
  [6, [failJob("NotIn", [75])], failed(main(75)), "Default"],
  [7, [failJob("NotIn", [75])], failed(main(75), exited("side", 0)), "Default"],
  [8, [failJob("NotIn", [75])], failed(main(75), exited("side", 143)), byExit("side", 143)],
  [9, [failJob("NotIn", [75], "main")], failed(main(75), exited("side", 143)), "Default"],
  [10, [failJob("In", [9], "main")], failed(main(0), exited("side", 9)), "Default"],
  [11, [failJob("In", [9])], withInit(exited("setup", 9), failed(unstarted)), byExit("setup", 9)],
  [12, [failJob("In", [9], "main")], withInit(exited("setup", 9), failed(unstarted)), "Default"],
  [13, [failJob("In", [8, 9])], withInit(exited("setup", 8), failed(main(9))), byExit("main", 9)],
  [14, [failJob("In", [9])], failed(withLastState), "Default"],
  [15, [failJob("NotIn", [1])], refused("OutOfcpu"), "Default"],
  [16, [onExit("Count", "In", [5]), failJob("NotIn", [1])], failed(main(5)), "Count"],
  [17, [onExit("Ignore", "In", [6]), failJob("In", [5])], failed(main(5), exited("side", 6)), "Ignore"],
  [18, [ignoreDisruptions], targeted("True", failed(main(143))), "Ignore"],
  [19, [ignoreDisruptions], targeted("False", failed(main(1))), "Default"],
  [20, [onDisruption("Ignore", "False")], failed(main(1)), "Default"],
  [21, [onDisruption("Ignore", "Unknown")], targeted("Unknown", failed(main(1))), "Ignore"],
  [
    22,
    [{ action: "FailJob", onPodConditions: [{ type: "example.com/Broken" }, { type: "DisruptionTarget" }] }],
    targeted("True", failed(main(143))),
    "Pod ns/POD has condition DisruptionTarget matching FailJob rule at index 0",
  ],
  [23, [ignoreDisruptions, failJob("In", [137])], targeted("True", failed(main(137))), "Ignore"],
  [24, [failJob("In", [137]), ignoreDisruptions], targeted("True", failed(main(137))), byExit("main", 137)],
  [25, [ignoreDisruptions, failJob("In", [137])], failed(main(137, "OOMKilled")), byExit("main", 137, 1)],
  [
    26,
    [ignoreDisruptions],
    { ...failed(main(137)), reason: "Evicted", message: 'Usage of EmptyDir volume "tmp" exceeds the limit "1Mi". ' },
    "Default",
  ],
  [27, [ignoreDisruptions], refused("NodeShutdown"), "Default"],
  [37, [failJob("NotIn", [0])], failed(main(200)), byExit("main", 200)],
  [37, [failJob("In", [-1])], failed(main(-1)), byExit("main", -1)],
  [37, [failJob("In", [300])], failed(main(300)), byExit("main", 300)],
];

describe.each(MATCHING)("case %i", (_, rules, status, result) => {
  const options = firstPod({ story: { 1: { status } } });
  const failsAll = result.includes("FailJob");
  const rule = failsAll ? "FailJob" : result === "Default" ? undefined : result;

  it(`in a Job: ${result}`, () => {
    // With no failure to spare, only an ignored one lets the Job go on.
    const stage = playJob(jobWith(rules, { backoffLimit: 0 }), options);
    expect(verdictOf(stage.node(".pod(0)"))!.rule).toBe(rule);
    expect(stage.starts).toHaveLength(rule === "Ignore" ? 2 : 1);
    if (failsAll) expect(messageOf(stage)).toBe(`PodFailurePolicy: ${result}`);
    else expect(reasonOf(stage)).toBe(rule === "Ignore" ? "CompletionsReached" : "BackoffLimitExceeded");
  });

  it(`in a workflow: ${result}`, () => {
    // An ignored failure must need no retry, and a FailJob rule must not use the one that there is.
    const stage = play(workflowWith(rules, rule === "Ignore" ? { retryStrategy: { limit: 0 } } : {}), options);
    expect(verdictOf(stage.node("(0)"))!.rule).toBe(rule);
    expect([stage.run.status?.phase === "Succeeded", stage.starts.length]).toEqual(failsAll ? [false, 1] : [true, 2]);
    if (failsAll) expect(messageOf(stage)).toContain(result);
  });
});

describe("case 28: a pod that never ran is deleted, and the kubelet makes up an exit code", () => {
  const rules = [failJob("In", [137])];
  const story = { 5: { status: failed(main(137, "ContainerStatusUnknown")), deleted: true } };
  const options = firstPod({ waiting: "ImagePullBackOff", story });

  it("fails a Job", () => {
    expect(messageOf(playJob(jobWith(rules), options))).toBe(`PodFailurePolicy: ${byExit("main", 137)}`);
  });

  it("is a disruption in a workflow", () => {
    const stage = play(workflowWith(rules), options);
    expect(verdictOf(stage.node("(0)"))).toEqual({ fault: "System", reason: "PodDeleted" });
    expect(stage.run.status?.phase).toBe("Succeeded");
  });
});

describe("a pod that is terminating for a minute", () => {
  const terminating = (first: ContainerStatus, last: PodStatus) =>
    firstPod({
      story: {
        1: { status: { phase: "Running", containerStatuses: [first, running("side")] }, deleted: true },
        61: { status: last },
      },
    });

  it("case 29: is judged by a policy only once it has ended", () => {
    const options = terminating(main(42), failed(main(42), exited("side", 143)));
    const rules = [failJob("In", [42])];
    for (const stage of [playJob(jobWith(rules), options), play(workflowWith(rules), options)]) {
      expect(messageOf(stage)).toContain(byExit("main", 42));
      expect([stage.run.status?.finishedAt, stage.starts.length]).toEqual(["2030-01-01T00:01:01.000Z", 1]);
    }
  });

  const exitsCleanly = terminating(running("main"), { phase: "Succeeded", containerStatuses: [main(0)] });
  const isKilled = terminating(running("main"), failed(main(137)));

  it("case 30: is counted and replaced at once in a Job with no policy, whatever it exits with", () => {
    expect(timeline(playJob(jobWith(undefined), exitsCleanly))).toEqual(["pod(0)@0", "pod(1)@11"]);
    expect(reasonOf(playJob(jobWith(undefined, { backoffLimit: 0 }), exitsCleanly))).toBe("BackoffLimitExceeded");
  });

  it("case 30: is waited for under podReplacementPolicy Failed, and in a workflow", () => {
    const patient = jobWith(undefined, { podReplacementPolicy: "Failed" });
    expect(timeline(playJob(patient, isKilled))).toEqual(["pod(0)@0", "pod(1)@71"]);
    expect(play(workflowWith(undefined), isKilled).starts.map(({ second }) => second)).toEqual([0, 61]);
  });
});

describe("case 31: a pod exits 0 when it is evicted", () => {
  const options = firstPod({ evicted: true, exitCode: 0 });

  it("is a success in a Job", () => {
    const stage = playJob(jobWith([ignoreDisruptions]), options);
    expect([reasonOf(stage), ...timeline(stage)]).toEqual(["CompletionsReached", "pod(0)@0"]);
  });

  it("is a disruption in a workflow", () => {
    const stage = play(workflowWith([ignoreDisruptions]), options);
    expect(verdictOf(stage.node("(0)"))).toMatchObject({ fault: "System", rule: "Ignore" });
    expect(stage.steps).toEqual(["(0)", "(1)"]);
  });
});

describe("case 32: an image cannot be pulled for an hour", () => {
  const rules = [failJob("NotIn", [1])];
  const story = { 3600: { status: { phase: "Succeeded", containerStatuses: [main(0)] } as PodStatus } };
  const options = firstPod({ waiting: "ImagePullBackOff", story });

  it("is waited for in a Job", () => {
    const stage = playJob(jobWith(rules), options);
    expect(stage.run.status).toMatchObject({ phase: "Succeeded", finishedAt: "2030-01-01T01:00:00.000Z" });
    expect(stage.starts).toHaveLength(1);
  });

  it("fails a workflow's attempt after the grace period, and no rule applies", () => {
    const stage = play(workflowWith(rules), options);
    expect(verdictOf(stage.node("(0)"))).toEqual({ fault: "User", reason: "ImagePullBackOff", cleanupOnFailure: true });
    expect(stage.starts.map(({ second }) => second)).toEqual([0, 300]);
  });
});

describe("case 33: FailIndex", () => {
  const rules = [onExit("FailIndex", "In", [42])];
  const options = { behave: (step: string) => (/index-2|\(2:/.test(step) ? { exitCode: 42 } : { seconds: 5 }) };

  it("fails one index of a Job, and the others go on", () => {
    const stage = playJob(jobWith(rules, { ...indexed(4), backoffLimitPerIndex: 3 }), options);
    expect(stage.run.status?.message).toBe("FailedIndexes: Job has failed indexes (2)");
    expect([0, 1, 2, 3].map((index) => stage.node(`.index-${index}`)?.phase)).toEqual([
      "Succeeded",
      "Succeeded",
      "Failed",
      "Succeeded",
    ]);
    expect(stage.starts).toHaveLength(4);
  });

  it("fails one item of a workflow's loop, and needs no limit for each index", () => {
    const loop = { name: "loop", steps: [[{ name: "each", template: "work", withSequence: { count: 4 } }]] };
    const stage = play(
      workflow([loop, shell("work", "true", { ...policy(...rules), retryStrategy: { limit: 3 } })]),
      options,
    );
    expect([0, 1, 2, 3].map((item) => stage.node(`[0].each(${item}:${item})`)?.phase)).toEqual([
      "Succeeded",
      "Succeeded",
      "Failed",
      "Succeeded",
    ]);
    expect(evidenceOf(stage.node("[0].each(2:2)(0)")!)).toContain("matching FailIndex rule at index 0");
    expect(stage.starts).toHaveLength(4);
  });
});

describe("case 34: ignored disruptions in a row", () => {
  const evictions = (count: number) => ({
    behave: (step: string) => ({ evicted: Number(/\((\d+)\)$/.exec(step)?.[1]) < count }),
  });
  const waitsOf = ({ starts }: Stage) => starts.slice(1).map(({ second }, index) => second - starts[index]!.second - 1);

  it("have no bound in a Job, and lengthen its back-off up to ten minutes", () => {
    const stage = playJob(jobWith([ignoreDisruptions], { backoffLimit: 0 }), evictions(8));
    expect(reasonOf(stage)).toBe("CompletionsReached");
    expect(waitsOf(stage)).toEqual([10, 20, 40, 80, 160, 320, 600, 600]);
  });

  it("are replaced at once in a workflow, up to disruptionLimit", () => {
    const unretried = workflowWith([ignoreDisruptions], { retryStrategy: { limit: 0 } });
    expect(waitsOf(play(unretried, evictions(3)))).toEqual([0, 0, 0]);
    expect(play(unretried, evictions(8)).run.status?.message).toBe("No more replacements left: disruptionLimit is 5");
  });
});

it("case 35: the third counted failure is one too many for a limit of 2", () => {
  const rules = [onExit("Count", "In", [1])];
  const options = { behave: () => ({ exitCode: 1 }) };
  const stages = [
    playJob(jobWith(rules, { backoffLimit: 2 }), options),
    play(workflowWith(rules, { retryStrategy: { limit: 2 } }), options),
  ];
  expect(stages.map(({ run, starts }) => [run.status?.message, starts.length])).toEqual([
    ["BackoffLimitExceeded: Job has reached the specified backoff limit", 3],
    ["No more retries left", 3],
  ]);
});

describe("case 36: validation", () => {
  const problemsOf = (object: object) => checkDocument(object).map(describeProblem);

  it.each([
    [[failJob("In", [0])], "values[0]: must not be 0 for the In operator"],
    [[failJob("In", [2, 1])], "values: must be ordered"],
    [[failJob("In", [1, 1])], "values[1]: Duplicate value: 1"],
    [[failJob("In", [])], "values: at least one value is required"],
    [[{ ...failJob("In", [1]), ...onDisruption("FailJob") }], "specifying both OnExitCodes and OnPodConditions"],
    [[{ action: "FailJob" }], "specifying one of OnExitCodes and OnPodConditions is required"],
    [[failJob("In", [1], "other")], "must be one of the container or initContainer names"],
    [Array.from({ length: 21 }, () => ignoreDisruptions), "rules: Too many: 21"],
  ])("refuses policy %#", (rules, message) => {
    for (const object of [jobWith(rules), workflowWith(rules)])
      expect(problemsOf(object)).toEqual([expect.stringContaining(message)]);
  });

  it("refuses FailIndex with no limit for each index, but only in a Job", () => {
    const rules = [onExit("FailIndex", "In", [1])];
    expect(problemsOf(jobWith(rules))).toEqual([
      "spec.podFailurePolicy.rules[0].action: requires the backoffLimitPerIndex to be set",
    ]);
    expect(problemsOf(workflowWith(rules))).toEqual([]);
  });
});
