// One unbroken time as the leader. Once it has ended it never resumes.
import { hasStatus } from "../../../kube/api-error.ts";
import { pause } from "../../../util/clock.ts";
import { messageOf } from "../../../util/errors.ts";
import type { Logger } from "../../../util/logger.ts";
import type { Lease, LeaseRecord } from "./lease-record.ts";
import type { ElectionClock, LeaseTiming } from "./timing.ts";

/** A renewal that is under way can land between the read and the write. */
const RELEASE_ATTEMPTS = 3;

export interface Candidacy {
  readonly record: LeaseRecord;
  readonly identity: string;
  readonly timing: LeaseTiming;
  readonly clock: ElectionClock;
  readonly log: Logger;
}

/** When a claim was sent. A standby starts counting later than this, when it sees the claim. */
export interface Moment {
  readonly monotonic: number;
  readonly wall: number;
}

export function momentOf(clock: ElectionClock): Moment {
  return { monotonic: clock.monotonic(), wall: clock.now() };
}

export class Term {
  readonly #candidacy: Candidacy;
  readonly #ending = new AbortController();
  #renewedAt: Moment;

  constructor(candidacy: Candidacy, lease: Lease, claimedAt: Moment) {
    this.#candidacy = candidacy;
    this.#renewedAt = claimedAt;
    void this.#keepRenewing(lease);
    void this.#awaitExpiry();
  }

  /** Its reason says why, in words. */
  get ended(): AbortSignal {
    return this.#ending.signal;
  }

  /** Ask before each request: in a process that was frozen, other work can come before the timer that ends the term. */
  isHeld(): boolean {
    if (this.#remainingMs() <= 0) this.#ending.abort("the lease could not be renewed in time");
    return !this.ended.aborted;
  }

  /** Ends the term, and then lets a standby take over without waiting. */
  async release(): Promise<void> {
    const { record, identity, log } = this.#candidacy;
    this.#ending.abort("the lease was released");
    for (let attempt = 1; ; attempt++) {
      try {
        const lease = await record.read();
        if (lease?.spec.holderIdentity === identity) await record.vacate(lease);
        return;
      } catch (error) {
        if (hasStatus(error, 409) && attempt < RELEASE_ATTEMPTS) continue;
        return log.warn({ error: messageOf(error) }, "could not release the lease; it will expire");
      }
    }
  }

  #remainingMs(): number {
    const { clock, timing } = this.#candidacy;
    // The monotonic clock stands still while a machine sleeps. The wall clock can only make the term shorter.
    const { monotonic, wall } = this.#renewedAt;
    return timing.tenureMs - Math.max(clock.monotonic() - monotonic, clock.now() - wall);
  }

  async #awaitExpiry(): Promise<void> {
    while (this.isHeld()) await pause(this.#candidacy.clock, this.#remainingMs(), this.ended);
  }

  async #keepRenewing(first: Lease): Promise<void> {
    const { record, identity, timing, clock, log } = this.#candidacy;
    let written: Lease | undefined = first;
    let triedAt = this.#renewedAt.monotonic;
    for (;;) {
      // A slow answer has used up some of the term, so it must not put off the next renewal as well.
      await pause(clock, Math.max(0, triedAt + timing.intervalMs - clock.monotonic()), this.ended);
      if (!this.isHeld()) return;
      triedAt = clock.monotonic();
      try {
        const seen: Lease | undefined = written ?? (await record.read());
        if (seen && seen.spec.holderIdentity !== identity) this.#ending.abort("the lease was taken");
        if (!this.isHeld()) return;
        const sentAt = momentOf(clock);
        written = await record.claim(seen, identity, timing.durationMs, sentAt.wall);
        if (this.isHeld()) this.#renewedAt = sentAt;
      } catch (error) {
        written = undefined;
        if (this.isHeld()) log.warn({ error: messageOf(error) }, "could not renew the lease");
      }
    }
  }
}
