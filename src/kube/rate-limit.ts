import type { Clock } from "../util/clock.ts";

export interface RateLimit {
  /** Tokens each second, in the long run. */
  readonly qps: number;
  /** Tokens that may be taken at once after a lull. */
  readonly burst: number;
}

/** A token bucket that lends: a request that finds it empty takes its token anyway, and waits until it is paid for. */
export class TokenBucket {
  readonly #limit: RateLimit;
  readonly #clock: Clock;
  #tokens: number;
  #countedAt: number;

  constructor(limit: RateLimit, clock: Clock) {
    this.#limit = limit;
    this.#clock = clock;
    this.#tokens = limit.burst;
    this.#countedAt = clock.now();
  }

  /** Takes tokens, and returns how many milliseconds it will be until they are paid for. */
  take(count = 1): number {
    const { qps, burst } = this.#limit;
    const now = this.#clock.now();
    // The clock may have been set back.
    const earned = (Math.max(0, now - this.#countedAt) * qps) / 1000;
    this.#countedAt = now;
    this.#tokens = Math.min(burst, this.#tokens + earned) - count;
    return Math.max(0, (-this.#tokens * 1000) / qps);
  }
}
