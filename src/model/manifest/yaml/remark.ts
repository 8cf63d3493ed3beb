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
