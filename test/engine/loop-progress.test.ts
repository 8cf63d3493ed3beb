import { expect, test } from "vitest";
import { retryRun } from "../../src/engine/edits/retry.ts";
import { stepsOf } from "../../src/views/tree/steps.ts";
import { nodesOf, shell, workflow } from "../support/workflows.ts";
import { play } from "./stage.ts";

const loop = (more = {}) => ({ name: "each", template: "work", withSequence: { count: 6 }, ...more });
const work = shell("work", "true");
const inner = { name: "inner", steps: [[{ name: "work", template: "work" }]] };
const behave = () => ({ seconds: 10 });

test.each([
  ["a steps template's", workflow([{ name: "main", parallelism: 2, steps: [[loop()]] }, work]), 2],
  ["a DAG's", workflow([{ name: "main", parallelism: 2, dag: { tasks: [loop()] } }, work]), 2],
  [
    "the run's, with retries",
    workflow([{ name: "main", steps: [[loop()]] }, work], { parallelism: 2, retryStrategy: { limit: 1 } }),
    0,
  ],
  [
    "the run's, over templates",
    workflow([{ name: "main", steps: [[loop({ template: "inner" })]] }, inner, work], { parallelism: 2 }),
    0,
  ],
])("a loop's progress is out of all its items, under a parallelism that is %s", (_, manifest, unstarted) => {
  const look = (run) => {
    expect(run.status.progress).toBe("2/6");
    expect(stepsOf(run).find(({ kind }) => kind === "loop").unstarted).toBe(unstarted);
  };
  const { run } = play(manifest, { behave, edits: { 15: look } });
  expect(run.status.progress).toBe("6/6");
  expect(nodesOf(run).filter(({ inputs }) => inputs)).toEqual([]);
});

test("an item that is skipped leaves the total", () => {
  const main = { name: "main", parallelism: 2, steps: [[loop({ when: "{{item}} < 4" })]] };
  expect(play(workflow([main, work])).run.status.progress).toBe("4/4");
});

test("a loop that is stopped keeps its total, and a retry does not count its items twice", () => {
  const manifest = workflow([{ name: "main", parallelism: 2, steps: [[loop()]] }, work]);
  const stage = play(manifest, { behave, edits: { 15: (run) => void (run.spec = { ...run.spec, shutdown: "Stop" }) } });
  expect(stage.run.status).toMatchObject({ phase: "Failed", progress: "2/6" });

  const { run } = retryRun(stage.run, { parameters: new Map() }, Date.parse(stage.run.status.finishedAt));
  stage.run = run;
  expect(stage.finish().run.status).toMatchObject({ phase: "Succeeded", progress: "6/6" });
});
