import type { Clock } from "../util/clock.ts";

/** Holds one call at a time. Of two that are asked for, the one that is due first stands. */
export class EarliestTimer {
  readonly #clock: Clock;
  #pending: { dueAt: number; cancel: () => void } | undefined;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  schedule(dueAt: number, work: () => void): void {
    if (this.#pending && this.#pending.dueAt <= dueAt) return;
    this.cancel();
    const cancel = this.#clock.after(dueAt - this.#clock.now(), () => {
      this.#pending = undefined;
      work();
    });
    this.#pending = { dueAt, cancel };
  }

  cancel(): void {
    this.#pending?.cancel();
    this.#pending = undefined;
  }
}
