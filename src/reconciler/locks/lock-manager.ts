// Grants the locks that runs share. It stores nothing: each run records what it holds, and is restored from that.
import { type LockAnswer, type LockClaim, type LockRequest, PARALLELISM_LOCK } from "../../model/run/locks.ts";
import type { Clock } from "../../util/clock.ts";
import type { LockSession, OnAnswer, OpenLockSession } from "../ports.ts";
import type { FollowLimit } from "./limits.ts";
import type { LockEntry, LockOwner, LockTable } from "./lock-table.ts";
import { type Parallelism, ParallelismLimiter } from "./parallelism-limiter.ts";
import { SemaphoreTable } from "./semaphore-table.ts";

/** How long a restored run keeps its place in a queue without asking again. */
const EXPECTED_FOR_MS = 5 * 60_000;
/** How long those who ask wait for an unread run before they are told of it. */
const SILENT_FOR_MS = 60_000;

export interface LockManagerOptions {
  readonly clock: Pick<Clock, "after">;
  readonly followLimit: FollowLimit;
  readonly parallelism?: Parallelism;
}

interface RunLocks extends LockOwner {
  /** By holder. */
  readonly entries: Map<string, LockEntry>;
  onAnswer: OnAnswer | undefined;
  /** What it holds by a status that may lag. Its first session says what it truly holds. */
  restored?: readonly LockEntry[] | undefined;
}

export class LockManager {
  readonly #clock: LockManagerOptions["clock"];
  readonly #locks: SemaphoreTable;
  readonly #parallelism: ParallelismLimiter;
  readonly #runs = new Map<string, RunLocks>();
  /** Those that have asked since the last round. */
  readonly #asking = new Set<LockEntry>();
  readonly #answers = new WeakMap<LockEntry, LockAnswer>();
  /** By UID, the runs that may hold more than was restored, until their records have been read. */
  readonly #unread = new Map<string, LockOwner>();
  #serial = 0;
  #isOpen = false;
  #cancelRound: (() => void) | undefined;
  #cancelSilence: (() => void) | undefined;
  #cancelExpiry: (() => void) | undefined;

  constructor({ clock, followLimit, parallelism = {} }: LockManagerOptions) {
    this.#clock = clock;
    this.#locks = new SemaphoreTable(followLimit, () => this.#serveSoon());
    this.#parallelism = new ParallelismLimiter(parallelism);
  }

  /** Replaces all that is known of a run by what it has stored. `places` keep the queues' order over a restart. */
  restore(owner: LockOwner, holdings: readonly LockClaim[], places: readonly LockRequest[] = []): void {
    this.dismiss(owner);
    for (const place of places) this.#add(this.#runOf(owner), place, "expected");
    const restored = holdings.map((claim) => this.#add(this.#runOf(owner), claim, "held"));
    if (restored.length > 0) this.#runOf(owner).restored = restored;
  }

  /** Nobody is admitted until this run has opened a session, and so has said all that it holds. */
  awaitSession({ uid, namespace, name }: LockOwner): void {
    this.#unread.set(uid, { uid, namespace, name });
  }

  /** For a run that has been read, or never will be. */
  stopAwaiting({ uid }: LockOwner): void {
    if (!this.#unread.delete(uid)) return;
    this.#cancelSilence?.();
    this.#cancelSilence = undefined;
    this.#serveSoon();
  }

  /** Nobody is admitted before this, so call it once every run has been restored. */
  open(): void {
    this.#isOpen = true;
    this.#serveSoon();
    const known = [...this.#runs.values()].flatMap(({ entries }) => [...entries.values()]);
    const places = known.filter(({ state }) => state === "expected");
    if (places.length === 0) return;
    this.#cancelExpiry = this.#clock.after(EXPECTED_FOR_MS, () => places.forEach((place) => this.#remove(place)));
  }

  limitsParallelism(namespace: string): boolean {
    return this.#parallelism.appliesTo(namespace);
  }

  /** Undefined goes back to the limit that all namespaces have. */
  limitNamespace(namespace: string, limit: number | undefined): void {
    this.#parallelism.setLimit(namespace, limit);
    this.#serveSoon();
  }

  /** A run has one session at a time: a new one closes the last. */
  sessionsOf(owner: LockOwner): OpenLockSession {
    return (onAnswer) => this.#openSession(this.#runOf(owner), onAnswer);
  }

  /** Gives up all that a run holds or waits for. */
  dismiss(owner: LockOwner): void {
    this.stopAwaiting(owner);
    const run = this.#runs.get(owner.uid);
    if (!run) return;
    run.onAnswer = undefined;
    for (const entry of run.entries.values()) this.#remove(entry);
    this.#runs.delete(run.uid);
  }

  stop(): void {
    this.#isOpen = false;
    this.#cancelRound?.();
    this.#cancelExpiry?.();
    this.#cancelSilence?.();
    this.#locks.stop();
  }

  #openSession(run: RunLocks, listener: OnAnswer): LockSession {
    const withdraw = (): void => {
      for (const entry of run.entries.values()) if (entry.state === "waiting") this.#remove(entry);
    };
    withdraw();
    for (const entry of run.restored ?? []) this.#remove(entry);
    run.restored = undefined;
    this.stopAwaiting(run);
    const onAnswer: OnAnswer = (run.onAnswer = (holder, answer) => listener(holder, answer));
    const isCurrent = (): boolean => run.onAnswer === onAnswer;
    return {
      hold: (claim) => {
        if (isCurrent()) this.#add(run, claim, "held");
      },
      request: (request) => {
        if (isCurrent()) this.#request(run, request);
      },
      release: (holder) => {
        if (isCurrent()) this.#remove(run.entries.get(holder));
      },
      holders: () => [...run.entries.keys()],
      close: () => {
        if (!isCurrent()) return;
        run.onAnswer = undefined;
        withdraw();
      },
    };
  }

  #request(run: RunLocks, request: LockRequest): void {
    const known = run.entries.get(request.holder);
    const isHeld = known?.state === "held" && request.locks.every((lock) => known.locks.includes(lock));
    const isRepeated = known?.state === "waiting" && termsOf(known) === termsOf(request);
    const state = request.locks.length === 0 ? "held" : "waiting";
    this.#asking.add(isHeld || isRepeated ? known : this.#add(run, request, state));
    this.#serveSoon();
  }

  #add(run: RunLocks, claim: LockClaim & Partial<LockRequest>, state: LockEntry["state"]): LockEntry {
    const { holder, priority = 0, createdAt = 0 } = claim;
    const former = run.entries.get(holder);
    this.#remove(former);
    const serial = former?.serial ?? this.#serial++;
    const locks = [...new Set(claim.locks)];
    const entry = { owner: run, runName: run.name, holder, locks, priority, createdAt, serial, state };
    run.entries.set(holder, entry);
    this.#tableOf(entry).add(entry);
    this.#serveSoon();
    return entry;
  }

  #remove(entry: LockEntry | undefined): void {
    const run = entry && this.#runs.get(entry.owner.uid);
    if (!entry || run?.entries.get(entry.holder) !== entry) return;
    run.entries.delete(entry.holder);
    this.#asking.delete(entry);
    this.#tableOf(entry).remove(entry);
    this.#serveSoon();
  }

  /** Requests that arrive together are ranked together. */
  #serveSoon(): void {
    if (!this.#isOpen) return;
    if (this.#unread.size === 0) this.#cancelRound ??= this.#clock.after(0, () => this.#serve());
    else if (this.#asking.size > 0)
      this.#cancelSilence ??= this.#clock.after(SILENT_FOR_MS, () => this.#tellOfUnread());
  }

  #tellOfUnread(): void {
    this.#cancelSilence = undefined;
    const [unread] = this.#unread.values();
    if (!unread) return;
    const answer = { type: "undecided", unreadRun: `${unread.namespace}/${unread.name}` } as const;
    for (const entry of this.#asking) this.#deliver(entry, answer, true);
  }

  #serve(): void {
    this.#cancelRound = undefined;
    if (this.#unread.size > 0) return this.#serveSoon();
    const answers = new Map<LockEntry, LockAnswer>();
    const notify = (entry: LockEntry, answer: LockAnswer): void => void answers.set(entry, answer);
    this.#locks.serve(notify);
    this.#parallelism.serve(notify);
    const asking = new Set(this.#asking);
    this.#asking.clear();
    for (const entry of asking) {
      const answer = entry.state === "held" ? { type: "granted" as const } : this.#tableOf(entry).explain(entry);
      if (answer) notify(entry, answer);
    }
    for (const [entry, answer] of answers) this.#deliver(entry, answer, asking.has(entry));
  }

  #deliver(entry: LockEntry, answer: LockAnswer, wasAsked: boolean): void {
    const run = this.#runs.get(entry.owner.uid);
    if (run?.entries.get(entry.holder) !== entry) return;
    const last = this.#answers.get(entry);
    // A run stores each answer, so a change in the free count alone is not worth a write.
    const isOld =
      last?.type === "waiting" && answer.type === "waiting" && last.lock === answer.lock && last.limit === answer.limit;
    if (isOld && !wasAsked) return;
    if (!isOld) this.#answers.set(entry, answer);
    if (answer.type === "invalid") this.#remove(entry);
    run.onAnswer?.(entry.holder, isOld ? last : answer);
  }

  #runOf({ uid, namespace, name }: LockOwner): RunLocks {
    const run = this.#runs.get(uid) ?? { uid, namespace, name, entries: new Map(), onAnswer: undefined };
    this.#runs.set(uid, run);
    return run;
  }

  #tableOf({ locks }: LockEntry): LockTable {
    return locks[0] === PARALLELISM_LOCK ? this.#parallelism : this.#locks;
  }
}

function termsOf({ locks, priority }: LockRequest): string {
  return JSON.stringify([priority, ...new Set(locks)]);
}
