// Shows what steps print, in whole lines under their names. Memory stays bounded whatever they print.
import { StringDecoder } from "node:string_decoder";
import { counted } from "../../util/words.ts";
import type { Style, Terminal } from "../terminal/terminal.ts";

/** A longer line is broken. */
const MAX_LINE_LENGTH = 64 * 1024;
/** A reader that falls this far behind misses lines, so that it cannot hold up a run or fill the memory. */
const MAX_BACKLOG_BYTES = 32 * 1024 * 1024;
const COLOURS: readonly Style[] = ["cyan", "magenta", "blue", "yellow", "green"];

type StreamName = "stdout" | "stderr";

class LineSplitter {
  readonly #decoder = new StringDecoder();
  #partial = "";
  #followsReturn = false;

  /** A carriage return ends a line too, so a progress bar appears as it moves. */
  push(chunk: Buffer): string[] {
    const decoded = this.#decoder.write(chunk);
    const text = this.#followsReturn && decoded.startsWith("\n") ? decoded.slice(1) : decoded;
    this.#followsReturn = decoded.endsWith("\r");

    const lines = (this.#partial + text).split(/\r\n?|\n/);
    this.#partial = lines.pop() ?? "";
    if (this.#partial.length >= MAX_LINE_LENGTH) {
      lines.push(this.#partial);
      this.#partial = "";
    }
    return lines;
  }

  end(): string[] {
    const rest = this.#partial + this.#decoder.end();
    return rest === "" ? [] : [rest];
  }
}

interface Step {
  readonly label: string;
  readonly colour: Style | undefined;
  readonly splitters: Record<StreamName, LineSplitter>;
  droppedLines: number;
}

export class StepOutput {
  readonly #terminals: Record<StreamName, Terminal>;
  readonly #steps = new Map<string, Step>();
  #stepsSeen = 0;

  constructor(stdout: Terminal, stderr: Terminal) {
    this.#terminals = { stdout, stderr };
  }

  /** An empty label gives bare lines. */
  write(key: string, label: string, stream: StreamName, chunk: Buffer): void {
    const step = this.#steps.get(key) ?? this.#begin(key, label);
    this.#show(step, stream, step.splitters[stream].push(chunk));
  }

  /** Shows a last line that had no line break, and forgets the step. */
  end(key: string): void {
    const step = this.#steps.get(key);
    if (step === undefined) return;
    this.#steps.delete(key);
    for (const stream of ["stdout", "stderr"] as const) this.#show(step, stream, step.splitters[stream].end());
    if (step.droppedLines > 0) {
      const dropped = counted(step.droppedLines, "line");
      this.#terminals.stderr.line(`warning: left out ${dropped} of ${step.label}: the reader was too slow`, "yellow");
    }
  }

  endAll(): void {
    for (const key of this.#steps.keys()) this.end(key);
  }

  #begin(key: string, label: string): Step {
    const colour = COLOURS[this.#stepsSeen++ % COLOURS.length];
    const splitters = { stdout: new LineSplitter(), stderr: new LineSplitter() };
    const step = { label, colour, splitters, droppedLines: 0 };
    this.#steps.set(key, step);
    return step;
  }

  #show(step: Step, stream: StreamName, lines: readonly string[]): void {
    const terminal = this.#terminals[stream];
    if (terminal.backlogBytes > MAX_BACKLOG_BYTES) {
      step.droppedLines += lines.length;
    } else if (lines.length > 0) {
      const prefix = step.label === "" ? "" : `${terminal.paint(`${step.label} |`, step.colour)} `;
      terminal.write(lines.map((line) => `${prefix}${terminal.paint(line)}\n`).join(""));
    }
  }
}
