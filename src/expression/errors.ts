import { catching } from "../util/errors.ts";

/** A fault in a user's tag or expression. Any other error out of this folder is a bug. */
export class ExpressionError extends Error {
  override readonly name: string = "ExpressionError";

  /** A manifest can hold a fault every few characters, and a stack trace would be most of what each costs. */
  constructor(message: string, options?: ErrorOptions) {
    const { stackTraceLimit } = Error;
    Error.stackTraceLimit = 0;
    super(message, options);
    Error.stackTraceLimit = stackTraceLimit;
  }
}

/** Quotes a user's text for a message, cut short so that a huge value cannot flood a status. */
export function excerpt(text: string): string {
  return JSON.stringify(text.length > 80 ? `${text.slice(0, 77)}...` : text);
}

/** The text is not an expression at all, so it may be meant for some other template language. */
export class ParseError extends ExpressionError {}

/** The expression asks too much. It has a true value, so nothing may take a default in its place. */
export class LimitError extends ExpressionError {}

/** Runs `action`, and gives the user's fault instead of throwing it. */
export function attempt<T>(action: () => T): T | ExpressionError {
  return catching(ExpressionError, action);
}
