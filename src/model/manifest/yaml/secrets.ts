// What is said about a text that holds a Secret must not show any of it: a mistake can turn a value into a key, an
// alias or a type. Until the text is read no part of it can be told from another, so the whole text counts.

/** Gives a piece of the text as a message may show it. */
export type Quote = (piece: string) => string;

/** Loose, since the kind itself may be the mistake. */
const SECRET_KIND = /\bkind["']?\s*:\s*["']?Secret(List)?\b/i;

export function mentionsSecret(text: string): boolean {
  return SECRET_KIND.test(text);
}

export const hide: Quote = () => "(hidden)";
