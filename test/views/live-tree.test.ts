import { Writable } from "node:stream";
import { expect, onTestFinished, test, vi } from "vitest";
import { Terminal } from "../../src/cli/terminal/terminal.ts";
import { LiveTree } from "../../src/cli/tree/live-tree.ts";
import { dag, step } from "../engine/builders.ts";
import { at, during, ended } from "./runs.ts";

/** Obeys only what the tree needs: line feeds, moving up, and erasing from there down. */
function rowsAfter(output: string) {
  const rows = [""];
  for (const [text, up] of output.matchAll(/\r\p{Cc}\[(\d+)A\p{Cc}\[J|\p{Cc}\[[?\d]+[hlm]|[^]/gu)) {
    if (up) rows.splice(-Number(up) - 1, Infinity, "");
    else if (text === "\n") rows.push("");
    else if (!/\p{Cc}\[/u.test(text)) rows[rows.length - 1] += text;
  }
  return rows.map((row) => row.replace(/^(\S) \S+  (\w+).*/, "$1 $2").replace(/ +\d+(m\d+)?s$/, ""));
}

test("the live tree is redrawn in place, beneath what else is printed, and leaves its last state", () => {
  const manifest = dag([step("a"), step("b", { depends: "a" })]);
  const [going, over] = [during(90, manifest, { behave: () => ({ seconds: 600 }) }), ended(manifest)];
  vi.useFakeTimers({ now: at(90) });
  onTestFinished(() => void vi.useRealTimers());
  let output = "";
  const stream = Object.assign(new Writable(), { isTTY: true, write: (text) => (output += text) });
  const terminal = new Terminal(stream as never);
  const tree = new LiveTree(terminal);
  const running = ["", "● Running", "├─ ● a", "└─ ○ b", ""];

  terminal.line("before");
  tree.show(going);
  vi.advanceTimersByTime(5000);
  expect(rowsAfter(output)).toEqual(["before", ...running]);

  terminal.line("one");
  terminal.line("two");
  vi.advanceTimersByTime(1);
  expect(rowsAfter(output)).toEqual(["before", "one", "two", ...running]);

  terminal.line("three");
  tree.end(over);
  terminal.line("after");
  const last = ["", "✓ Succeeded", "├─ ✓ a", "└─ ✓ b"];
  expect(rowsAfter(output)).toEqual(["before", "one", "two", "three", ...last, "after", ""]);
  expect(vi.getTimerCount()).toBe(0);
});
