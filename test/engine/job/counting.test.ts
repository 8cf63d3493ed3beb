import { describe, expect, it } from "vitest";
import { container, indexed, job, onExit, policy } from "../../support/jobs.ts";
import { type Behaviour, play } from "../stage.ts";
import { playJob, reasonOf, timeline } from "./play-job.ts";

const FAILS = { exitCode: 1 };
const LONG = { seconds: 1000 };

/** By the attempt's display name. */
function pods(behaviours: Record<string, Behaviour>, others: Behaviour = {}) {
  return { behave: (step: string) => behaviours[step.slice(1)] ?? others };
}

describe("a Job without indexes", () => {
  it("makes seven attempts by default", () => {
    const stage = playJob(job(), pods({}, FAILS));
    expect(stage.starts.map(({ second }) => second)).toEqual([0, 11, 32, 73, 154, 315, 636]);
    expect([stage.run.status?.phase, reasonOf(stage)]).toEqual(["Failed", "BackoffLimitExceeded"]);
  });

  it("runs no more pods than parallelism, or than the completions that remain", () => {
    const stage = playJob(job({ completions: 5, parallelism: 2 }));
    expect(stage.starts.map(({ second }) => second)).toEqual([0, 0, 1, 1, 2]);
    expect(stage.run.status).toMatchObject({ phase: "Succeeded", progress: "5/5" });
  });

  it("is complete at once with no completions", () => {
    const stage = playJob(job({ completions: 0 }));
    expect([reasonOf(stage), stage.starts]).toEqual(["CompletionsReached", []]);
  });

  it("forgets its back-off after a success, but not its failures", () => {
    const stage = playJob(job({ completions: 2, backoffLimit: 3 }), pods({ "pod(2)": {} }, FAILS));
    expect(timeline(stage)).toEqual(["pod(0)@0", "pod(1)@11", "pod(2)@32", "pod(3)@33", "pod(4)@44"]);
    expect(reasonOf(stage)).toBe("BackoffLimitExceeded");
  });

  it("backs off after a failure in the same second as the success before it", () => {
    const stage = playJob(job({ completions: 2 }), pods({ "pod(1)": { ...FAILS, seconds: 0 } }));
    expect(timeline(stage)).toEqual(["pod(0)@0", "pod(1)@1", "pod(2)@11"]);
  });

  it("ends a wait when another pod succeeds", () => {
    const stage = playJob(job({ completions: 2, parallelism: 2 }), pods({ "pod(0)": { seconds: 4 }, "pod(1)": FAILS }));
    expect(timeline(stage)).toEqual(["pod(0)@0", "pod(1)@0", "pod(2)@4"]);
  });

  it("as a work queue, starts no pod after a success and waits for the rest", () => {
    const behaviours = pods({ "pod(1)": { ...FAILS, seconds: 5 }, "pod(2)": { seconds: 50 } });
    const stage = playJob(job({ parallelism: 3 }), behaviours);
    expect(stage.run.status).toMatchObject({ phase: "Succeeded", finishedAt: "2030-01-01T00:00:50.000Z" });
    expect(stage.starts).toHaveLength(3);
    expect(reasonOf(playJob(job({ parallelism: 3, backoffLimit: 0 }), behaviours))).toBe("BackoffLimitExceeded");
  });

  it("waits for every container of a pod, and counts each one's exit", () => {
    const exited = (name: string, exitCode: number) => ({ name, state: { terminated: { exitCode } } });
    const story: Behaviour["story"] = {
      1: {
        status: { phase: "Running", containerStatuses: [exited("main", 0), { name: "other", state: { running: {} } }] },
      },
      9: { status: { phase: "Failed", containerStatuses: [exited("main", 0), exited("other", 143)] } },
    };
    const stage = playJob(
      job({}, { containers: [container("main"), container("other")] }),
      pods({ "pod(0)": { story } }),
    );
    expect(stage.node(".pod(0)")?.message).toContain("other: Error (exit code 143)");
    expect(timeline(stage)).toEqual(["pod(0)@0", "pod(1)@19"]);
  });
});

describe("an Indexed Job", () => {
  it("holds back every index during the back-off", () => {
    const stage = playJob(job(indexed(3, 2)), pods({ "index-0(0)": { ...FAILS, seconds: 2 }, "index-2(0)": LONG }));
    expect(timeline(stage)).toEqual(["index-0(0)@0", "index-1(0)@0", "index-2(0)@1", "index-0(1)@12"]);
  });

  it("with a limit for each index, has only that index wait, in its slot", () => {
    const spec = { ...indexed(4, 2), backoffLimitPerIndex: 2 };
    const stage = playJob(job(spec), { behave: (step) => (step.includes("index-0") ? FAILS : {}) });
    expect(timeline(stage)).toEqual([
      "index-0(0)@0",
      "index-1(0)@0",
      "index-2(0)@1",
      "index-3(0)@2",
      "index-0(1)@11",
      "index-0(2)@32",
    ]);
    expect(stage.run.status?.message).toBe("FailedIndexes: Job has failed indexes (0)");
  });

  it("lets its indexes fail more often than the default backoffLimit, and names them", () => {
    const stage = playJob(
      job({ ...indexed(10), backoffLimitPerIndex: 0 }),
      pods({ "index-1(0)": {}, "index-7(0)": {} }, FAILS),
    );
    expect(stage.run.status?.message).toBe("FailedIndexes: Job has failed indexes (0,2-6,8,9)");
  });

  it("stops the rest once more than maxFailedIndexes have failed", () => {
    const spec = { ...indexed(9, 2), backoffLimitPerIndex: 0, maxFailedIndexes: 1 };
    const stage = playJob(job(spec), pods({ "index-0(0)": LONG }, FAILS));
    expect([reasonOf(stage), stage.starts.length]).toEqual(["MaxFailedIndexesExceeded", 3]);
    expect(stage.node(".index-0(0)")?.message).toContain("the Job failed with MaxFailedIndexesExceeded");
  });

  it("tells each pod its index and its failures, and leaves the rest as it was written", () => {
    const spec = { ...indexed(1), backoffLimitPerIndex: 1, ...policy(onExit("Ignore", "In", [2])) };
    const pod = {
      containers: [container("worker", "echo {{workflow.nothing}} {{=1+}}")],
      initContainers: [container("setup")],
    };
    const stage = playJob(job(spec, pod), pods({ "index-0(0)": FAILS, "index-0(1)": { exitCode: 2 } }));
    const env = [{ name: "JOB_COMPLETION_INDEX", value: "0" }];
    expect(stage.starts[2]?.manifest).toMatchObject({
      metadata: {
        labels: { "batch.kubernetes.io/job-name": "wf", "batch.kubernetes.io/job-completion-index": "0" },
        annotations: {
          "batch.kubernetes.io/job-index-failure-count": "1",
          "batch.kubernetes.io/job-index-ignored-failure-count": "1",
        },
      },
      spec: { hostname: "wf-0", containers: [{ ...pod.containers[0], env }], initContainers: [{ name: "setup", env }] },
    });
  });
});

describe("the reason", () => {
  const everyLimit = {
    ...indexed(1),
    backoffLimitPerIndex: 0,
    maxFailedIndexes: 0,
    activeDeadlineSeconds: 1,
    backoffLimit: 0,
    ...policy(onExit("FailJob", "In", [1])),
  };
  const precedence = [
    ["PodFailurePolicy", "podFailurePolicy"],
    ["BackoffLimitExceeded", "backoffLimit"],
    ["DeadlineExceeded", "activeDeadlineSeconds"],
    ["MaxFailedIndexesExceeded", "maxFailedIndexes"],
    ["FailedIndexes", "backoffLimitPerIndex"],
  ];

  it.each(precedence.map(([reason], rank) => [reason, rank] as const))("%s outranks those after it", (reason, rank) => {
    const lifted = Object.fromEntries(precedence.slice(0, rank).map(([, field]) => [field, undefined]));
    expect(reasonOf(playJob(job({ ...everyLimit, ...lifted }), pods({}, FAILS)))).toBe(reason);
  });

  it("stays what it was while the other pods stop", () => {
    const spec = { completions: 2, parallelism: 2, activeDeadlineSeconds: 5, ...policy(onExit("FailJob", "In", [42])) };
    const ownEnd = {
      phase: "Failed",
      containerStatuses: [{ name: "worker", state: { terminated: { exitCode: 42 } } }],
    };
    const stage = playJob(job(spec), {
      ...pods({ "pod(0)": { story: { 6: { status: ownEnd as never } } } }, LONG),
      // The first pod ends by itself before it can be stopped.
      refuse: (action, second) =>
        action.type === "stop" && second < 7 ? { kind: "transient", message: "later" } : undefined,
    });
    expect(stage.node(".pod(0)")?.message).toContain("rule: FailJob");
    expect(reasonOf(stage)).toBe("DeadlineExceeded");
  });

  it.each([[{}], [{ ...indexed(1), backoffLimitPerIndex: 5 }]])(
    "is DeadlineExceeded also during a wait (%j)",
    (spec) => {
      const stage = playJob(job({ ...spec, activeDeadlineSeconds: 20 }), pods({}, FAILS));
      expect([reasonOf(stage), stage.run.status?.finishedAt]).toEqual(["DeadlineExceeded", "2030-01-01T00:00:20.000Z"]);
    },
  );

  it("is the user's stop, even in a work queue that has had its success", () => {
    const stage = playJob(job({ parallelism: 2, backoffLimit: 0 }), {
      ...pods({ "pod(1)": LONG }),
      edits: { 5: (run) => (run.spec.shutdown = "Stop") },
    });
    expect(stage.run.status).toMatchObject({ phase: "Failed", message: "Stopped with strategy 'Stop'" });
  });

  it("is the obstacle, at once, where no pod could ever start", () => {
    const denied = playJob(job(), {
      refuse: ({ type }) => (type === "create" ? { kind: "denied", message: "no" } : undefined),
    });
    expect(denied.run.status?.message).toBe("FailedCreate: no");
    const settings = { lastingStartProblems: ["CreateContainerConfigError"] };
    const stuck = playJob(job(), { ...pods({}, { waiting: "CreateContainerConfigError" }), settings });
    expect([reasonOf(stuck), stuck.starts.length]).toEqual(["CreateContainerConfigError", 1]);
  });
});

it.each([
  ["{", {}, "must be a Job's spec as JSON"],
  [JSON.stringify(job({ parallelism: 0 }).spec), {}, "parallelism 0"],
  [JSON.stringify(job().spec), { entrypoint: "main" }, "spec.entrypoint: cannot be used together"],
])("a stored Job that was tampered with ends, and starts nothing (%#)", (annotation, spec, message) => {
  const stage = play({ metadata: { annotations: { "wakeless.dev/job": annotation } }, spec });
  expect(stage.run.status).toMatchObject({ phase: "Failed", message: expect.stringContaining(message) });
  expect(stage.starts).toEqual([]);
});
