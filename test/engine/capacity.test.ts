import { expect, test, vi } from "vitest";
import { nodesOf } from "../support/workflows.ts";
import { dag, outcomeOf, step, steps } from "./builders.ts";
import { play } from "./stage.ts";

vi.mock(import("../../src/model/limits.ts"), async (original) => ({ ...(await original()), MAX_NODES: 100 }));

const loop = (name, count) => step(name, { withSequence: { count } });
const many = (count) => Array.from({ length: count }, (_, index) => step(`s${index}`));

test.each([
  ["a loop that runs few at a time", steps([[loop("each", 120)]], { parallelism: 2 }), "these 120 items", 0],
  ["a loop with retries", steps([[loop("each", 60)]], {}, { retryStrategy: { limit: 1 } }), "these 60 items", 0],
  ["the second of two loops side by side", steps([[loop("a", 60), loop("b", 70)]]), "these 70 items", 60],
  ["the second of two loops in turn", steps([[loop("a", 60)], [loop("b", 70)]]), "these 70 items", 60],
  ["a DAG", dag(many(120)), "these 120 tasks", 0],
  ["a chain, with its groups", steps(many(60).map((one) => [one])), "these 60 steps", 0],
])("%s that would not fit is refused before any of it starts", (_, manifest, what, started) => {
  const stage = play(manifest);
  expect(nodesOf(stage.run).map(({ message }) => message)).toContain(
    `with ${what} the run would pass its limit of 100 nodes`,
  );
  expect([stage.starts.length, stage.run.status.phase]).toEqual([started, expect.stringMatching(/Failed|Error/)]);
});

test("a template that fits is not refused in a replay, when its nodes are there already", () => {
  expect(outcomeOf(play(dag(many(90))))).toBe("Succeeded");
});

test("items that may be skipped are not counted for the attempts that they may never have", () => {
  const sparse = { ...loop("each", 60), when: "{{item}} < 3" };
  const stage = play(steps([[sparse]], {}, { retryStrategy: { limit: 1 } }));
  expect([outcomeOf(stage), stage.starts.length]).toEqual(["Succeeded", 3]);
});
