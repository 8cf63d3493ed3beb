// One controller evaluates everybody's expressions on one thread, so each evaluation is bounded in stack, time and memory.
import type { Allowance } from "./allowance.ts";
import { LimitError } from "./errors.ts";

/** Depth of an expression, and of the lists and maps in a value. Well inside the default stack. */
const MAX_NESTING = 250;
/** Characters in a string that an expression builds, or in a value written as JSON. */
const MAX_TEXT_LENGTH = 32 * 1024 * 1024;
/**
 * Work in one evaluation. A step is one operation, one element visited or built, or a few characters.
 * Prices are set so that it takes about 100 nanoseconds and 40 bytes at most, so this bounds memory too.
 */
export const MAX_STEPS = 5_000_000;
export const CHARACTERS_PER_STEP = 16;
/** What reading an expression costs its run. It is no part of the budget, which a long one would spend unevaluated. */
export const STEPS_PER_SOURCE_CHARACTER = 4;
/** An empty map takes as much memory as this many elements. */
export const STEPS_PER_MAP = 8;
/** Putting an entry in a map, or taking all of them in order. */
export const STEPS_PER_ENTRY = 2;
/** V8 hashes a longer string by its length alone, so a map compares it with every other key of that length. */
const MAX_HASHED_LENGTH = 16_383;
/** Characters in an expression or a `when` condition, which may hold whole parameter values. */
const MAX_SOURCE_LENGTH = 1024 * 1024;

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

/** Joins pieces without ever holding more text than the limit. */
export function joinWithinLimit(pieces: readonly string[], separator: string): string {
  checkTextLength(pieces.reduce((length, piece) => length + piece.length + separator.length, -separator.length));
  return pieces.join(separator);
}

/** A copy that shares nothing: a short slice would otherwise keep the whole of a long string in memory. */
export function detached(text: string): string {
  return ` ${text}`.slice(1);
}
