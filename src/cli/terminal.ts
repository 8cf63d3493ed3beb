// Everything that a person reads passes through here, because names, messages and logs are other people's text.
import { styleText } from "node:util";

export type Style = Parameters<typeof styleText>[0];

/* oxlint-disable no-control-regex -- finding control characters is the point */
/** Colour and cursor sequences are common in logs, and say nothing once they are disarmed. */
const CONTROL_SEQUENCE = /\u001b\[[0-?]*[ -/]*[@-~]/g;
/** All but tab and line feed, and the marks that reorder the text after them. */
const CONTROL_CHARACTER = /[\u0000-\u0008\u000b-\u001f\u007f-\u009f\u202a-\u202e\u2066-\u2069]/g;
/* oxlint-enable no-control-regex */

/** The text without anything that a terminal would obey. */
export function printable(text: string): string {
  return text.replace(CONTROL_SEQUENCE, "").replace(CONTROL_CHARACTER, (character) => {
    const code = character.charCodeAt(0).toString(16);
    return code.length > 2 ? `\\u${code}` : `\\x${code.padStart(2, "0")}`;
  });
}

export class Terminal {
  readonly #stream: NodeJS.WriteStream;
  readonly #hasColour: boolean;

  constructor(stream: NodeJS.WriteStream) {
    this.#stream = stream;
    this.#hasColour = stream.isTTY && !process.env["NO_COLOR"] && process.env["TERM"] !== "dumb";
    // A reader that has left (`| head`) must not end a run or its cleanup.
    stream.on("error", () => {});
  }

  /** How much is waiting for a slow reader. */
  get backlogBytes(): number {
    return this.#stream.writableLength;
  }

  /** Makes the text printable, and styles it where there is colour. */
  paint(text: string, style?: Style): string {
    const safe = printable(text);
    return style !== undefined && this.#hasColour ? styleText(style, safe, { validateStream: false }) : safe;
  }

  line(text: string, style?: Style): void {
    this.write(`${this.paint(text, style)}\n`);
  }

  /** Writes the text as it is: it must come from `paint`, or be meant for a program. */
  write(text: string): void {
    if (this.#stream.writable) this.#stream.write(text);
  }

  async flush(): Promise<void> {
    if (this.#stream.writable) await new Promise((resolve) => this.#stream.write("", resolve));
  }
}

export const stdout = new Terminal(process.stdout);
export const stderr = new Terminal(process.stderr);

/** `3 pods`, `1 pod`. */
export function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}
