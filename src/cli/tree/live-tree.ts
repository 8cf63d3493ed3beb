// A tree that is redrawn in place, beneath whatever else is printed.
import type { StoredRun } from "../../model/run/stored-run.ts";
import { beforeScreenWrites, type Terminal } from "../terminal/terminal.ts";
import { drawTree } from "./draw.ts";

const MIN_FRAME_MS = 100;
const TICK_MS = 1000;
/** Drawing takes at most one part in this many of the time, however wide the run. */
const REST_FACTOR = 20;
/** Terminals disagree on how wide some characters are. With wrapping off, a line is still one row. */
const [WRAP_OFF, WRAP_ON] = ["\u001b[?7l", "\u001b[?7h"];

/** `others` are written to meanwhile. What passes through a pipe could reach the screen at any moment. */
export function canAnimate(terminal: Terminal, ...others: Terminal[]): boolean {
  return [terminal, ...others].every(({ isScreen }) => isScreen) && !process.env["CI"];
}

export class LiveTree {
  readonly #terminal: Terminal;
  readonly #release: () => void;
  #run: StoredRun | undefined;
  #lines: readonly string[] = [];
  #rowsOnScreen = 0;
  #isWriting = false;
  #timer: NodeJS.Timeout | undefined;
  #dueAt = Infinity;
  #restsUntil = 0;
  #restoring: NodeJS.Immediate | undefined;

  constructor(terminal: Terminal) {
    this.#terminal = terminal;
    this.#release = beforeScreenWrites(() => this.#makeWay());
  }

  show(run: StoredRun): void {
    this.#run = run;
    this.#drawAt(this.#restsUntil);
  }

  /** Leaves the last state on the screen. */
  end(run = this.#run): void {
    clearTimeout(this.#timer);
    clearImmediate(this.#restoring);
    this.#put(run ? drawTree(this.#terminal, run, Date.now(), { maxLines: 2 * this.#terminal.rows }) : []);
    this.#release();
  }

  #drawAt(time: number): void {
    if (time >= this.#dueAt) return;
    clearTimeout(this.#timer);
    this.#dueAt = time;
    this.#timer = setTimeout(() => this.#draw(), Math.max(0, time - Date.now()));
  }

  #draw(): void {
    const now = Date.now();
    // Rows that have scrolled off cannot be erased, and the steps' output needs room too.
    const maxLines = Math.max(2, Math.floor(this.#terminal.rows * 0.75));
    const lines = this.#run ? drawTree(this.#terminal, this.#run, now, { maxLines }) : [];
    if (lines.join("\n") !== this.#lines.join("\n")) this.#put(lines);
    this.#restsUntil = now + Math.max(MIN_FRAME_MS, REST_FACTOR * (Date.now() - now));
    this.#dueAt = Infinity;
    this.#drawAt(Math.max(this.#restsUntil, now + TICK_MS - (now % TICK_MS)));
  }

  #makeWay(): void {
    if (this.#isWriting || this.#rowsOnScreen === 0) return;
    const lines = this.#lines;
    this.#put([]);
    this.#restoring = setImmediate(() => this.#rowsOnScreen === 0 && this.#put(lines));
  }

  #put(lines: readonly string[]): void {
    const erase = this.#rowsOnScreen > 0 ? `\r\u001b[${this.#rowsOnScreen}A\u001b[J` : "";
    const frame = lines.length > 0 ? `${WRAP_OFF}\n${lines.join("\n")}\n${WRAP_ON}` : "";
    this.#isWriting = true;
    this.#terminal.write(erase + frame);
    this.#isWriting = false;
    this.#lines = lines;
    this.#rowsOnScreen = lines.length > 0 ? lines.length + 1 : 0;
  }
}
