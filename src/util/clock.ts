export interface Clock {
  /** Milliseconds since the epoch. */
  now(): number;
  /** Calls back once, however long the delay. Returns a function that cancels the call. */
  after(delayMs: number, callback: () => void): () => void;
  /** A number in [0, 1). It lives here so that one seed can replay a simulation. */
  random(): number;
}

/** Resolves after the delay, or as soon as the signal is aborted. */
export function pause(clock: Clock, delayMs: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    if (signal?.aborted) return resolve();
    const end = (): void => {
      cancel();
      signal?.removeEventListener("abort", end);
      resolve();
    };
    const cancel = clock.after(delayMs, end);
    signal?.addEventListener("abort", end);
  });
}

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
