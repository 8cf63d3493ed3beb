// Shows the stored run to other clients. That costs as much as the run is large, so it is paced, and no action waits
// for it unless the engine has announced a change.
import type { RunRecord } from "../engine/state/record.ts";
import type { ActionErrorKind } from "../model/effects.ts";
import { isFinal } from "../model/run/stored-run.ts";
import { type BackoffPolicy, backoffMs } from "../util/backoff.ts";
import { type Clock, EarliestTimer } from "../util/clock.ts";
import type { Logger } from "../util/logger.ts";
import { describeFailure, type Projection } from "./ports.ts";

/** How far clients may be behind. The longest leaves a second for the write itself. */
const LAG_MS = { shortest: 1000, longest: 9000 };
/** What one run may write in a millisecond. etcd keeps every recent version of an object. */
const BYTES_PER_MS = 50;
/** In writes of the record. A busy API server is asked less often. */
const LAG_IN_WRITES = 20;
/** The end waits for a cleanup that takes only a call or two, so that one write shows both. */
const END_LAG = { writes: 4, shortestMs: 50, longestMs: 1000 };

export interface ProjectorOptions {
  readonly record: RunRecord;
  readonly project: () => Promise<Projection>;
  readonly clock: Clock;
  readonly log: Logger;
  readonly backoff: BackoffPolicy;
  readonly onShown: () => void;
  /** After `conflict` this projector writes no more. */
  readonly onRefused: (kind: ActionErrorKind, message: string) => void;
}

export class Projector {
  readonly #options: ProjectorOptions;
  readonly #timer: EarliestTimer;
  #shownRevision = 0;
  #storedRevision = 0;
  #writeMs = 0;
  #bytes = 0;
  /** Since when the run has differed from what is shown. */
  #changedAt: number | undefined;
  /** When its end was stored, until that is shown. */
  #endedAt: number | undefined;
  #isEndShown = false;
  #projecting: Promise<void> | undefined;
  #notBefore = 0;
  #failures = 0;
  #isClosed = false;

  constructor(options: ProjectorOptions) {
    this.#options = options;
    this.#timer = new EarliestTimer(options.clock);
  }

  get isProjecting(): boolean {
    return this.#projecting !== undefined;
  }

  get isUpToDate(): boolean {
    return this.#shownRevision === this.#options.record.revision;
  }

  /** Whether clients wait for what the run now is. Admission is over in a moment, or else is no news. */
  get isAwaited(): boolean {
    const { phase } = this.#options.record.status;
    return isFinal(phase) ? !this.#isEndShown : phase !== "Pending" && this.#firstUnshown < Infinity;
  }

  /** The latest revision that actions may rest on. */
  get usableRevision(): number {
    return Math.min(this.#storedRevision, this.#firstUnshown - 1);
  }

  get #firstUnshown(): number {
    return this.#options.record.firstUnshown(this.#shownRevision);
  }

  stored(revision: number, writeMs: number): void {
    const { record, clock } = this.#options;
    this.#storedRevision = revision;
    this.#writeMs = writeMs;
    if (isFinal(record.status.phase) && !this.#isEndShown) this.#endedAt ??= clock.now();
  }

  /** To be called after each reconcile. A reconcile follows each write. */
  request(): void {
    if (this.#isClosed || this.#projecting || this.isUpToDate) return;
    const { clock } = this.#options;
    this.#changedAt ??= clock.now();
    if (this.#storedRevision <= this.#shownRevision) return;
    this.#timer.schedule(this.#dueAt(), () => {
      if (clock.now() < this.#dueAt()) this.request();
      else this.#projecting = this.#project();
    });
  }

  /** Writes no more, and resolves when the write under way has had its answer. */
  async close(): Promise<void> {
    this.#isClosed = true;
    this.#timer.cancel();
    await this.#projecting;
  }

  #dueAt(): number {
    if (this.#firstUnshown <= this.#storedRevision) return this.#notBefore;
    const lagMs = clamp(
      Math.max(this.#bytes / BYTES_PER_MS, LAG_IN_WRITES * this.#writeMs),
      LAG_MS.shortest,
      LAG_MS.longest,
    );
    const endLagMs = clamp(END_LAG.writes * this.#writeMs, END_LAG.shortestMs, END_LAG.longestMs);
    const dueAt = Math.min((this.#changedAt ?? 0) + lagMs, (this.#endedAt ?? Infinity) + endLagMs);
    return Math.max(dueAt, this.#notBefore);
  }

  async #project(): Promise<void> {
    const { record, project, clock, log, backoff, onShown, onRefused } = this.#options;
    const revision = this.#storedRevision;
    const startedAt = clock.now();
    const result = await project().catch(describeFailure);
    this.#projecting = undefined;
    if (this.#isClosed) return;
    if ("kind" in result) {
      this.#isClosed = result.kind === "conflict";
      if (!this.#isClosed) log.warn({ error: result.message }, "could not write the run's status; trying again");
      this.#notBefore = clock.now() + backoffMs(backoff, ++this.#failures, clock.random());
      return onRefused(result.kind, result.message);
    }
    record.run.metadata.resourceVersion = result.resourceVersion;
    this.#shownRevision = revision;
    this.#bytes = result.bytes;
    this.#failures = 0;
    this.#changedAt = this.isUpToDate ? undefined : startedAt;
    this.#isEndShown = result.hasEnded;
    if (result.hasEnded) this.#endedAt = undefined;
    onShown();
  }
}

function clamp(value: number, least: number, most: number): number {
  return Math.min(Math.max(value, least), most);
}
