// A controller evaluates every run's expressions on one thread, so each is bounded in stack, time and memory.
import { LimitError } from "./errors.ts";

/** Depth of an expression, and of the lists and maps in a value. Well inside the default stack. */
const MAX_NESTING = 250;
/** Characters in a string that an expression builds, or in a value written as JSON. */
const MAX_TEXT_LENGTH = 32 * 1024 * 1024;
/**
 * Work in one evaluation. A step is one operation, one element visited or built, or a few characters.
 * Prices are set so that it takes about 100 nanoseconds and 40 bytes at most, so this bounds memory too.
 */
const MAX_STEPS = 5_000_000;
export const CHARACTERS_PER_STEP = 16;
/** What reading an expression costs its run. It is no part of the budget, which a long one would spend unevaluated. */
export const STEPS_PER_SOURCE_CHARACTER = 4;
/** An empty map takes as much memory as this many elements. */
export const STEPS_PER_MAP = 8;
/** Putting an entry in a map, or taking all of them in order. */
export const STEPS_PER_ENTRY = 2;
/** V8 hashes a longer string by its length alone, so a map compares it with every other key of that length. */
export const MAX_HASHED_LENGTH = 16_383;
/** Characters in an expression or a `when` condition, which may hold whole parameter values. */
const MAX_SOURCE_LENGTH = 1024 * 1024;
/** Pieces of data in one string. Their positions are stored with an input. */
const MAX_DATA_PIECES = 10_000;

export function checkDataPieces(count: number): void {
  if (count > MAX_DATA_PIECES) throw new LimitError(`text would hold more than ${MAX_DATA_PIECES} pieces of data`);
}

export function checkSourceLength(source: string): void {
  if (source.length > MAX_SOURCE_LENGTH) throw new LimitError(`longer than ${MAX_SOURCE_LENGTH} characters`);
}

export function checkNesting(depth: number): void {
  if (depth > MAX_NESTING) throw new LimitError(`nested more than ${MAX_NESTING} levels deep`);
}

export function checkTextLength(length: number): void {
  if (length > MAX_TEXT_LENGTH) throw new LimitError(`text would be longer than ${MAX_TEXT_LENGTH} characters`);
}

/** The work left to one evaluation. Whatever can build much from little pays before it builds. */
export class Budget {
  readonly #allowance: Allowance | undefined;
  #stepsLeft = MAX_STEPS;

  constructor(allowance?: Allowance) {
    this.#allowance = allowance;
  }

  spend(steps: number): void {
    if (!(steps > 0)) return;
    if (steps > this.#stepsLeft) {
      this.#allowance?.waste(MAX_STEPS - this.#stepsLeft);
      throw new LimitError(`the expression needs more than ${MAX_STEPS} steps`);
    }
    this.#stepsLeft -= steps;
    this.#allowance?.spend(steps);
  }

  /** For text that is copied or searched in bulk. */
  spendOnText(length: number): void {
    checkTextLength(length);
    this.spend(length / CHARACTERS_PER_STEP);
  }

  /** For text that is looked up in a map, or put in one. */
  spendOnKey({ length }: string): void {
    this.spend(length > MAX_HASHED_LENGTH ? length : length / CHARACTERS_PER_STEP);
  }

  /** For one comparison of a sort, in which texts are read as far as they agree. */
  spendOnComparison(sharedLength: number): void {
    this.spend(0.5 + sharedLength / (4 * CHARACTERS_PER_STEP));
  }
}

/** A slice is work that cannot be paused, so every other run waits for it. */
const MAX_STEPS_PER_SLICE = 20_000_000;
/** A burst is the slices that follow each other until the run has to wait. */
const MAX_STEPS_PER_BURST = 1_000_000_000;
/** A loop, a retry or a hook that is sampled would otherwise spend a whole budget in vain, again and again. */
const MAX_WASTED_STEPS = 25_000_000;
/** What a burst builds may all be in memory at once, since nothing is stored or sent before it ends. */
const MAX_CHARACTERS_PER_BURST = 256 * 1024 * 1024;

/**
 * Each evaluation has a budget, but a manifest can hold thousands of expressions and a loop repeats them. So all the
 * tags and expressions of one run also draw on one allowance.
 */
export class Allowance {
  readonly #errorClass: new (message: string) => Error;
  #sliceSteps = 0;
  #burstSteps = 0;
  #burstCharacters = 0;
  #wastedSteps = 0;

  /** `errorClass` is thrown past a limit. Unless it is an `ExpressionError`, nothing in this folder catches it. */
  constructor(errorClass: new (message: string) => Error = LimitError) {
    this.#errorClass = errorClass;
  }

  spend(steps: number): void {
    if ((this.#sliceSteps += steps) <= MAX_STEPS_PER_SLICE) return;
    throw new this.#errorClass(`the tags and expressions of one template need more than ${MAX_STEPS_PER_SLICE} steps`);
  }

  /** For what an evaluation had spent when it passed its own limit. Waiting does not restore this. */
  waste(steps: number): void {
    if ((this.#wastedSteps += steps) <= MAX_WASTED_STEPS) return;
    throw new this.#errorClass(
      `expressions that passed their own limit have taken more than ${MAX_WASTED_STEPS} steps`,
    );
  }

  /** For text that outlives the evaluation that built it. */
  keep(characters: number): void {
    if ((this.#burstCharacters += characters) <= MAX_CHARACTERS_PER_BURST) return;
    throw new this.#errorClass(
      `the steps that start together build more than ${MAX_CHARACTERS_PER_BURST} characters from tags`,
    );
  }

  endSlice(): void {
    this.#burstSteps += this.#sliceSteps;
    this.#sliceSteps = 0;
    if (this.#burstSteps <= MAX_STEPS_PER_BURST) return;
    throw new this.#errorClass(
      `the expressions of the steps that start together need more than ${MAX_STEPS_PER_BURST} steps`,
    );
  }

  endBurst(): void {
    this.#sliceSteps = this.#burstSteps = this.#burstCharacters = 0;
  }
}

/** Joins pieces without ever holding more text than the limit. */
export function joinWithinLimit(pieces: readonly string[], separator: string): string {
  checkTextLength(pieces.reduce((length, piece) => length + piece.length + separator.length, -separator.length));
  return pieces.join(separator);
}

/** A copy that shares nothing: a short slice would otherwise keep the whole of a long string in memory. */
export function detached(text: string): string {
  return ` ${text}`.slice(1);
}
