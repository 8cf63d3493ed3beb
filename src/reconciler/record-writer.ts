// Stores an engine's changes in the run's record. They are gathered: one write is under way at a time, and only one that
// something waits for is hurried.
import type { RunRecord } from "../engine/state/record.ts";
import type { ActionErrorKind } from "../model/effects.ts";
import { backoffMs, type BackoffPolicy } from "../util/backoff.ts";
import { type Clock, EarliestTimer } from "../util/clock.ts";
import type { Logger } from "../util/logger.ts";
import { describeFailure, type RunStore } from "./ports.ts";

const DELAY_MS = {
  /** An action waits for it. */
  urgent: 0,
  /** An action waits for it, but a create that is under way will ask for another write in a moment. */
  soon: 100,
  /** Only people wait for it, or there is plenty else to do meanwhile. */
  idle: 1000,
};

/** After a write that was this slow, the next one waits for a lull in the changes, so that fewer are needed. */
const SLOW_WRITE_MS = { from: 100, countedUpTo: 2000 };
/** As multiples of the time that the slow write took. */
const LULL = { length: 0.1, longestWait: 2 };

export type Urgency = keyof typeof DELAY_MS;

export interface RecordWriterOptions {
  readonly record: RunRecord;
  readonly store: RunStore;
  readonly clock: Clock;
  readonly log: Logger;
  readonly backoff: BackoffPolicy;
  readonly onStored: (revision: number, changedKeys: ReadonlySet<string>, tookMs: number) => void;
  /** In place of `onStored`, for a write that went through after this writer was closed. */
  readonly onStoredLate: (revision: number) => void;
  /** The write failed. After `conflict` or `too-large` this writer writes no more. */
  readonly onRefused: (kind: ActionErrorKind, message: string) => void;
}

export class RecordWriter {
  readonly #options: RecordWriterOptions;
  readonly #timer: EarliestTimer;
  #storedRevision = 0;
  #unsavedKeys = new Set<string>();
  #writing: Promise<void> | undefined;
  #notBefore = 0;
  #slowWriteMs = 0;
  #askedAt = 0;
  /** Set while a write that is due waits for a lull. */
  #waitsUntil: number | undefined;
  #failures = 0;
  #isClosed = false;

  constructor(options: RecordWriterOptions) {
    this.#options = options;
    this.#timer = new EarliestTimer(options.clock);
  }

  get storedRevision(): number {
    return this.#storedRevision;
  }

  get isWriting(): boolean {
    return this.#writing !== undefined;
  }

  get isUpToDate(): boolean {
    return this.#storedRevision === this.#options.record.revision;
  }

  /** To be called after each reconcile. A reconcile follows each write. */
  request(urgency: Urgency): void {
    if (this.#isClosed || this.#writing || this.isUpToDate) return;
    this.#askedAt = this.#options.clock.now();
    const dueAt = Math.max(this.#askedAt + DELAY_MS[urgency], this.#notBefore);
    this.#timer.schedule(dueAt, () => this.#writeInLull());
  }

  /** Writes no more, and resolves when the write under way has had its answer. */
  async close(): Promise<void> {
    this.#isClosed = true;
    this.#timer.cancel();
    await this.#writing;
  }

  #writeInLull(): void {
    const now = this.#options.clock.now();
    this.#waitsUntil ??= now + LULL.longestWait * this.#slowWriteMs;
    const dueAt = Math.min(this.#askedAt + LULL.length * this.#slowWriteMs, this.#waitsUntil);
    if (dueAt > now) return this.#timer.schedule(dueAt, () => this.#writeInLull());
    this.#waitsUntil = undefined;
    this.#writing = this.#write();
  }

  async #write(): Promise<void> {
    const { record, store, clock, log, backoff, onStored, onStoredLate, onRefused } = this.#options;
    const { revision } = record;
    const changedKeys = this.#unsavedKeys;
    for (const id of record.takeChangedKeys()) changedKeys.add(id);
    const startedAt = clock.now();
    // As an async function this calls the store at once, and turns what it throws into a rejection.
    const save = async (): Promise<string | undefined> => store.save(record.run, changedKeys);
    const result = await save().catch(describeFailure);
    this.#writing = undefined;
    if (this.#isClosed) return typeof result === "object" ? undefined : onStoredLate(revision);

    if (typeof result !== "object") {
      if (result !== undefined) record.run.metadata.resourceVersion = result;
      this.#storedRevision = revision;
      this.#unsavedKeys = new Set();
      this.#failures = 0;
      const tookMs = clock.now() - startedAt;
      this.#slowWriteMs = tookMs < SLOW_WRITE_MS.from ? 0 : Math.min(tookMs, SLOW_WRITE_MS.countedUpTo);
      return onStored(revision, changedKeys, tookMs);
    }
    if (result.kind === "conflict" || result.kind === "too-large") this.#isClosed = true;
    else log.warn({ error: result.message }, "could not store the run; trying again");
    this.#notBefore = clock.now() + backoffMs(backoff, ++this.#failures, clock.random());
    onRefused(result.kind, result.message);
  }
}
