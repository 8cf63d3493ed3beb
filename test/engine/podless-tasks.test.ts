import { describe, expect, test } from "vitest";
import type { PluginAnswer, PluginCall } from "../../src/model/plugin-calls.ts";
import { endedByHand } from "../../src/model/run/suspension.ts";
import { conditionOf, nodesOf, parameters, shell } from "../support/workflows.ts";
import { failing, outcomeOf, say, scriptsOf, step, steps, timetableOf } from "./builders.ts";
import { type Options, play, Stage } from "./stage.ts";

describe("suspend", () => {
  const outputs = { parameters: [{ name: "answer", globalName: "answer", valueFrom: { supplied: {} } }] };
  const asking = (fields: object) =>
    steps([[step("ask", { template: "ask" })], [say("b", "{{steps.ask.outputs.parameters.answer}}")]], {}, {}, [
      { name: "ask", suspend: {}, outputs, ...fields },
    ]);

  test("ends after its duration, with the default of the input of the same name", () => {
    const stage = play(
      asking({ suspend: { duration: "20" }, inputs: { parameters: [{ name: "answer", default: "no" }] } }),
    );
    expect([timetableOf(stage), scriptsOf(stage)]).toEqual([{ "[1].b": 20 }, ["no"]]);
    expect(play(asking({ suspend: { duration: "1m" } })).node("[0].ask")?.message).toBe(
      "raw output parameter 'answer' has not been set and does not have a default value",
    );
  });

  test("that another client ends counts towards progress, and exports its outputs", () => {
    const resume = (run) => {
      const node = nodesOf(run).find(({ type }) => type === "Suspend")!;
      Object.assign(node, {
        ...endedByHand("Succeeded", undefined, 0),
        outputs: { parameters: [{ name: "answer", globalName: "answer", value: "yes" }] },
      });
    };
    const stage = play(asking({}), { edits: { 500: resume } });
    expect([timetableOf(stage), scriptsOf(stage)]).toEqual([{ "[1].b": 500 }, ["yes"]]);
    expect(stage.run.status).toMatchObject({ progress: "2/2", outputs: parameters({ answer: "yes" }) });
  });

  test("does not inherit the time limits that templateDefaults has for work", () => {
    const templateDefaults = { timeout: "9s", activeDeadlineSeconds: 9 };
    const pause = { name: "pause", suspend: { duration: "60" } };
    const spec = steps([[step("a", { template: "pause" })]], {}, { templateDefaults }, [pause]);
    expect(outcomeOf(play(spec))).toBe("Succeeded");
  });

  test("fails at its timeout, and when the run is stopped", () => {
    expect(play(asking({ timeout: "9s" })).node("[0].ask")?.message).toContain("reason: DeadlineExceeded");
    const stopped = play(asking({}), { edits: { 5: (run) => (run.spec.shutdown = "Stop") } });
    expect(stopped.node("[0].ask")?.message).toMatch(/^Stopped with strategy 'Stop'/);
  });
});

describe("a plugin", () => {
  const using = (fields = {}) =>
    steps([[step("a", { template: "job" })], [say("b", "{{steps.a.outputs.result}}")]], {}, {}, [
      { name: "job", plugin: { queue: { of: "{{workflow.name}}" } }, ...fields },
    ]);
  const handling = (handle: (second: number) => PluginAnswer) => (call: PluginCall, second: number) =>
    call.operation === "handle" ? handle(second) : undefined;
  const endless = handling(() => ({ phase: "Running", recheckAfterMs: 60_000 }));
  const callsOf = ({ pluginCalls }: Stage) => pluginCalls.map(({ operation, second }) => `${operation}@${second}`);

  test("is asked until it is done, and is finalized before the next step", () => {
    const plugin = handling((second) =>
      second < 6 ? { phase: "Running", recheckAfterMs: 3000 } : { phase: "Succeeded", result: "42" },
    );
    const stage = new Stage(using(), { plugin }).finish();
    expect([callsOf(stage), scriptsOf(stage)]).toEqual([["handle@0", "handle@3", "handle@6", "finalize@6"], ["42"]]);
    expect(stage.pluginCalls[0]).toMatchObject({
      plugin: "queue",
      task: { config: { of: "wf" }, nodeName: "wf[0].a" },
    });
  });

  test.for<[string, Options["edits"], object]>([
    ["a stop", { 5: (run) => (run.spec.shutdown = "Terminate") }, {}],
    ["a spec that breaks", { 5: (run) => (run.status.resolvedSpec.templates = "nonsense") }, {}],
    ["deletion", { 5: (run) => (run.metadata.deletionTimestamp = "2030-01-01T00:00:05Z") }, {}],
    ["its timeout", {}, { timeout: "5s" }],
  ])("is aborted and finalized after %s, with the same task", ([, edits, fields]) => {
    const stage = new Stage(using(fields), { plugin: endless, edits }).finish();
    expect(callsOf(stage)).toEqual(["handle@0", "abort@5", "finalize@5"]);
    expect(new Set(stage.pluginCalls.map(({ task }) => JSON.stringify(task))).size).toBe(1);
  });

  test.for<[string, Options["edits"]]>([
    ["", {}],
    [", also after a restart", { 8: () => {} }],
  ])("whose step the frozen spec lacks makes the run an Error%s", ([, restart]) => {
    const edits: Options["edits"] = {
      5: (run) => (run.status.resolvedSpec = steps([[step("other")]]).spec),
      ...restart,
    };
    const refuse: Options["refuse"] = (action, second) =>
      action.type === "plugin" && action.call.operation === "finalize" && second < 9
        ? { kind: "transient", message: "down" }
        : undefined;
    const stage = new Stage(using(), { plugin: endless, edits, refuse }).finish();
    expect([outcomeOf(stage), stage.node("[0].a")?.message, callsOf(stage)]).toEqual([
      "Error: wf[0].a is no longer part of the run",
      "the run ended first: wf[0].a is no longer part of the run [fault: User, reason: Stopped]",
      ["handle@0", "abort@6", "finalize@9"],
    ]);
  });

  test("that cannot finalize holds the run, says why, and is asked again after a restart", () => {
    let during;
    const stage = new Stage(using(), {
      plugin: handling(() => ({ phase: "Succeeded", result: "" })),
      refuse: (action, second) =>
        action.type === "plugin" && action.call.operation === "finalize" && second < 9
          ? { kind: "transient", message: "down" }
          : undefined,
      edits: { 4: (run) => (during = run.status?.message) },
    }).finish();
    expect([during, outcomeOf(stage)]).toEqual(["Waiting for the plugin to finalize wf[0].a: down", "Succeeded"]);
    expect([callsOf(stage), timetableOf(stage)]).toEqual([["handle@0", "finalize@9"], { "[1].b": 9 }]);
  });

  test("has its System faults charged to the disruption budget, and each attempt has its own id", () => {
    const faults = ["System", "User", "User"] as const;
    let attempt = 0;
    const plugin = handling(() => ({ phase: "Failed", fault: faults[attempt++] }));
    const stage = new Stage(using({ retryStrategy: { limit: 1 } }), { plugin }).finish();
    expect(stage.node("[0].a")?.message).toBe("No more retries left");
    expect(new Set(stage.pluginCalls.map(({ task }) => task.id)).size).toBe(3);
  });

  test("that does not exist, or talks nonsense, is an Error", () => {
    const refuse: Options["refuse"] = ({ type }) =>
      type === "plugin" ? { kind: "denied", message: "no such plugin" } : undefined;
    expect(new Stage(using(), { refuse }).finish().node("[0].a")).toMatchObject({
      phase: "Error",
      message: expect.stringMatching(/^no such plugin/),
    });
    const confused = new Stage(using(), { plugin: () => undefined }).finish();
    expect([confused.node("[0].a")?.phase, callsOf(confused)]).toEqual([
      "Error",
      ["handle@0", "abort@0", "finalize@0"],
    ]);
  });
});

describe("metrics", () => {
  const metric = (name: string, fields: object) => ({ name, help: "help", ...fields });
  const labels = [{ key: "status", value: "{{status}}" }];

  test("are read once for each attempt and for the run, however often it is replayed", () => {
    const prometheus = [
      metric("failures", { when: "{{status}} == Failed", counter: { value: "1" } }),
      metric("seconds", { labels, histogram: { value: "{{duration}}", buckets: [1, 5] } }),
    ];
    const flaky = shell("flaky", "", { retryStrategy: { limit: 1 }, metrics: { prometheus } });
    const metrics = { prometheus: [metric("total", { labels, gauge: { value: "{{workflow.duration}}" } })] };
    const { measurements } = new Stage(
      steps([[step("a", { template: "flaky" })]], {}, { metrics }, [flaky]),
      failing(/\(0\)/),
    ).finish(true);
    expect(measurements.map(({ name, labels: { status }, reading }) => [name, status, reading])).toEqual([
      ["failures", undefined, { type: "counter", value: 1 }],
      ["seconds", "Failed", { type: "histogram", buckets: [1, 5], value: 1 }],
      ["seconds", "Succeeded", { type: "histogram", buckets: [1, 5], value: 1 }],
      ["total", "Succeeded", { type: "gauge", operation: "Set", value: 2 }],
    ]);
  });

  test("in real time start with their owner and stop with it, and a bad value fails nothing", () => {
    const prometheus = [
      metric("age", { gauge: { value: "{{duration}}", realtime: true } }),
      metric("bad", { counter: { value: "{{status}}" } }),
    ];
    const stage = new Stage(steps([[step("a")]], { metrics: { prometheus } })).finish();
    expect(stage.measurements.map(({ reading }) => reading)).toEqual([
      { type: "realtime", since: Date.UTC(2030, 0, 1) },
      { type: "gauge", operation: "Set", value: 1 },
    ]);
    expect([outcomeOf(stage), conditionOf(stage.run, "MetricsError")?.message]).toEqual([
      "Succeeded",
      "metric 'bad': 'Succeeded' is not a number",
    ]);
  });
});
