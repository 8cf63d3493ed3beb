import { createInterface } from "node:readline/promises";
import { UsageError } from "../../model/service-errors.ts";
import { stderr } from "./terminal.ts";

/** Rejects unless the user says yes. `withoutTerminal` is the error where nobody can be asked. */
export async function confirm(question: string, withoutTerminal: string): Promise<void> {
  if (!process.stdin.isTTY) throw new UsageError(withoutTerminal);
  const prompt = createInterface({ input: process.stdin, output: process.stderr });
  // Ctrl-D and Ctrl-C reject, and mean no.
  const answer = await prompt.question(stderr.paint(`${question} [y/N] `)).catch(() => "");
  prompt.close();
  if (!/^y(es)?$/i.test(answer.trim())) throw new UsageError("not confirmed");
}
