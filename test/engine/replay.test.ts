// What other clients, and the passing of time, can do to a run between one engine and the next.
import { expect, test } from "vitest";
import { Engine } from "../../src/engine/engine.ts";
import { ChildCache } from "../../src/engine/state/child-cache.ts";
import { DEFAULT_SETTINGS } from "../../src/model/run/settings.ts";
import { claim, nodesOf, parameters, shell, workflow } from "../support/workflows.ts";
import { play, Stage } from "./stage.ts";

const work = shell("work", "true");
const step = (name: string, fields = {}) => ({ name, template: "work", ...fields });
const twoSteps = { name: "main", steps: [[step("a")], [step("b")]] };
const setGlobal = shell("set", "true", {
  outputs: { parameters: [{ name: "p", globalName: "shared", valueFrom: { path: "/p" } }] },
});
const slow = () => ({ seconds: 10 });

test("a loop whose list has shrunk still answers for the items that it started", () => {
  const loop = step("each", { withParam: "{{workflow.outputs.parameters.shared}}" });
  const main = {
    name: "main",
    steps: [[step("first", { template: "set" })], [loop, step("second", { template: "set" })]],
  };
  const stage = play(workflow([main, work, setGlobal]), {
    behave: (name) =>
      name.includes("each")
        ? { seconds: 10, exitCode: name.includes("(2:") ? 1 : 0 }
        : { files: { "/p": name.endsWith("first") ? "[1,2,3]" : "[1]" } },
  });
  expect([stage.run.status?.phase, stage.node("[1].each(1:2)")?.phase]).toEqual(["Failed", "Succeeded"]);
});

test("an exit hook that did not fire does not fire later, when its expression has become true", () => {
  const hooks = { exit: { template: "work", expression: "workflow.outputs.parameters.shared == 'b'" } };
  const tasks = [
    step("a", { template: "set", hooks }),
    step("b", { template: "set", depends: "a" }),
    step("c", { depends: "b" }),
  ];
  const stage = play(workflow([{ name: "main", dag: { tasks } }, work, setGlobal]), {
    behave: (name) => ({ files: { "/p": name.slice(1) } }),
  });
  expect(stage.steps).toEqual([".a", ".b", ".c"]);
});

test("a run that is suspended by another client starts no pod until it is resumed", () => {
  const stage = play(workflow([twoSteps, work]), {
    behave: slow,
    edits: {
      5: (run) => (run.spec.suspend = true),
      60: (run) => {
        expect(run.status?.message).toMatch(/^Suspended/);
        delete run.spec.suspend;
      },
    },
  });
  expect([stage.run.status?.phase, stage.starts.map(({ second }) => second)]).toEqual(["Succeeded", [0, 60]]);
});

test("a running step outlives a label that it has read", () => {
  const stage = play(workflow([shell("main", "{{workflow.labels.team}}")], {}, { labels: { team: "a" } }), {
    behave: slow,
    edits: { 5: (run) => delete run.metadata.labels?.team },
  });
  expect(stage.run.status?.phase).toBe("Succeeded");
});

test("a run whose status is wiped ends, and runs no step twice", () => {
  const stage = play(workflow([twoSteps, work]), { behave: slow, edits: { 5: (run) => delete run.status } });
  expect(stage.steps).toEqual(["[0].a"]);
  expect(stage.node("[0].a")?.message).toContain("reason: StatusLost");
  expect([...stage.cache.present()].flatMap(({ metadata }) => metadata.finalizers)).toEqual([]);
});

test("claims are found again when their list is cleared", () => {
  const user = shell("work", "true", { container: { volumeMounts: [{ name: "data", mountPath: "/data" }] } });
  const stage = play(workflow([twoSteps, user], { volumeClaimTemplates: [claim("data")] }), {
    behave: slow,
    edits: { 5: (run) => delete run.status?.persistentVolumeClaims },
  });
  expect(stage.run.status?.phase).toBe("Succeeded");
});

test("the deadline holds for the replacement of a root pod", () => {
  const stage = play(workflow([work], { activeDeadlineSeconds: 60 }), {
    behave: (name) => (name === "" ? { rejected: true } : { waiting: "ContainerCreating" }),
  });
  expect(stage.run.status).toMatchObject({ phase: "Failed", finishedAt: "2030-01-01T00:01:00.000Z" });
});

test("loops that multiply past the limit are refused before they take the memory", () => {
  const inner = { name: "inner", steps: [[step("each", { withSequence: { count: 100_000 } })]] };
  const main = { name: "main", steps: [[step("each", { template: "inner", withItems: [1, 2] })]] };
  const errors = nodesOf(new Stage(workflow([main, inner, work])).finish().run).filter(
    ({ phase }) => phase === "Error",
  );
  expect(errors.map(({ message }) => message)).toEqual(
    Array(2).fill(expect.stringContaining("100000 loop items at a time")),
  );
});

test("a pass that is paused asks for nothing until it is through, and then for the same", () => {
  const loop = step("each", { withSequence: { count: 5 }, when: "{{item}} < 3", arguments: parameters({}) });
  const createsAfter = (shouldPause: () => boolean) => {
    const { run } = new Stage(workflow([{ name: "main", steps: [[loop]] }, work]));
    const engine = new Engine({
      run: { ...run, status: { phase: "Running" } },
      cache: new ChildCache(),
      settings: DEFAULT_SETTINGS,
      now: 0,
      random: Math.random,
    });
    for (let pauses = 0; ; pauses++) {
      const { effects, wakeAt } = engine.advance(0, shouldPause);
      if (wakeAt === undefined) return { pauses, subjects: effects.map(([subject]) => subject) };
      expect(effects).toEqual([]);
    }
  };
  const [paused, straight] = [createsAfter(() => true), createsAfter(() => false)];
  expect(paused.pauses).toBeGreaterThan(5);
  expect(paused.subjects).toEqual(straight.subjects);
  expect(straight.subjects).toHaveLength(3);
});

test("a run that is suspended while it waits for a claim goes on when it is resumed", () => {
  const stage = play(workflow([work], { volumeClaimTemplates: [claim("data")] }), {
    refuse: ({ type }, second) => (type === "create" && second < 10 ? { kind: "quota", message: "full" } : undefined),
    edits: { 5: (run) => (run.spec.suspend = true), 60: (run) => delete run.spec.suspend },
  });
  expect(stage.starts.map(({ second }) => second)).toEqual([60]);
});

test("a suspended run that is stopped runs its exit handler", () => {
  const stage = play(workflow([twoSteps, work], { onExit: "work" }), {
    behave: slow,
    edits: { 5: (run) => (run.spec.suspend = true), 20: (run) => (run.spec.shutdown = "Stop") },
  });
  expect([stage.steps, stage.run.status?.phase]).toEqual([["[0].a", ".onExit"], "Failed"]);
});
