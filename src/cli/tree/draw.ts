// From a run to the lines of its tree, painted and fitted to a terminal.
import { isFinal, type StoredRun } from "../../model/run/stored-run.ts";
import { summarize } from "../../model/run/summary.ts";
import { withTries } from "../../model/run/teardown-nodes.ts";
import { spanOf } from "../../util/words.ts";
import { Outline } from "../../views/steps/outline.ts";
import { type Branch, Branches, type Detail, type State } from "../../views/tree/branches.ts";
import { cell, type Cell, clip, lengthOf, paintLine } from "../terminal/cells.ts";
import type { Style, Terminal } from "../terminal/terminal.ts";

/** The marks differ, so that colour is never needed. */
export const LOOKS: Record<State, { mark: string; style: Style }> = {
  Upcoming: { mark: "○", style: "dim" },
  Pending: { mark: "◌", style: "yellow" },
  Running: { mark: "●", style: "cyan" },
  Suspended: { mark: "‖", style: "magenta" },
  Succeeded: { mark: "✓", style: "green" },
  Skipped: { mark: "-", style: "dim" },
  Omitted: { mark: "-", style: "dim" },
  Failed: { mark: "✗", style: "red" },
  Error: { mark: "✗", style: "red" },
};

const MAX_LABEL_LENGTH = 40;
const BAR_LENGTH = 16;
const FROM_MOST_DETAIL: readonly Detail[] = ["usual", "folded", "least"];

interface Row {
  readonly head: Cell[];
  readonly branch: Branch;
}

function rowsOf(branches: readonly Branch[], indent: string): Row[] {
  return branches.flatMap((branch, index) => {
    const isLast = index === branches.length - 1;
    const { mark, style } = branch.state ? LOOKS[branch.state] : ({ mark: "…", style: "dim" } as const);
    const label = branch.state ? clip(branch.label, MAX_LABEL_LENGTH) : branch.label;
    const head = [
      cell(`${indent}${isLast ? "└─" : "├─"} `, "dim"),
      cell(`${mark} `, style),
      cell(label, style === "dim" ? style : undefined),
    ];
    return [{ head, branch }, ...rowsOf(branch.twigs, `${indent}${isLast ? " " : "│"}  `)];
  });
}

function paintRows(terminal: Terminal, rows: readonly Row[]): string[] {
  const widest = (of: (row: Row) => number): number =>
    rows.reduce((most, row) => Math.max(most, row.branch.state ? of(row) : 0), 0);
  const headWidth = widest(({ head }) => lengthOf(head));
  const spanWidth = widest(({ branch }) => branch.span.length);
  return rows.map(({ head, branch: { state, span, note } }) => {
    const gap = " ".repeat(Math.max(0, headWidth - lengthOf(head)));
    const style = state === "Failed" || state === "Error" || state === "Pending" ? LOOKS[state].style : "dim";
    const rest =
      span || note ? [cell(`${gap}  ${span.padStart(spanWidth)}`, "dim"), cell(note && `  ${note}`, style)] : [];
    return paintLine(terminal, [...head, ...rest]);
  });
}

function headingOf(terminal: Terminal, run: StoredRun, now: number): string {
  const { name, phase, isSuspended, progress = "", startedAt, createdAt, finishedAt, message } = summarize(run);
  const state = isSuspended ? "Suspended" : phase;
  const { mark, style } = LOOKS[state];
  const [done = 0, total = 0] = progress.split("/").map(Number);
  const filled = total > 0 ? Math.round(BAR_LENGTH * Math.min(1, Math.max(0, done / total || 0))) : 0;
  const bar =
    isFinal(phase) || !(total > 0)
      ? []
      : [cell(`  ${"━".repeat(filled)}`, style), cell("─".repeat(BAR_LENGTH - filled), "dim")];
  return paintLine(terminal, [
    cell(`${mark} `, style),
    cell(name, "bold"),
    cell(`  ${state}`, style),
    ...bar,
    cell(`${total > 0 ? `  ${progress}` : ""}  ${spanOf(startedAt ?? createdAt, finishedAt, now)}`, "dim"),
    cell(message && !isFinal(phase) ? `  ${message}` : "", "yellow"),
  ]);
}

/** With its heading. It gives up detail, and at last rows, to stay within `maxLines`. */
export function drawTree(
  terminal: Terminal,
  run: StoredRun,
  now: number,
  { showsAll = false, maxLines = Infinity } = {},
): string[] {
  const outline = new Outline(withTries(run));
  let rows: Row[] = [];
  for (const detail of showsAll ? (["all"] as const) : FROM_MOST_DETAIL) {
    rows = rowsOf(new Branches(outline, detail, now).top(), "");
    if (rows.length < maxLines) return [headingOf(terminal, run, now), ...paintRows(terminal, rows)];
  }
  const shown = rows.slice(0, Math.max(0, maxLines - 2));
  const rest = paintLine(terminal, [cell(`… ${rows.length - shown.length} more rows`, "dim")]);
  return [headingOf(terminal, run, now), ...paintRows(terminal, shown), rest];
}
