// Everything that a person reads passes through here, because names, messages and logs are other people's text.
import { fstatSync, writeFileSync } from "node:fs";
import { setImmediate as nextTurn } from "node:timers/promises";
import { styleText } from "node:util";
import { hasCode } from "../../util/errors.ts";
import { printable } from "../../views/printable.ts";

export type Style = Parameters<typeof styleText>[0];

const FALLBACK_SIZE = { columns: 80, rows: 24 };

let onScreenWrite: (() => void) | undefined;

/** Lets what is drawn at the foot of the screen make way for other output, until the returned function is called. */
export function beforeScreenWrites(makeWay: () => void): () => void {
  onScreenWrite = makeWay;
  return () => (onScreenWrite = undefined);
}

export class Terminal {
  /** Whether it can move its cursor. */
  readonly isScreen: boolean;
  readonly #stream: NodeJS.WriteStream;
  readonly #hasColour: boolean;
  /** Set if the stream is a regular file. */
  readonly #fileFd: number | undefined;
  #failure: unknown;
  #isClosed = false;

  constructor(stream: NodeJS.WriteStream & { fd?: number }) {
    this.#stream = stream;
    this.isScreen = Boolean(stream.isTTY) && process.env["TERM"] !== "dumb";
    this.#hasColour = this.isScreen && !process.env["NO_COLOR"];
    this.#fileFd = stream.fd !== undefined && fstatSync(stream.fd).isFile() ? stream.fd : undefined;
    // Output that cannot be written must not end a run or its cleanup.
    stream.on("error", (error) => this.#noteFailure(error));
  }

  /** Why output was lost, if it was. A reader that has left (`| head`) is no failure. */
  get failure(): unknown {
    return this.#failure;
  }

  /** Nothing is cut or broken for a pipe or a file. */
  get columns(): number {
    return this.isScreen ? this.#stream.columns || FALLBACK_SIZE.columns : Infinity;
  }

  get rows(): number {
    return this.isScreen ? this.#stream.rows || FALLBACK_SIZE.rows : Infinity;
  }

  /** Whether the reader has left, or the output is lost. */
  get isClosed(): boolean {
    return this.#isClosed;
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
    if (this.isScreen) onScreenWrite?.();
    try {
      // Node's own stream says nothing when a full disk takes only a part of the text.
      if (this.#fileFd !== undefined) writeFileSync(this.#fileFd, text);
      // A backlog of strings would take several times its size.
      else if (this.#stream.writable) this.#stream.write(Buffer.from(text));
    } catch (error) {
      this.#noteFailure(error);
    }
  }

  async flush(): Promise<void> {
    if (this.#stream.writable && this.backlogBytes > 0) await new Promise((resolve) => this.#stream.write("", resolve));
    // A write's error is announced after the write.
    await nextTurn();
  }

  #noteFailure(error: unknown): void {
    this.#isClosed = true;
    if (!hasCode(error, "EPIPE")) this.#failure ??= error;
  }
}

export const stdout = new Terminal(process.stdout);
export const stderr = new Terminal(process.stderr);
