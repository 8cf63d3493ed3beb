// A log as it arrives, cut into lines. What is kept of it is bounded.
import { printable } from "../../../../reading/printable.ts";
import { type LogPiece, MAX_LOG_LINES } from "../../../protocol.ts";

/** A longer line goes on in the next. */
const MAX_LINE_LENGTH = 2000;

export interface Log {
  readonly origin?: string;
  readonly missing?: string;
  /** The last is unfinished, and mostly empty. */
  readonly lines: readonly string[];
  readonly droppedCount: number;
}

function cut(line: string): string[] {
  const count = Math.ceil(line.length / MAX_LINE_LENGTH) || 1;
  return Array.from({ length: count }, (_, index) =>
    line.slice(index * MAX_LINE_LENGTH, (index + 1) * MAX_LINE_LENGTH),
  );
}

export function foldLog(earlier: Log | undefined, pieces: LogPiece[]): Log {
  let log = earlier ?? { lines: [""], droppedCount: 0 };
  let text = log.lines.at(-1) ?? "";
  for (const piece of pieces) {
    if ("text" in piece) text += piece.text;
    else log = { ...log, ...piece };
  }
  const lines = [...log.lines.slice(0, -1), ...text.split("\n").flatMap(cut)];
  const excess = Math.max(0, lines.length - 1 - MAX_LOG_LINES);
  return { ...log, lines: lines.slice(excess), droppedCount: log.droppedCount + excess };
}

/** A progress bar writes over its line, and only its last state is worth showing. */
export function shownLine(line: string): string {
  return printable(line.split("\r").findLast((part) => part !== "") ?? "");
}
