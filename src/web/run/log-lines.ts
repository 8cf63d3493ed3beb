// A log as it arrives, cut into lines. All of it is numbered and searched, and what is kept of it is bounded.
import type { LogPiece } from "../../model/run/logs.ts";
import { printable } from "../../views/printable.ts";

const MAX_ROWS = 10_000;
/** A longer line goes on in the next row. */
const MAX_ROW_LENGTH = 2000;
/** A longer line is searched in parts, so that a log with no line breaks cannot fill the memory. */
const MAX_UNFINISHED_LENGTH = 1024 * 1024;
/** How many lines are shown on each side of a match. */
const CONTEXT = 2;

export interface Row {
  /** Counts all rows that were ever kept. */
  readonly key: number;
  /** Of its line in the whole log. */
  readonly number: number;
  readonly text: string;
  readonly isMatch: boolean;
}

export interface Excerpt {
  /** The last of the lines, or of those that match and those around them. */
  readonly rows: readonly Row[];
  readonly lineCount: number;
  readonly matchCount: number;
  /** The number of the last line that matched. */
  readonly lastMatch: number;
  /** The lines just passed over, which a match would bring in. */
  readonly passed: readonly string[];
}

export interface Log {
  readonly origin?: string;
  readonly missing?: string;
  /** The filter, in lower case. */
  readonly sought: string;
  readonly excerpt: Excerpt;
  /** What follows the last line break. */
  readonly unfinished: string;
}

const EMPTY: Excerpt = { rows: [], lineCount: 0, matchCount: 0, lastMatch: -Infinity, passed: [] };

/** A progress bar writes over its line, and only its last state is worth showing. */
export function shownLine(line: string): string {
  return printable(line.split("\r").findLast((part) => part !== "") ?? "");
}

function extend(excerpt: Excerpt, lines: readonly string[], sought: string): Excerpt {
  let { lineCount, matchCount, lastMatch, passed } = excerpt;
  const rows = [...excerpt.rows];
  const keep = (text: string, number: number, isMatch: boolean): void => {
    for (let start = 0; start < (text.length || 1); start += MAX_ROW_LENGTH) {
      rows.push({
        key: (rows.at(-1)?.key ?? -1) + 1,
        number,
        text: text.slice(start, start + MAX_ROW_LENGTH),
        isMatch,
      });
    }
  };
  for (const text of lines.map(shownLine)) {
    const number = ++lineCount;
    const isMatch = sought !== "" && text.toLowerCase().includes(sought);
    if (isMatch && number !== lastMatch) [matchCount, lastMatch] = [matchCount + 1, number];
    if (sought !== "" && number > lastMatch + CONTEXT) {
      passed = [...passed, text].slice(-CONTEXT);
      continue;
    }
    for (const [index, earlier] of passed.entries()) keep(earlier, number - passed.length + index, false);
    passed = [];
    keep(text, number, isMatch);
  }
  return { rows: rows.slice(-MAX_ROWS), lineCount, matchCount, lastMatch, passed };
}

export function foldLog(earlier: Log | undefined, pieces: readonly LogPiece[], filter: string): Log {
  let log = earlier ?? { sought: filter.toLowerCase(), excerpt: EMPTY, unfinished: "" };
  let text = log.unfinished;
  for (const piece of pieces) {
    if ("text" in piece) text += piece.text;
    else log = { ...log, ...piece };
  }
  const lines = text.split("\n");
  const unfinished = lines.pop() ?? "";
  const excerpt = extend(log.excerpt, lines, log.sought);
  if (unfinished.length <= MAX_UNFINISHED_LENGTH) return { ...log, excerpt, unfinished };
  // The line is counted once its last character has come.
  const begun = extend(excerpt, [unfinished.slice(0, -1)], log.sought);
  return { ...log, excerpt: { ...begun, lineCount: excerpt.lineCount, passed: [] }, unfinished: unfinished.slice(-1) };
}

/** With the line that is not yet finished. */
export function excerptOf(log: Log | undefined): Excerpt {
  return log?.unfinished ? extend(log.excerpt, [log.unfinished], log.sought) : (log?.excerpt ?? EMPTY);
}
