// Time that passes only by jumping to the next timer. Timers that are due together fire in the order they were set.

export const SECOND_MS = 1000;
export const MINUTE_MS = 60 * SECOND_MS;
export const HOUR_MS = 60 * MINUTE_MS;
export const START_MS = Date.UTC(2030, 0, 1);

/** More timers than this at one instant mean that something spins. */
const MAX_TIMERS_PER_INSTANT = 20_000;

interface Timer {
  readonly dueAt: number;
  readonly callback: () => void;
}

export class VirtualTime {
  #now = START_MS;
  /** The next one to fire is last. */
  readonly #timers: Timer[] = [];

  now(): number {
    return this.#now;
  }

  /** As Kubernetes writes a time: in whole seconds. */
  timestamp(offsetMs = 0): string {
    return `${new Date(this.#now + offsetMs).toISOString().slice(0, 19)}Z`;
  }

  after(delayMs: number, callback: () => void): () => void {
    if (Number.isNaN(delayMs)) throw new RangeError("A timer was set with a delay that is not a number");
    const timer = { dueAt: this.#now + Math.max(0, Math.ceil(delayMs)), callback };
    this.#timers.splice(this.#timers.findLastIndex((other) => other.dueAt > timer.dueAt) + 1, 0, timer);
    return () => {
      const index = this.#timers.indexOf(timer);
      if (index >= 0) this.#timers.splice(index, 1);
    };
  }

  /** Lets time pass until `isDone` holds, or for `limitMs`. Resolves to whether it holds. */
  async runUntil(isDone: () => boolean, limitMs: number): Promise<boolean> {
    const endsAt = this.#now + limitMs;
    let firedAtOnce = 0;
    for (;;) {
      await promisesSettled();
      if (isDone()) return true;
      const timer = this.#timers.at(-1);
      if (timer === undefined || timer.dueAt > endsAt) break;
      firedAtOnce = timer.dueAt === this.#now ? firedAtOnce + 1 : 0;
      if (firedAtOnce > MAX_TIMERS_PER_INSTANT) throw new Error("Timers keep firing while no time passes");
      this.#timers.pop();
      this.#now = timer.dueAt;
      timer.callback();
    }
    this.#now = endsAt;
    return isDone();
  }

  async runFor(durationMs: number): Promise<void> {
    await this.runUntil(() => false, durationMs);
  }
}

/** Node runs a tick that was queued from a promise callback only once no promise callback is left. */
function promisesSettled(): Promise<void> {
  return new Promise((resolve) => queueMicrotask(() => process.nextTick(resolve)));
}
