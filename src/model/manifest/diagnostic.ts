import type { Rule } from "./problem.ts";

/** A problem, placed in a file. */
export interface Diagnostic {
  severity: "error" | "warning";
  fileName: string;
  message: string;
  /** Absent if the problem concerns the whole file. Lines and columns count from 1. A Secret's lines have no text. */
  position?: { line: number; column: number; lineText?: string };
  unsupported?: true;
  /** Only `lint` names it. */
  rule?: Rule;
  /** A comment in the file asks that it not be shown. */
  isSilenced?: true;
}

const CHARACTERS_BEFORE_CARET = 80;
const CHARACTERS_SHOWN = 140;

/** In the style of a compiler: the place and the message, then the line with a caret under it. */
export function formatDiagnostic({ severity, fileName, message, position, rule }: Diagnostic): string {
  const place = position ? `${fileName}:${position.line}:${position.column}` : fileName;
  const heading = printable(`${place}: ${severity}: ${message}${rule ? ` [${rule}]` : ""}`);
  if (position?.lineText === undefined) return heading;

  const { line, column, lineText } = position;
  const start = Math.max(0, column - 1 - CHARACTERS_BEFORE_CARET);
  const end = start + CHARACTERS_SHOWN;
  const before = (start > 0 ? "..." : "") + lineText.slice(start, column - 1);
  const after = lineText.slice(column - 1, end) + (end < lineText.length ? "..." : "");
  const gutter = `  ${line} | `;
  const caret = `${"| ".padStart(gutter.length)}${" ".repeat(Array.from(before).length)}^`;
  return [heading, (gutter + printable(before + after)).trimEnd(), caret].join("\n");
}

/** A file must not be able to send escape codes to a terminal. Each character keeps its width of one. */
function printable(text: string): string {
  return text.replaceAll("\t", "\u2192").replaceAll(/\p{Cc}/gu, "\uFFFD");
}
