// Every live run, in memory, for all callers' lists and watches. It checks nobody's rights.
import { deflateRawSync, inflateRawSync } from "node:zlib";
import type { FeedListener, RunFeed } from "../../backends/host.ts";
import { matchesQuery, newestFirst, type RunHeading, type RunQuery } from "../../model/run/query.ts";
import type { StoredRun } from "../../model/run/stored-run.ts";
import { UnavailableError, UsageError } from "../../model/service-errors.ts";
import { messageOf } from "../../util/errors.ts";
import { Bell, sleep } from "../../util/waiting.ts";

const LISTING_PATIENCE_MS = 10_000;
const POLL_MS = 100;
/** A watch can be resumed, or left unread, for as long as no more runs than this have gone. */
const MAX_DEPARTURES_KEPT = 1000;

export interface IndexedRun extends RunHeading {
  readonly version: number;
  /** The version at which it was first seen. */
  readonly firstVersion: number;
  /** Its JSON, deflated. A string has none of the slack that zlib leaves in a buffer. */
  readonly packed: string;
}

export interface RunChange {
  readonly type: "ADDED" | "MODIFIED" | "DELETED";
  readonly run: IndexedRun;
}

/** Hears of one run's change. `isThere` is false if `after` is its last state. */
type Watcher = (before: IndexedRun | undefined, after: IndexedRun, isThere: boolean) => void;

export class RunIndex implements FeedListener {
  readonly #feed: RunFeed;
  readonly #onError: (error: unknown) => void;
  readonly #runs = new Map<string, IndexedRun>();
  readonly #watchers = new Set<Watcher>();
  readonly #departures: IndexedRun[] = [];
  readonly #listed = new AbortController();
  /** UIDs. Unset after a run has come or gone. */
  #order: string[] | undefined;
  /** No departure after this version has been forgotten. */
  #horizon = 0;
  #hasStarted = false;
  #isPolling = false;
  #lastError: unknown;

  constructor(feed: RunFeed, onError: (error: unknown) => void) {
    this.#feed = feed;
    this.#onError = onError;
  }

  get size(): number {
    return this.#runs.size;
  }

  get version(): number {
    return this.#feed.version;
  }

  get hasListed(): boolean {
    return this.#listed.signal.aborted;
  }

  /** Resolves once it knows every run. The feed starts at the first call. */
  async ready(): Promise<void> {
    if (!this.#hasStarted) this.#feed.start(this, (error) => this.#onError((this.#lastError = error)));
    this.#hasStarted = true;
    await this.#feed.poll?.();
    await sleep(LISTING_PATIENCE_MS, this.#listed.signal);
    if (this.hasListed) return;
    const why = this.#lastError === undefined ? "" : `: ${messageOf(this.#lastError)}`;
    throw new UnavailableError(`the server has not been able to list the runs yet${why}`);
  }

  has(uid: string): boolean {
    return this.#runs.has(uid);
  }

  get(uid: string): IndexedRun | undefined {
    return this.#runs.get(uid);
  }

  /** Newest first. */
  select(query: RunQuery, limit = Infinity): IndexedRun[] {
    this.#order ??= [...this.#runs.values()].sort(newestFirst).map(({ uid }) => uid);
    const found: IndexedRun[] = [];
    for (const uid of this.#order) {
      const run = this.#runs.get(uid);
      if (run && matchesQuery(query, run) && found.push(run) >= limit) break;
    }
    return found;
  }

  unpack({ packed }: IndexedRun, options: { withNodes: boolean }): StoredRun {
    return this.#feed.read(inflateRawSync(Buffer.from(packed, "latin1")).toString(), options);
  }

  /** Throws if a watch from that version could miss a run's departure. */
  checkVersion(since: number | undefined): void {
    if (since === undefined || since >= this.#horizon) return;
    throw new UsageError(`resourceVersion ${since} is too old. List again, and watch from there.`);
  }

  /** The changes since that version, which for 0 adds every run, and then each later one. A slow reader gets only the latest. */
  async *watch(query: RunQuery, since: number, signal: AbortSignal): AsyncGenerator<RunChange[]> {
    const bell = new Bell();
    const pending = new Map<string, RunChange>();
    const watcher: Watcher = (before, run, isThere) => {
      const earlier = pending.get(run.uid)?.type;
      const [was, is] = [before !== undefined && matchesQuery(query, before), isThere && matchesQuery(query, run)];
      if (!was && !is) return;
      pending.set(run.uid, { type: !is ? "DELETED" : was && earlier !== "ADDED" ? "MODIFIED" : "ADDED", run });
      if (pending.size > this.size + MAX_DEPARTURES_KEPT) this.#watchers.delete(watcher);
      bell.ring();
    };
    const isMissed = (run: IndexedRun): boolean => run.version > since && matchesQuery(query, run);
    this.#watchers.add(watcher);
    void this.#keepPolling();
    try {
      yield [
        ...(since > 0 ? this.#departures.filter(isMissed) : []).map((run): RunChange => ({ type: "DELETED", run })),
        ...this.select(query)
          .filter(isMissed)
          .map((run): RunChange => ({ type: run.firstVersion > since ? "ADDED" : "MODIFIED", run })),
      ];
      for (await bell.heard(signal); !signal.aborted; await bell.heard(signal)) {
        if (!this.#watchers.has(watcher)) throw new UsageError("this watch has fallen too far behind. List again.");
        const changes = [...pending.values()];
        pending.clear();
        yield changes;
      }
    } finally {
      this.#watchers.delete(watcher);
    }
  }

  changed(heading: RunHeading, version: number, object: object): void {
    const before = this.#runs.get(heading.uid);
    if (before?.version === version) return;
    const packed = deflateRawSync(JSON.stringify(object), { level: 1 }).toString("latin1");
    const run = { ...heading, version, firstVersion: before?.firstVersion ?? version, packed };
    this.#runs.set(run.uid, run);
    if (!before) this.#order = undefined;
    for (const watcher of this.#watchers) watcher(before, run, true);
  }

  gone(uid: string): void {
    const before = this.#runs.get(uid);
    if (!before) return;
    const last = { ...before, version: this.version };
    this.#runs.delete(uid);
    if (this.#departures.push(last) > MAX_DEPARTURES_KEPT) this.#horizon = this.#departures.shift()?.version ?? 0;
    for (const watcher of this.#watchers) watcher(before, last, false);
  }

  listed(uids: ReadonlySet<string>): void {
    for (const uid of this.#runs.keys()) if (!uids.has(uid)) this.gone(uid);
    if (!this.hasListed) this.#horizon = this.version;
    this.#listed.abort();
  }

  async #keepPolling(): Promise<void> {
    if (this.#isPolling || !this.#feed.poll) return;
    this.#isPolling = true;
    while (this.#watchers.size > 0) {
      const startedAt = performance.now();
      await this.#feed.poll().catch(this.#onError);
      // A large home is looked at less often, so that this takes a fifth of a core at most.
      await sleep(Math.max(POLL_MS, 4 * (performance.now() - startedAt)), new AbortController().signal);
    }
    this.#isPolling = false;
  }
}
