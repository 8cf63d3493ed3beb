import { expect, test } from "vitest";
import { cell, clip, paintLine, printTable } from "../../src/cli/terminal/cells.ts";
import type { Terminal } from "../../src/cli/terminal/terminal.ts";

function screen(columns: number) {
  const lines: string[] = [];
  const terminal = { columns, paint: (text: string) => text, write: (text: string) => lines.push(text.trimEnd()) };
  return { terminal: terminal as unknown as Terminal, lines };
}

test("a table's columns line up after wide and combining characters", () => {
  const { terminal, lines } = screen(Infinity);
  const rows = ["日本語", "🚀", "e\u0301"].map((name) => [cell(name), cell("x")]);
  printTable(terminal, ["NAME", "AGE"], rows);
  expect(lines).toEqual(["NAME    AGE", "日本語  x", "🚀      x", "e\u0301       x"]);
});

test.each([
  ["abcdef", 6, "abcdef"],
  ["abcdef", 5, "abcd…"],
  ["abcdef", 1, "…"],
  ["日本語", 6, "日本語"],
  ["日本語", 5, "日本…"],
  ["日本語", 4, "日…"],
  ["a🚀🚀", 4, "a🚀…"],
  ["\0\0\0", 2, "\0…"],
])("%j in %d columns is %j", (text, columns, clipped) => {
  expect(clip(text, columns)).toBe(clipped);
});

test("a line of wide characters ends at the edge of the screen", () => {
  expect(paintLine(screen(9).terminal, [cell("日本語"), cell("abcdef")])).toBe("日本語ab…");
});
