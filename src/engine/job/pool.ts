// A Job without indexes. Its pods are alike, and are numbered as they start.
import type { Place } from "../state/node-table.ts";
import type { JobAttempts, Starter } from "./attempts.ts";

export class Pool implements Starter {
  readonly #attempts: JobAttempts;
  #startedCount = 0;

  constructor(attempts: JobAttempts) {
    this.#attempts = attempts;
  }

  get hasWork(): boolean {
    return this.#attempts.tally.vacancies > 0;
  }

  replay(): void {
    while (this.#attempts.run.nodes.named(this.#nextPlace().name)) this.#startNext();
  }

  startDue(): void {
    while (this.hasWork) this.#startNext();
  }

  #nextPlace(): Place {
    return this.#attempts.placeOf(`pod(${this.#startedCount})`, this.#attempts.root);
  }

  #startNext(): void {
    this.#attempts.start(this.#nextPlace(), this.#startedCount++);
  }
}
