import { describe, expect, test } from "vitest";
import { nodesOf, shell, workflow } from "../support/workflows.ts";
import { type Behaviour, play, scriptOf } from "./stage.ts";

const FAILS = { exitCode: 1 };
const EVICTED = { evicted: true };
const REJECTED = { rejected: true };

/** One step whose attempts behave in turn as listed, and succeed after that. */
function attempts(template: object, behaviours: Behaviour[], script = "true") {
  const behave = (name: string) => behaviours[Number(/\((\d+)\)$/.exec(name)?.[1] ?? 0)];
  const stage = play(workflow([shell("main", script, { ...template })]), { behave });
  const { phase, message } = stage.run.status ?? {};
  return { stage, phase, message, seconds: stage.starts.map(({ second }) => second) };
}

describe("the user's budget", () => {
  test("limit N allows N + 1 attempts, under a Retry node", () => {
    const { stage, message } = attempts({ retryStrategy: { limit: "2" } }, [FAILS, FAILS, FAILS]);
    expect([stage.steps, message]).toEqual([["(0)", "(1)", "(2)"], "No more retries left"]);
    expect(stage.node("")).toMatchObject({ type: "Retry", outputs: { exitCode: "1" } });
    expect(stage.node("(1)")?.nodeFlag).toEqual({ retried: true });
  });

  test("backoff grows by its factor up to its cap", () => {
    const backoff = { duration: "10", factor: 2, cap: "25s" };
    expect(attempts({ retryStrategy: { limit: 9, backoff } }, [FAILS, FAILS, FAILS]).seconds).toEqual([0, 11, 32, 58]);
  });

  test("maxDuration refuses a wait that would outlast it, and cuts a later attempt short", () => {
    const strategy = (duration: string) => ({ retryStrategy: { limit: 9, backoff: { duration, maxDuration: "20s" } } });
    expect(attempts(strategy("1m"), [FAILS]).message).toBe("Backoff would exceed max duration limit");
    expect(attempts(strategy("1s"), [FAILS, { seconds: 500 }])).toMatchObject({
      message: "Max duration limit exceeded",
      seconds: [0, 2],
    });
  });

  test.each([
    ["OnFailure", 2],
    ["Always", 2],
    ["OnError", 1],
    ["OnTransientError", 1],
  ])("%s gives a plain failure %i attempts", (retryPolicy, count) => {
    expect(attempts({ retryStrategy: { retryPolicy } }, [FAILS]).seconds).toHaveLength(count);
  });

  test("the expression sees the last attempt and its verdict", () => {
    const expression =
      "lastRetry.fault == 'User' && lastRetry.reason == 'OOMKilled' && asInt(lastRetry.exitCode) == 137";
    const { seconds, message } = attempts({ retryStrategy: { expression } }, [
      { exitCode: 137, reason: "OOMKilled" },
      FAILS,
    ]);
    expect([seconds.length, message]).toEqual([2, "retryStrategy.expression evaluated to false"]);
  });

  test("nodeAntiAffinity keeps an attempt off the hosts of those before it", () => {
    const { stage } = attempts({ retryStrategy: { affinity: { nodeAntiAffinity: {} } } }, [FAILS, FAILS]);
    const required =
      stage.starts[2]?.manifest.spec.affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution;
    expect(required?.nodeSelectorTerms[0]?.matchExpressions).toEqual([
      { key: "kubernetes.io/hostname", operator: "NotIn", values: ["host-1", "host-2"] },
    ]);
  });

  test("what no attempt can mend is not retried, even without a limit", () => {
    expect(attempts({ retryStrategy: {} }, [{ waiting: "InvalidImageName" }]).seconds).toEqual([0]);
    const mount = { container: { volumeMounts: [{ name: "none", mountPath: "/x" }] } };
    expect(attempts({ ...mount, retryStrategy: { retryPolicy: "Always" } }, []).message).toBe(
      "volume 'none' not found in workflow spec",
    );
  });

  test("retrying a steps template reruns all of it", () => {
    const main = {
      name: "main",
      retryStrategy: { limit: 1 },
      steps: [[{ name: "a", template: "work" }], [{ name: "b", template: "work" }]],
    };
    const stage = play(workflow([main, shell("work", "true")]), {
      behave: (name) => (name === "(0)[1].b" ? FAILS : {}),
    });
    expect([stage.steps, stage.run.status?.phase]).toEqual([
      ["(0)[0].a", "(0)[1].b", "(1)[0].a", "(1)[1].b"],
      "Succeeded",
    ]);
  });
});

describe("the disruption budget", () => {
  test("three preemptions and two failures under limit 1: three replacements, one retry, then failure", () => {
    const retryStrategy = { limit: 1, backoff: { duration: "10s", factor: 2 } };
    const { stage, message, seconds } = attempts(
      { retryStrategy },
      [EVICTED, EVICTED, EVICTED, FAILS, FAILS],
      "{{retries}} {{disruptions}}",
    );
    expect(stage.starts.map(scriptOf)).toEqual(["0 0", "0 1", "0 2", "0 3", "1 3"]);
    expect([seconds, message]).toEqual([[0, 1, 2, 3, 14], "No more retries left"]);
  });

  test.each([
    ["no retryStrategy", {}],
    ["limit 0", { retryStrategy: { limit: 0 } }],
  ])("with %s, work that may have begun is not repeated, and work that never began is", (_, template) => {
    const evicted = attempts(template, [{ ...EVICTED, exitCode: 0 }]);
    expect([evicted.phase, evicted.seconds]).toEqual(["Failed", [0]]);
    expect(evicted.message).toContain("[fault: System, reason: EvictionByEvictionAPI]");
    expect(attempts(template, [REJECTED, REJECTED])).toMatchObject({ phase: "Succeeded", seconds: [0, 0, 0] });
  });

  test("it is bounded", () => {
    const { seconds, message } = attempts({ retryStrategy: {}, disruptionLimit: 1 }, [EVICTED, EVICTED]);
    expect([seconds.length, message]).toEqual([2, "No more replacements left: disruptionLimit is 1"]);
  });

  test("a replaced step's outputs reach its dependants, and every node has a parent", () => {
    const tasks = [
      { name: "a", template: "work" },
      { name: "b", template: "work", depends: "a", when: "{{tasks.a.outputs.result}} == second" },
    ];
    const stage = play(workflow([{ name: "main", dag: { tasks } }, shell("work", "true")]), {
      behave: (name) => (name === ".a" ? REJECTED : { stdout: "second\n" }),
    });
    expect(stage.steps).toEqual([".a", ".a(1)", ".b"]);
    expect(nodesOf(stage.run).flatMap(({ children = [] }) => children)).toHaveLength(3);
  });
});

describe("podFailurePolicy", () => {
  const onExit = (action: string) => ({
    podFailurePolicy: { rules: [{ action, onExitCodes: { operator: "In", values: [1] } }] },
  });

  test("Ignore replaces a step that has no retryStrategy, on the disruption budget", () => {
    expect(attempts({ ...onExit("Ignore"), disruptionLimit: 2 }, [FAILS, FAILS]).phase).toBe("Succeeded");
    expect(attempts({ ...onExit("Ignore"), disruptionLimit: 1 }, [FAILS, FAILS]).phase).toBe("Failed");
  });

  test("Count charges a disruption to the user's limit", () => {
    const podFailurePolicy = { rules: [{ action: "Count", onPodConditions: [{ type: "DisruptionTarget" }] }] };
    expect(attempts({ podFailurePolicy, retryStrategy: { limit: 1 } }, [EVICTED, EVICTED]).message).toBe(
      "No more retries left",
    );
  });

  test.each([
    ["FailIndex", "Succeeded"],
    ["FailJob", "Failed"],
  ])("%s ends the retries, and the step beside it is %s", (action, neighbour) => {
    const main = {
      name: "main",
      steps: [
        [
          { name: "a", template: "work" },
          { name: "b", template: "work" },
        ],
      ],
    };
    const stage = play(
      workflow([main, shell("work", "true", { ...onExit(action), retryStrategy: {} })], { onExit: "work" }),
      {
        behave: (name) => (name.includes(".a") ? FAILS : { seconds: 50 }),
      },
    );
    expect(stage.steps).toEqual(["[0].a(0)", "[0].b(0)", ".onExit(0)"]);
    expect(stage.node("[0].a")?.message).toMatch(
      new RegExp(`^Container main for pod ns/wf-work-\\d+ failed with exit code 1 matching ${action} rule at index 0`),
    );
    expect([stage.node("[0].b")?.phase, stage.run.status?.phase]).toEqual([neighbour, "Failed"]);
  });
});

describe("a pod that does not start", () => {
  test("is written off after the grace period, which a restart does not renew", () => {
    const { stage, seconds } = attempts({ retryStrategy: { limit: 1 } }, [{ waiting: "ErrImagePull" }]);
    expect(seconds).toEqual([0, 300]);
    expect(stage.node("(0)")?.message).toBe("ErrImagePull [fault: User, reason: ImagePullBackOff, written off]");
    expect([...stage.cache.present()]).toHaveLength(1);
  });

  test("waits with startGracePeriod Never, until its pendingTimeout", () => {
    const { stage, message } = attempts({ startGracePeriod: "Never", pendingTimeout: "1h" }, [
      { waiting: "InvalidImageName" },
    ]);
    expect([message, stage.run.status?.finishedAt]).toEqual([
      "timeout [fault: User, reason: PendingTimeout, written off]",
      "2030-01-01T01:00:00.000Z",
    ]);
  });

  test("spends no retry while it cannot be created, and fails at once when it is denied", () => {
    const manifest = workflow([shell("main", "true", { retryStrategy: { retryPolicy: "Always" } })]);
    const refusing = (kind: "quota" | "denied") =>
      play(manifest, {
        refuse: ({ type }, second) => (type === "create" && second < 5 ? { kind, message: "no" } : undefined),
      });
    expect(refusing("quota").starts).toMatchObject([{ step: "(0)", second: 5 }]);
    expect(refusing("denied").run.status?.message).toBe("no [fault: User, reason: Denied, permanent, never began]");
  });
});

test("additions still hold after a client has rewritten the run without them", () => {
  const policy = { rules: [{ action: "Ignore", onExitCodes: { operator: "In", values: [1] } }] };
  const { name: _, ...inline } = shell("work", "true", { podFailurePolicy: policy });
  const manifest = workflow([{ name: "main", steps: [[{ name: "a", inline }]] }], { disruptionLimit: 2 });
  const dropUnknown = (key: string, value: unknown) =>
    key === "podFailurePolicy" || key === "disruptionLimit" ? undefined : value;
  const stage = play(manifest, {
    behave: () => ({ ...FAILS, seconds: 5 }),
    edits: { 1: (run) => (run.spec = JSON.parse(JSON.stringify(run.spec, dropUnknown))) },
  });
  expect(stage.steps).toEqual(["[0].a", "[0].a(1)", "[0].a(2)"]);
  expect(stage.run.status?.conditions?.map(({ type }) => type)).not.toContain("SpecWarning");
});

test("evictions inside a steps template do not use up its limit", () => {
  const main = { name: "main", retryStrategy: { limit: 1 }, steps: [[{ name: "a", template: "work" }]] };
  const behave = (name: string) => [EVICTED, EVICTED, FAILS, FAILS][Number(name[1])];
  const stage = play(workflow([main, shell("work", "true")]), { behave });
  expect([stage.steps.length, stage.run.status?.message]).toEqual([4, "No more retries left"]);
});

test("a mistake in a steps template is the user's, although a pod in it was replaced", () => {
  const outputs = { parameters: [{ name: "p", valueFrom: { expression: "asInt('x')" } }] };
  const main = { name: "main", retryStrategy: { limit: 1 }, outputs, steps: [[{ name: "a", template: "work" }]] };
  const stage = play(workflow([main, shell("work", "true")]), {
    behave: (name) => (name.endsWith(".a") ? REJECTED : {}),
  });
  expect([stage.steps, stage.run.status?.phase]).toEqual([["(0)[0].a", "(0)[0].a(1)"], "Error"]);
});

test("a step that has used up its replacements gets no more from the template around it", () => {
  const main = { name: "main", steps: [[{ name: "a", template: "work" }]] };
  const spec = { retryStrategy: { limit: 0 }, disruptionLimit: 3 };
  expect(play(workflow([main, shell("work", "true")], spec), { behave: () => REJECTED }).steps).toHaveLength(4);
  const retried = workflow([main, shell("work", "true")], { ...spec, retryStrategy: { limit: 1 } });
  expect(play(retried, { behave: () => EVICTED }).steps).toHaveLength(8);
});
