import { attempt, ExpressionError } from "../errors.ts";
import { describeUnknownCall } from "./library.ts";
import { parseExpression } from "./parser.ts";

/** What is wrong with an expression whatever its names stand for. */
export function checkExpression(source: string): { kind: "syntax" | "unknown-function"; message: string } | undefined {
  const program = attempt(() => parseExpression(source));
  if (program instanceof ExpressionError) return { kind: "syntax", message: program.message };
  const message = describeUnknownCall(program);
  return message === undefined ? undefined : { kind: "unknown-function", message };
}
