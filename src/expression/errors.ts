/** A fault in a user's tag or expression. Any other error out of this folder is a bug. */
export class ExpressionError extends Error {
  override readonly name: string = "ExpressionError";
}

/** Quotes a user's text for a message, cut short so that a huge value cannot flood a status. */
export function excerpt(text: string): string {
  return JSON.stringify(text.length > 80 ? `${text.slice(0, 77)}...` : text);
}
