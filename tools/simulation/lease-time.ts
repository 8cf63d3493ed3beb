// The clock that every candidate for the lease reads. It runs for a while after anything that could cost the leader its
// lease, and otherwise stands still: hours of renewals that all go through would cost more than the rest of a seed.
import { DEFAULT_LEASE_DURATION_MS, timingOf } from "../../src/backends/kubernetes/lease/timing.ts";
import type { VirtualTime } from "./virtual-time.ts";

const { durationMs, intervalMs, requestTimeoutMs } = timingOf(DEFAULT_LEASE_DURATION_MS);
/** Long enough for a standby to give up on a request, look again, wait the lease out and claim it. */
const TAKEOVER_MS = requestTimeoutMs + durationMs + 2 * intervalMs;

export class LeaseTime {
  readonly #time: VirtualTime;
  /** The timers that wait for it to run again. */
  readonly #parked = new Set<() => void>();
  #runsUntil: number;
  #behindMs = 0;

  constructor(time: VirtualTime) {
    this.#time = time;
    this.#runsUntil = time.now();
  }

  now(): number {
    return Math.min(this.#time.now(), this.#runsUntil) - this.#behindMs;
  }

  after(delayMs: number, callback: () => void): () => void {
    const dueAt = this.now() + delayMs;
    let cancel: () => void;
    const wait = (): void => {
      cancel = this.#time.after(dueAt - this.now(), () => {
        if (this.now() >= dueAt) callback();
        else if (this.#time.now() < this.#runsUntil) wait();
        else this.#parked.add(wait);
      });
    };
    wait();
    return () => {
      cancel();
      this.#parked.delete(wait);
    };
  }

  /** Something has happened to a controller or its requests. */
  wind(): void {
    const now = this.#time.now();
    this.#behindMs += Math.max(0, now - this.#runsUntil);
    this.#runsUntil = now + TAKEOVER_MS;
    for (const wait of this.#parked) wait();
    this.#parked.clear();
  }
}
