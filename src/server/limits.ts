// What a server takes on, at most. docs/server.md lists the same.
import { HTTPException } from "hono/http-exception";

const MIB = 1024 * 1024;

export const LIMITS = {
  /** More than etcd stores of one object. */
  bodyBytes: 4 * MIB,
  eventBytes: 2 * MIB,
  /** A page ends with the run that passes the second. */
  page: { runs: 1000, bytes: 16 * MIB },
  /** An integer `continue` costs as much as listing all that comes before it. */
  offset: 10_000,
  streams: { all: 2000, perCaller: 250 },
  downloads: { all: 64, perCaller: 16 },
  /** Those whose sender is not known yet, since a signature needs the whole body. */
  deliveries: { all: 128, perCaller: Infinity },
} as const;

const QUOTA_WORDS = { streams: "watches and logs", downloads: "downloads", deliveries: "unverified deliveries" };

export type QuotaName = keyof typeof QUOTA_WORDS;

/** Counts what is open at a time, so that one caller cannot take it all. */
export class Quota {
  readonly #what: string;
  readonly #limit: { readonly all: number; readonly perCaller: number };
  readonly #byCaller = new Map<string, number>();
  #used = 0;

  constructor(what: QuotaName) {
    this.#what = QUOTA_WORDS[what];
    this.#limit = LIMITS[what];
  }

  get used(): number {
    return this.#used;
  }

  /** Takes a place until the signal is aborted. */
  take(caller: string, until: AbortSignal): void {
    const { all, perCaller } = this.#limit;
    const isOwn = (this.#byCaller.get(caller) ?? 0) >= perCaller;
    if (isOwn || this.#used >= all) {
      const who = isOwn ? `you have ${perCaller}` : `the server has ${all}`;
      throw new HTTPException(429, {
        message: `${who} ${this.#what} open, which is the limit. Try again once one has ended.`,
      });
    }
    if (until.aborted) return;
    this.#count(caller, 1);
    until.addEventListener("abort", () => this.#count(caller, -1));
  }

  #count(caller: string, change: number): void {
    const count = (this.#byCaller.get(caller) ?? 0) + change;
    if (count === 0) this.#byCaller.delete(caller);
    else this.#byCaller.set(caller, count);
    this.#used += change;
  }
}
