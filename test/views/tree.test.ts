import { PassThrough } from "node:stream";
import { expect, test } from "vitest";
import { Terminal } from "../../src/cli/terminal/terminal.ts";
import { drawTree } from "../../src/cli/tree/draw.ts";
import { Outline } from "../../src/views/steps/outline.ts";
import { dag, failing, step, steps, work } from "../engine/builders.ts";
import { at, during, ended } from "./runs.ts";

const terminal = (fields = {}) => new Terminal(Object.assign(new PassThrough(), fields) as never);
const draw = (run, options = {}) =>
  drawTree(terminal(), run, at(90), options).map((line) => line.replaceAll(/ +\d+(m\d+)?s\b/g, ""));
const wide = (count: number) => step("shard", { withSequence: { count: String(count) } });

test("orders a DAG by its dependencies, whatever the order of the stored nodes, and shows retries and what is to come", () => {
  const again = { ...work, name: "again", retryStrategy: { limit: 3 } };
  const tasks = [step("z"), step("y", { depends: "z", template: "again" }), step("x", { depends: "y" })];
  const behave = (name: string) =>
    name.endsWith("(0)") ? { exitCode: 1 } : name.endsWith("(1)") ? { seconds: 600 } : {};
  const run = during(90, dag(tasks, {}, {}, [again]), { behave });
  run.status.nodes = Object.fromEntries(Object.entries(run.status.nodes).reverse());

  expect(draw(run).slice(1)).toEqual([
    "├─ ✓ z",
    "├─ ● y  2 attempts",
    "│  └─ ✗ y(0)  main: Error (exit code 1)",
    "└─ ○ x",
  ]);
});

test.each([dag([wide(40)]), steps([[wide(40)]])])("counts a wide loop and shows its failures", (manifest) => {
  const run = ended(manifest, failing(/\((7|31):/));

  expect(draw(run).slice(1)).toEqual([
    "└─ ✗ shard ×40  38 succeeded, 2 failed",
    "   ├─ ✗ shard(7:7)  main: Error (exit code 1)",
    "   └─ ✗ shard(31:31)  main: Error (exit code 1)",
  ]);
  expect(draw(run, { showsAll: true })).toHaveLength(42);
});

test("gives up what has succeeded, and never a failure, to fit a screen", () => {
  const run = ended(dag(Array.from({ length: 50 }, (_, index) => step(`t${index}`))), failing(/t44$/));

  expect(draw(run, { maxLines: 10 }).slice(1)).toEqual(["├─ … 49 succeeded", "└─ ✗ t44  main: Error (exit code 1)"]);
});

test("keeps a name or a message to one line of the screen, with nothing that a terminal would obey", () => {
  const run = ended(dag([step("a", { withItems: ["\u001b]0;title\u0007"] })]), failing(/a/));
  for (const node of Object.values(run.status.nodes)) node.message = `one\ntwo\u001b[2J\u009b${"x".repeat(200)}`;

  const lines = drawTree(terminal({ isTTY: true, columns: 70 }), run, at(90)).map((line) =>
    line.replaceAll(/\p{Cc}\[\d+m/gu, ""),
  );

  expect(lines.join("")).toContain("one two\\x9bxxx");
  expect(lines.join("")).not.toMatch(/\p{Cc}/u);
});

test("a stored node with an empty name is nobody's parent, least of all its own", () => {
  const run = ended(dag([step("a")]));
  run.status.nodes.odd = { id: "odd", name: "", type: "Pod", phase: "Failed" };
  const { tree } = new Outline(run);

  expect(tree.membersOf(run.status.nodes.odd)).toEqual([]);
  expect(draw(run).slice(1)).toEqual(["└─ ✓ a"]);
});
