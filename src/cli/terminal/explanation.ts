import { wrapAnsi } from "fast-wrap-ansi";
import type { Explanation } from "../../views/why/parts.ts";
import { cell, clip } from "./cells.ts";
import type { Style, Terminal } from "./terminal.ts";

const MAX_COLUMNS = 100;
const MAX_LOG_LINE_LENGTH = 300;

export function printExplanation(out: Terminal, { sentences, logLines, next }: Explanation): void {
  const columns = out.isScreen ? Math.min(out.columns, MAX_COLUMNS) : Infinity;
  const print = (text: string, style?: Style): void => {
    for (const line of wrapAnsi(cell(text).text, columns).split("\n")) out.line(line, style);
  };
  for (const sentence of sentences) print(sentence);
  if (logLines.length > 0) out.line("\nIts log ends:", "dim");
  for (const line of logLines)
    out.write(`${out.paint("  |", "dim")} ${out.paint(clip(line.split("\r").at(-1) ?? "", MAX_LOG_LINE_LENGTH))}\n`);
  out.line("");
  print(`Next: ${next.advice}`, "bold");
  if (next.command !== undefined) out.line(`  ${next.command}`, "cyan");
}
