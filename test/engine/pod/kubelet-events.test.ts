// Steps that exit 0, where only the kubelet's Events tell whether they were stopped.
import { expect, test } from "vitest";
import { formatTime } from "../../../src/expression/time.ts";
import { nodesOf, shell, workflow } from "../../support/workflows.ts";
import { type Behaviour, type Options, play } from "../stage.ts";

const FULL = 'Usage of EmptyDir volume "scratch" exceeds the limit "1Mi".';
const EVICTED = ["Failed", `${FULL} [fault: User, reason: Evicted]`];
const SUCCEEDED = ["Succeeded", undefined];
const limits = { resources: { limits: { "ephemeral-storage": "1Mi" } } };
const LIMITED = { container: limits };
const at = (second: number) => formatTime(Date.UTC(2030, 0, 1, 0, 0, second));

function endOf(template: object, behaviour: Behaviour, options: Options = {}) {
  const { run } = play(workflow([shell("main", "work", template)]), { behave: () => behaviour, ...options });
  const { phase, message } = nodesOf(run)[0];
  return [phase, message];
}

/** The step ends in second 1, and the Event arrives after the news of that. */
const evictedAt = (second: number, arrival = 2): Behaviour => ({
  events: (reason, now) =>
    reason === "Evicted" && now >= arrival
      ? [{ reason, message: FULL, involvedObject: {}, firstTimestamp: at(second) }]
      : [],
});

const refusing = (kind: "denied" | "transient", until = Infinity): Options => ({
  refuse: ({ type }, second) => (type === "events" && second < until ? { kind, message: "no" } : undefined),
});

test.for([
  LIMITED,
  {
    volumes: [{ name: "scratch", emptyDir: { sizeLimit: "1Mi" } }],
    container: { volumeMounts: [{ name: "scratch", mountPath: "/s" }] },
  },
  { initContainers: [{ name: "first", image: "busybox", command: ["true"], ...limits }] },
])("an eviction for the storage limit in %j is no success", (template) => {
  expect(endOf(template, evictedAt(1))).toEqual(EVICTED);
  expect(endOf(template, {})).toEqual(SUCCEEDED);
});

test("one that came after the work had ended takes nothing from it", () => {
  expect(endOf(LIMITED, evictedAt(2))).toEqual(SUCCEEDED);
});

test.for([
  ["main", 1, ["Failed", expect.stringContaining("failed liveness probe [fault: User, reason: Unhealthy]")]],
  ["main", 2, SUCCEEDED],
  ["sidecar", 1, SUCCEEDED],
])("a step ends in second 1, and a probe has %s stopped in second %i", ([name, second, ending]) => {
  const involvedObject = { fieldPath: `spec.containers{${String(name)}}` };
  const event = { involvedObject, message: "failed liveness probe", firstTimestamp: at(second) };
  const template = { container: { livenessProbe: { exec: { command: ["check"] } } } };
  expect(endOf(template, { events: (reason) => [{ reason, ...event }] })).toEqual(ending);
});

test("a step with no storage limit is not asked about", () => {
  expect(endOf({}, { events: () => expect.unreachable() })).toEqual(SUCCEEDED);
});

test("Events that cannot be read are waited for, unless that is forbidden or the run is terminated", () => {
  expect(endOf(LIMITED, evictedAt(1), refusing("transient", 20))).toEqual(EVICTED);
  expect(endOf(LIMITED, {}, refusing("denied"))).toEqual(["Succeeded", expect.stringContaining("could not be read")]);
  const edits: Options["edits"] = { 20: (run) => void (run.spec.shutdown = "Terminate") };
  expect(endOf(LIMITED, {}, { ...refusing("transient"), edits })[1]).toContain("reason: Stopped");
});

test("a wrapper's word that the step got SIGTERM is enough", () => {
  const template = { ...LIMITED, outputs: { parameters: [{ name: "out", valueFrom: { path: "out" } }] } };
  const capture = (terminated: boolean) => () => ({ outputs: { files: [{ content: "x" }] }, wrapped: { terminated } });
  expect(endOf(template, { ...evictedAt(1, 1), capture: capture(true) })).toEqual(EVICTED);
  expect(endOf(template, { capture: capture(true) })[1]).toContain("[fault: Unknown, reason: Terminated]");
  expect(endOf(template, { capture: capture(false), events: () => expect.unreachable() })).toEqual(SUCCEEDED);
});

test.for([
  ["main", "Error"],
  ["sidecar", "Succeeded"],
])("a step seems to have ended before its deletion, and the kubelet says that it stopped %s", ([name, phase]) => {
  const containerStatuses = [{ name: "main", state: { terminated: { exitCode: 0, finishedAt: at(10) } } }];
  const behaviour: Behaviour = {
    story: { 30: { status: { phase: "Succeeded", containerStatuses }, deleted: true } },
    events: (reason) => [{ reason, involvedObject: { fieldPath: `spec.containers{${name}}` } }],
  };
  expect(endOf({}, behaviour)[0]).toBe(phase);
});
