// All of a controller's runs and schedules reconcile on one thread, and one work item cannot be paused. Limits keep
// each short. The pacer keeps a series of them, from one run or from many, from occupying the thread.
import type { Clock } from "../util/clock.ts";

/** Shorter work is the ordinary kind, and is not counted. */
const NOTICEABLE_MS = 20;
/** Work of this length makes everyone pause, so that the lease is renewed and watch events come in. */
const LONG_MS = 200;
const PAUSE_SHARE = 0.1;
/** Of the thread, for all the work that is long by itself. */
const LONG_WORK_SHARE = 0.5;
/** The clock may have been set, or the process stopped, while work was being timed. */
const LONGEST_WORK_MS = 5000;

/** A pause has a start, so that setting the clock back cannot prolong it. */
interface Pause {
  readonly from: number;
  readonly until: number;
}

const NO_PAUSE: Pause = { from: 0, until: 0 };

function leftOf({ from, until }: Pause, now: number): number {
  return now < from ? 0 : Math.max(until - now, 0);
}

export class Pacer {
  readonly #clock: Clock;
  #sincePauseMs = 0;
  #pause = NO_PAUSE;
  /** Pauses for long work add up, so each starts from what is left of the one before. */
  #lastOwnPause = NO_PAUSE;
  readonly #heldBack = new Set<() => void>();
  readonly #onTurn: ((lateMs: number, tookMs: number) => void) | undefined;

  constructor(clock: Clock, onTurn?: (lateMs: number, tookMs: number) => void) {
    this.#clock = clock;
    this.#onTurn = onTurn;
  }

  /** How many timers are due, and wait for a pause to end. */
  get waitingTurns(): number {
    return this.#heldBack.size;
  }

  /** A clock for one run or schedule. Its timers are late by as much as is owed to the others. */
  newClock(): Clock {
    const clock = this.#clock;
    let ownPause = NO_PAUSE;
    const after: Clock["after"] = (delayMs, callback) => {
      const dueAt = clock.now() + delayMs;
      const fire = (): void => {
        const startedAt = clock.now();
        const waitMs = Math.max(leftOf(ownPause, startedAt), leftOf(this.#pause, startedAt));
        if (waitMs > 0) {
          this.#heldBack.add(fire);
          cancel = clock.after(waitMs, fire);
          return;
        }
        this.#heldBack.delete(fire);
        callback();
        const endedAt = clock.now();
        ownPause = this.#account(startedAt, endedAt);
        this.#onTurn?.(Math.max(0, startedAt - dueAt), Math.max(0, endedAt - startedAt));
      };
      let cancel = clock.after(delayMs, fire);
      return () => {
        this.#heldBack.delete(fire);
        cancel();
      };
    };
    return { now: () => clock.now(), random: () => clock.random(), after };
  }

  /** Returns the pause that the caller owes for this work. */
  #account(startedAt: number, now: number): Pause {
    const tookMs = Math.min(now - startedAt, LONGEST_WORK_MS);
    if (tookMs < NOTICEABLE_MS) return NO_PAUSE;
    if ((this.#sincePauseMs += tookMs) >= LONG_MS) {
      this.#pause = { from: now, until: now + this.#sincePauseMs * PAUSE_SHARE };
      this.#sincePauseMs = 0;
    }
    if (tookMs < LONG_MS) return NO_PAUSE;
    const owedMs = leftOf(this.#lastOwnPause, startedAt) + tookMs / LONG_WORK_SHARE - tookMs;
    return (this.#lastOwnPause = { from: now, until: now + owedMs });
  }
}
