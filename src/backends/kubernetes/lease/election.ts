// Waits for the lease. A holder counts as dead when its record has not changed for as long as it asked for, by our own
// monotonic clock, so the clocks of two machines are never compared.
import { randomBytes } from "node:crypto";
import { hostname } from "node:os";
import { hasStatus } from "../../../kube/api-error.ts";
import { KubeClient } from "../../../kube/client.ts";
import { Informer } from "../../../kube/informer.ts";
import { LEASES } from "../../../kube/resources.ts";
import type { Transport } from "../../../kube/transport.ts";
import { DEFAULT_BACKOFF } from "../../../util/backoff.ts";
import { pause } from "../../../util/clock.ts";
import { messageOf } from "../../../util/errors.ts";
import type { Logger } from "../../../util/logger.ts";
import { systemClock } from "../../../util/system-clock.ts";
import { type Lease, type LeasePlace, LeaseRecord } from "./lease-record.ts";
import { type Candidacy, momentOf, Term } from "./term.ts";
import { type ElectionClock, timingOf } from "./timing.ts";

export interface ElectionOptions {
  readonly transport: Transport;
  readonly place: LeasePlace;
  readonly durationMs: number;
  readonly log: Logger;
  readonly clock?: ElectionClock;
  readonly identity?: string;
}

export class Election {
  readonly identity: string;
  readonly transport: Transport;
  /** Its own, so that no queue or rate limit comes between the leader and its lease. */
  readonly #client: KubeClient;
  readonly #place: LeasePlace;
  readonly #candidacy: Candidacy;
  #sighting: { lease: Lease; since: number } | undefined;
  #isInTouch = false;

  constructor({ transport, place, durationMs, log, clock = realClock(), identity = newIdentity() }: ElectionOptions) {
    const timing = timingOf(durationMs);
    this.identity = identity;
    this.transport = transport;
    this.#client = new KubeClient(transport, clock, { requestTimeoutMs: timing.requestTimeoutMs });
    this.#place = place;
    this.#candidacy = { record: new LeaseRecord(this.#client, place), identity, timing, clock, log };
  }

  /** Whether the last look at the lease got an answer. */
  get isInTouch(): boolean {
    return this.#isInTouch;
  }

  /** Who had the lease at the last look. */
  get holder(): string | undefined {
    return this.#sighting?.lease.spec.holderIdentity || undefined;
  }

  /** One try. Rejects if the lease cannot be read or written. */
  async attempt(): Promise<Term | undefined> {
    const { record, identity, timing, clock } = this.#candidacy;
    try {
      const lease = await record.read();
      this.#isInTouch = true;
      if (lease) this.#sight(lease);
      if (this.#waitMs() > 0) return undefined;
      const sentAt = momentOf(clock);
      const claimed = await record.claim(lease, identity, timing.durationMs, sentAt.wall);
      this.#sight(claimed);
      return new Term(this.#candidacy, claimed, sentAt);
    } catch (error) {
      // Another candidate was quicker.
      if (hasStatus(error, 409)) return undefined;
      this.#isInTouch = false;
      throw error;
    }
  }

  /** Tries until it leads, or until the signal. A claim that is under way then is seen through, so it can be released. */
  async win(signal: AbortSignal): Promise<Term | undefined> {
    const { timing, clock, log } = this.#candidacy;
    let news = new AbortController();
    const wake = (): void => news.abort();
    const watch = this.#watch(wake);
    signal.addEventListener("abort", wake);
    try {
      while (!signal.aborted) {
        news = new AbortController();
        const term = await this.attempt().catch((error: unknown) => {
          log.warn({ error: messageOf(error) }, "could not reach the lease");
          return undefined;
        });
        if (term) return term;
        await pause(clock, Math.min(this.#waitMs() || Infinity, timing.intervalMs), news.signal);
      }
      return undefined;
    } finally {
      signal.removeEventListener("abort", wake);
      watch.stop();
    }
  }

  #sight(lease: Lease): void {
    const { identity, clock, log } = this.#candidacy;
    if (lease.metadata.resourceVersion === this.#sighting?.lease.metadata.resourceVersion) return;
    const leader = lease.spec.holderIdentity;
    if (leader && leader !== identity && leader !== this.holder) log.info({ leader }, "standing by");
    this.#sighting = { lease, since: clock.monotonic() };
  }

  /** A lease that someone has deleted is waited out too, since its holder does not know yet. */
  #waitMs(): number {
    const { identity, timing, clock } = this.#candidacy;
    if (!this.#sighting || this.holder === undefined || this.holder === identity) return 0;
    const { lease, since } = this.#sighting;
    const durationMs = (lease.spec.leaseDurationSeconds ?? timing.durationMs / 1000) * 1000;
    return Math.max(0, since + durationMs - clock.monotonic());
  }

  /** Only makes a hand-over prompt. If it fails, the regular looks do the same a moment later, and report the trouble. */
  #watch(wake: () => void): Informer {
    const ignore = (): void => undefined;
    const watch = new Informer({
      client: this.#client,
      clock: this.#candidacy.clock,
      backoff: DEFAULT_BACKOFF,
      collection: { resource: LEASES, namespace: this.#place.namespace },
      selectors: { fieldSelector: `metadata.name=${this.#place.name}` },
      onChanged: wake,
      onGone: wake,
      onListed: ignore,
      onError: ignore,
    });
    void watch.start();
    return watch;
  }
}

/** With a random part, since a restarted container has the same host name and must not inherit the lease. */
function newIdentity(): string {
  return `${hostname()}_${randomBytes(4).toString("hex")}`;
}

function realClock(): ElectionClock {
  return { ...systemClock, monotonic: () => performance.now() };
}
