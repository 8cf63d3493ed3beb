// Each evaluation has a budget, but a manifest can hold thousands of expressions and a loop repeats them. So all the
// tags and expressions of one run also draw on one allowance.
import { LimitError } from "./errors.ts";

/** A turn is work that cannot be paused, so every other run waits for it. */
const MAX_STEPS_PER_TURN = 20_000_000;
/** A burst is the turns that follow each other until the run has to wait. */
const MAX_STEPS_PER_BURST = 1_000_000_000;
/** A loop, a retry or a hook that is sampled would otherwise spend a whole budget in vain, again and again. */
const MAX_WASTED_STEPS = 25_000_000;
/** What a burst builds may all be in memory at once, since nothing is stored or sent before it ends. */
const MAX_CHARACTERS_PER_BURST = 256 * 1024 * 1024;

export class Allowance {
  readonly #refusal: new (message: string) => Error;
  #turnSteps = 0;
  #burstSteps = 0;
  #burstCharacters = 0;
  #wastedSteps = 0;

  /** `refusal` is thrown past a limit. Unless it is an `ExpressionError`, nothing in this folder catches it. */
  constructor(refusal: new (message: string) => Error = LimitError) {
    this.#refusal = refusal;
  }

  spend(steps: number): void {
    if ((this.#turnSteps += steps) <= MAX_STEPS_PER_TURN) return;
    throw new this.#refusal(`the tags and expressions of one template need more than ${MAX_STEPS_PER_TURN} steps`);
  }

  /** For what an evaluation had spent when it passed its own limit. Waiting does not restore this. */
  waste(steps: number): void {
    if ((this.#wastedSteps += steps) <= MAX_WASTED_STEPS) return;
    throw new this.#refusal(`expressions that passed their own limit have taken more than ${MAX_WASTED_STEPS} steps`);
  }

  /** For text that outlives the evaluation that built it. */
  keep(characters: number): void {
    if ((this.#burstCharacters += characters) <= MAX_CHARACTERS_PER_BURST) return;
    throw new this.#refusal(
      `the steps that start together build more than ${MAX_CHARACTERS_PER_BURST} characters from tags`,
    );
  }

  endTurn(): void {
    this.#burstSteps += this.#turnSteps;
    this.#turnSteps = 0;
    if (this.#burstSteps <= MAX_STEPS_PER_BURST) return;
    throw new this.#refusal(
      `the expressions of the steps that start together need more than ${MAX_STEPS_PER_BURST} steps`,
    );
  }

  endBurst(): void {
    this.#turnSteps = this.#burstSteps = this.#burstCharacters = 0;
  }
}
