// Lines that are laid out in columns, and cut at the edge of the screen.
import measure from "fast-string-truncated-width";
import { printable } from "../../views/printable.ts";
import type { Style, Terminal } from "./terminal.ts";

export interface Cell {
  /** Printable, and on one line. */
  readonly text: string;
  readonly style: Style | undefined;
}

export function cell(text: string, style?: Style): Cell {
  return { text: printable(text.replaceAll(/[\t\r\n]+/g, " ")), style };
}

/** In columns, of which a wide character takes two. */
function widthOf(text: string): number {
  return measure(text).width;
}

export function lengthOf(cells: readonly Cell[]): number {
  return cells.reduce((length, { text }) => length + widthOf(text), 0);
}

export function clip(text: string, columns: number): string {
  const { index, truncated } = measure(text, { limit: columns, ellipsis: "…" }, { controlWidth: 1, tabWidth: 1 });
  // The index can fall between the halves of a character.
  return truncated ? `${text.slice(0, index).replace(/[\ud800-\udbff]$/, "")}…` : text;
}

export function paintLine(terminal: Terminal, cells: readonly Cell[]): string {
  let room = terminal.columns;
  let line = "";
  for (const { text, style } of cells) {
    if (text !== "" && room > 0) line += terminal.paint(clip(text, room), style);
    room -= widthOf(text);
  }
  return line.trimEnd();
}

export function printTable(terminal: Terminal, headings: readonly string[], rows: readonly (readonly Cell[])[]): void {
  const all = [headings.map((heading) => cell(heading, "bold")), ...rows];
  const widths = headings.map((_, column) =>
    all.reduce((most, row) => Math.max(most, widthOf(row[column]?.text ?? "")), 0),
  );
  for (const row of all) {
    const padded = row.flatMap((each, column) => [
      each,
      cell(column < row.length - 1 ? " ".repeat((widths[column] ?? 0) + 2 - widthOf(each.text)) : ""),
    ]);
    terminal.write(`${paintLine(terminal, padded)}\n`);
  }
}

const HEADING_WIDTH = 10;

export function printSection(out: Terminal, heading: string, lines: readonly string[], style?: Style): void {
  lines.forEach((line, index) => out.line(`  ${(index === 0 ? heading : "").padEnd(HEADING_WIDTH)}${line}`, style));
}
