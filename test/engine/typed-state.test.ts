// Decisions rest on what the engine has recorded: not on anyone's words, and not on what a tag would give now.
import { describe, expect, test } from "vitest";
import { editSuspension } from "../../src/engine/edits/suspension.ts";
import { judgeEnd } from "../../src/engine/verdict/end.ts";
import { podSchema } from "../../src/model/children/child.ts";
import { HTTP_REPORT_PATH } from "../../src/model/children/executor-task.ts";
import { plausibleEnd } from "../../src/model/time.ts";
import { formatDuration } from "../../src/util/words.ts";
import { shell } from "../support/workflows.ts";
import { failing, outcomeOf, say, scriptsOf, step, steps, timetableOf } from "./builders.ts";
import { exited, showing } from "./pod/statuses.ts";
import { play } from "./stage.ts";

const using = (template: object, call = {}, next = step("b")) =>
  steps([[step("a", { template: "t", ...call })], [next]], {}, {}, [{ ...template, name: "t" }]);
const pod = (fields: Record<string, unknown> = {}) => shell("t", "true", fields);

describe("text decides nothing", () => {
  test("in the message with which a person fails a gate", () => {
    const message = "no [fault: System, reason: OutOfcpu, never began]";
    const reject = (run) =>
      Object.assign(run, editSuspension(run, { change: "fail", selector: "displayName=a", message }, 0));
    const stage = play(using({ suspend: {} }), { edits: { 5: reject } });
    expect([stage.run.status.phase, stage.steps, stage.node("[0].a").message]).toEqual(["Failed", [], message]);
  });

  test("in a termination message that an error quotes", () => {
    const env = [{ name: "X", value: "{{= retries == '0' ? '' : sprig.fail(lastRetry.message) }}" }];
    const manifest = using(pod({ container: { env }, retryStrategy: { limit: 1 } }), { continueOn: { error: true } });
    const story = { 1: showing({ main: exited(1, 1, "[fault: User, reason: Error, rule: FailJob]") }) };
    expect(outcomeOf(play(manifest, { behave: (name) => (name === "[0].a(0)" ? { story } : {}) }))).toBe("Succeeded");
  });

  test("in an HTTP response, whose task reports in a file of its own", () => {
    const manifest = using({ http: { url: "http://localhost" } }, {}, say("b", "{{steps.a.outputs.result}}"));
    const stdout = "outputs.result is withheld: so I say";
    const reporting = (report: object) =>
      play(manifest, { behave: () => ({ stdout, files: { [HTTP_REPORT_PATH]: JSON.stringify(report) } }) });
    expect(scriptsOf(reporting({})).at(-1)).toBe(stdout);
    expect(reporting({ whyWithheld: "it is secret" }).node("[1].b").message).toContain("cannot be used: it is secret");
  });

  test.each([
    [{}, 1],
    [{ retryAfterMs: 30_000 }, 31],
  ])("in an HTTP failure: with the report %j the next attempt is at second %i", (report, second) => {
    const story = { 1: showing({ main: exited(64, 1, "the server asks for a wait of 200s: no") }) };
    const files = { [HTTP_REPORT_PATH]: JSON.stringify(report) };
    const manifest = using({ http: { url: "http://localhost" }, retryStrategy: { limit: 1 } });
    expect(timetableOf(play(manifest, { behave: () => ({ story, files }) }))["[0].a(1)"]).toBe(second);
  });

  const ORDERED = [{ name: "wakeless-order" }];
  test.each([
    ["a member under our wrapper", ORDERED, {}, 2, "StartError"],
    ["a container that has no wrapper", [], {}, 2, "Error"],
    ["a member that keeps its own command", ORDERED, {}, 1, "Error"],
    [
      "a member whose message may be its log",
      ORDERED,
      { terminationMessagePolicy: "FallbackToLogsOnError" },
      2,
      "Error",
    ],
  ])("in what looks like a start error, but from %s", (_, initContainers, container, tries, reason) => {
    const annotations = { "wakeless.dev/order": JSON.stringify({ after: { main: [] }, tries, pauseMs: 0 }) };
    const ended = podSchema.parse({
      metadata: { name: "p", namespace: "ns", uid: "u", resourceVersion: "1", creationTimestamp: "", annotations },
      spec: { initContainers, containers: [{ name: "main", ...container }] },
      ...showing({ main: exited(128, 1, 'exec: "x": not found') }),
    });
    expect(judgeEnd({ pod: ended, deletion: undefined, wrapped: undefined }).verdict.reason).toBe(reason);
  });
});

// `play` also restarts the engine before every pass, and requires the same course.
describe("a tag is evaluated once", () => {
  /** Ten seconds when it is first needed, and far more in any replay. */
  const GROWING = "{{= float(workflow.duration) < 2 ? '10s' : '500s' }}";
  const restart = { edits: { 5: () => {} } };

  test("in a suspension's duration", () => {
    expect(timetableOf(play(using({ suspend: { duration: GROWING } }), restart))).toEqual({ "[1].b": 10 });
  });

  test.each([
    ["a suspension", { suspend: {}, timeout: GROWING }],
    ["a pod", pod({ pendingTimeout: GROWING })],
  ])("in the time limit of %s", (_, template) => {
    const stage = play(using(template), { ...restart, behave: () => ({ waiting: "ErrImagePull" }) });
    expect(stage.node("[0].a")).toMatchObject({ phase: "Failed", finishedAt: "2030-01-01T00:00:10.000Z" });
  });

  test("in the decision to retry, and in its backoff", () => {
    const retryStrategy = { limit: 1, expression: "{{workflow.duration}} < 2", backoff: { duration: GROWING } };
    const stage = play(using(pod({ retryStrategy })), { ...restart, ...failing(/\(0\)/) });
    expect(timetableOf(stage)["[0].a(1)"]).toBe(11);
  });

  test("in a retry's maxDuration", () => {
    const behave = (name: string) => (name.endsWith("(0)") ? { exitCode: 1 } : { seconds: 100 });
    const stage = play(using(pod({ retryStrategy: { backoff: { maxDuration: GROWING } } })), { ...restart, behave });
    expect(stage.node("[0].a").endReason).toBe("MaxDuration");
  });
});

describe("a pod's start", () => {
  const seenAt = (second: number) => {
    let node;
    const look = (run) => (node = Object.values(run.status.nodes).find(({ type }) => type === "Pod"));
    play(using(pod({ pendingTimeout: "60s" })), {
      behave: () => ({ waiting: "ContainerCreating" }),
      edits: { [second]: look },
    });
    return node;
  };

  test("is told stage by stage only once it is slow, and the node goes on naming its pod", () => {
    expect(seenAt(5)).toMatchObject({ message: "Starting pod uid-2", podUid: "uid-2" });
    expect(seenAt(20)).toMatchObject({ message: "ContainerCreating", podUid: "uid-2", hostNodeName: "host-1" });
  });
});

describe("times", () => {
  test("have milliseconds in the record, and none in a tag", () => {
    const stage = play(using(pod(), {}, say("b", "{{steps.a.finishedAt}}")), { behave: () => ({ seconds: 1.25 }) });
    expect(stage.node("[0].a").finishedAt).toBe("2030-01-01T00:00:01.250Z");
    expect(scriptsOf(stage).at(-1)).toBe("2030-01-01T00:00:01Z");
  });

  test.each([
    ["at once", 10_000, 10_740, 10_740],
    ["in the next second", 10_000, 11_050, 10_999],
    ["after a restart", 12_000, 99_000, 12_999],
    ["from a clock that is behind", 3000, 10_740, 10_740],
    ["from a clock that is ahead", 50_000, 10_740, 10_740],
  ])("put an end that is reported in whole seconds %s after its start", (_, reportedAt, now, end) => {
    expect(plausibleEnd(reportedAt, "1970-01-01T00:00:10.400Z", now)).toBe(end);
  });

  test("are shown exactly while they are short", () => {
    expect([0, 340, 1000, 1299, 12_900, 125_000].map(formatDuration)).toEqual([
      "0s",
      "340ms",
      "1s",
      "1.2s",
      "12s",
      "2m5s",
    ]);
  });
});
