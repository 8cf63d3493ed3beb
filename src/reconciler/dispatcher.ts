// Carries out a run's effects: none before the state that it rests on is stored, one at a time for each subject, and
// each again, with backoff, for as long as the engine wants it.
import type { Action, ActionErrorKind, Effect, Subject } from "../model/effects.ts";
import { backoffMs, type BackoffPolicy } from "../util/backoff.ts";
import type { Clock } from "../util/clock.ts";
import { Queue } from "../util/queue.ts";
import { QuotaQueue } from "./quota-queue.ts";

/** For each run, so that a wide one leaves room for the others. */
const MAX_ACTIONS_AT_ONCE = 32;
/** How long to wait for a watch event that would make the action needless. */
const WATCH_LAG_MS = 2000;

/** Never rejects. Resolves to the kind of error, if the action failed. */
export type Perform = (subject: Subject, action: Action) => Promise<ActionErrorKind | undefined>;

interface Entry {
  readonly subject: Subject;
  /** Unset from the moment it is taken until the engine asks again. */
  effect?: Effect | undefined;
  isQueued?: boolean;
  isUnderWay?: boolean;
  /** How often in a row this type of action has been tried, and when it may be tried next. */
  retries?: { type: Action["type"]; tries: number; notBefore: number } | undefined;
  cancelTimer?: (() => void) | undefined;
}

export class Dispatcher {
  readonly #clock: Clock;
  readonly #backoff: BackoffPolicy;
  readonly #perform: Perform;
  readonly #entries = new Map<Subject, Entry>();
  readonly #awaitingStore = new Set<Entry>();
  readonly #awaitingQuota: QuotaQueue<Entry>;
  /** Work that has begun is finished before more is created. */
  readonly #ready = { others: new Queue<Entry>(), creates: new Queue<Entry>() };
  #relist: Entry | undefined;
  #storedRevision = 0;
  #underWay = 0;
  #createsUnderWay = 0;

  constructor(clock: Clock, backoff: BackoffPolicy, perform: Perform) {
    this.#clock = clock;
    this.#backoff = backoff;
    this.#perform = perform;
    this.#awaitingQuota = new QuotaQueue(clock, backoff, (entry) => {
      entry.retries = undefined;
      this.#place(entry);
      this.#pump();
    });
  }

  get isAwaitingStore(): boolean {
    return this.#awaitingStore.size > 0;
  }

  get isCreating(): boolean {
    return this.#createsUnderWay > 0;
  }

  /** Whether many actions that need no write are still queued. */
  get hasBacklog(): boolean {
    return this.#ready.others.size + this.#ready.creates.size > MAX_ACTIONS_AT_ONCE;
  }

  update(effects: Iterable<readonly [Subject, Effect | undefined]>): void {
    for (const [subject, effect] of effects) {
      const entry = this.#entries.get(subject) ?? { subject };
      this.#entries.set(subject, entry);
      entry.effect = effect;
      this.#place(entry);
    }
    this.#pump();
  }

  stored(revision: number): void {
    this.#storedRevision = revision;
    for (const entry of Array.from(this.#awaitingStore)) this.#place(entry);
    this.#pump();
  }

  /** Withdraws every effect, for an engine that is thrown away. */
  reset(): void {
    this.#storedRevision = 0;
    this.#awaitingQuota.clear();
    this.update(Array.from(this.#entries.keys(), (subject) => [subject, undefined]));
  }

  /** Something has given up its share of a quota. */
  quotaFreed(): void {
    this.#awaitingQuota.freed();
  }

  /** Puts an entry in the queue for whatever it must wait for. */
  #place(entry: Entry): void {
    entry.cancelTimer?.();
    entry.cancelTimer = undefined;
    this.#awaitingStore.delete(entry);
    if (entry.isUnderWay) return;
    const { effect } = entry;
    if (effect?.action.type !== "create") this.#awaitingQuota.leave(entry);
    if (this.#awaitingQuota.has(entry)) return;
    if (!effect) {
      if (!entry.isQueued) this.#entries.delete(entry.subject);
      return;
    }
    if (effect.afterRevision > this.#storedRevision) return void this.#awaitingStore.add(entry);

    const { action } = effect;
    const now = this.#clock.now();
    if (entry.retries?.type !== action.type) {
      const waitsForWatch = action.type === "confirm" || (action.type === "unprotect" && action.patient);
      entry.retries = { type: action.type, tries: 0, notBefore: waitsForWatch ? now + WATCH_LAG_MS : now };
    }
    if (now < entry.retries.notBefore) {
      entry.cancelTimer = this.#clock.after(entry.retries.notBefore - now, () => {
        this.#place(entry);
        this.#pump();
      });
    } else if (action.type === "relist" && this.isCreating) {
      // It could miss what those creates make.
      this.#relist = entry;
    } else if (!entry.isQueued) {
      entry.isQueued = true;
      this.#ready[action.type === "create" ? "creates" : "others"].push(entry);
    }
  }

  #pump(): void {
    while (this.#underWay < MAX_ACTIONS_AT_ONCE) {
      const entry = this.#ready.others.shift() ?? this.#ready.creates.shift();
      if (!entry) return;
      entry.isQueued = false;
      // It may have been replaced or withdrawn while it was queued.
      const isWaiting = entry.cancelTimer !== undefined || this.#awaitingStore.has(entry) || entry === this.#relist;
      if (!entry.effect) this.#place(entry);
      else if (!isWaiting) void this.#start(entry, entry.effect.action);
    }
  }

  async #start(entry: Entry, action: Action): Promise<void> {
    const creates = action.type === "create" ? 1 : 0;
    entry.isUnderWay = true;
    this.#underWay++;
    this.#createsUnderWay += creates;
    const error = await this.#perform(entry.subject, action);
    this.#underWay--;
    this.#createsUnderWay -= creates;

    const tries = (entry.retries?.tries ?? 0) + 1;
    const notBefore = this.#clock.now() + backoffMs(this.#backoff, tries, this.#clock.random());
    entry.retries = { type: action.type, tries, notBefore };
    entry.isUnderWay = false;
    // The engine has the result, and says in its next reconcile what it wants now.
    entry.effect = undefined;
    if (action.type === "create" && error === "quota") this.#awaitingQuota.join(entry, action.manifest);
    if (action.type === "create" && !error) this.#awaitingQuota.admitted(action.manifest);

    const relist = this.isCreating ? undefined : this.#relist;
    if (relist) {
      this.#relist = undefined;
      this.#place(relist);
    }
    this.#pump();
  }
}
