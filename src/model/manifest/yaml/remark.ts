/** Something to say about a place in a text. */
export interface Remark {
  severity: "error" | "warning";
  offset: number;
  message: string;
}

/** Ends the reading of a document: whatever follows the first fault would only be its echo. */
export class Unreadable extends Error {
  readonly remark: Remark;

  constructor(offset: number, message: string) {
    super(message);
    this.remark = { severity: "error", offset, message };
  }
}

/** Gives a piece of the text as a message may show it. */
export type Quote = (piece: string) => string;

/** Loose, since the kind itself may be the mistake. */
const SECRET_KIND = /\bkind["']?\s*:\s*["']?Secret(List)?\b/i;

/**
 * Messages about a text that holds a Secret must not quote it, since a typo can turn a value into a key, an alias or a
 * type. Until the text is parsed no part of it can be told from another, so the whole text counts.
 */
export function mentionsSecret(text: string): boolean {
  return SECRET_KIND.test(text);
}

export const hide: Quote = () => "(hidden)";
