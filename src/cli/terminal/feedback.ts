// The service's feedback, on a terminal.
import { createInterface } from "node:readline/promises";
import type { Feedback, Remark } from "../../model/feedback.ts";
import { type Diagnostic, formatDiagnostic } from "../../model/manifest/diagnostic.ts";
import { UsageError } from "../../model/service-errors.ts";
import { stderr, stdout, type Terminal } from "./terminal.ts";

const STYLES = { info: undefined, progress: "dim", caution: "yellow" } as const;

/** Rejects unless the user says yes. `withoutTerminal` is the error where nobody can be asked. */
async function confirm(question: string, withoutTerminal: string): Promise<void> {
  if (!process.stdin.isTTY) throw new UsageError(withoutTerminal);
  const prompt = createInterface({ input: process.stdin, output: process.stderr });
  // Ctrl-D and Ctrl-C reject, and mean no.
  const answer = await prompt.question(stderr.paint(`${question} [y/N] `)).catch(() => "");
  prompt.close();
  if (!/^y(es)?$/i.test(answer.trim())) throw new UsageError("not confirmed");
}

export function printDiagnostic(terminal: Terminal, diagnostic: Diagnostic): void {
  const [heading = "", ...excerpt] = formatDiagnostic(diagnostic).split("\n");
  terminal.line(heading, diagnostic.severity === "error" ? "red" : "yellow");
  for (const line of excerpt) terminal.line(line);
}

export function printRemark(remark: Remark): void {
  if ("fileName" in remark) printDiagnostic(stderr, remark);
  else stderr.line(`${remark.severity}: ${remark.message}`, "yellow");
}

export const FEEDBACK: Feedback = {
  report: printRemark,
  say: (tone, text) => (tone === "result" ? stdout.line(text) : stderr.line(text, STYLES[tone])),
  confirm,
};
