// Keeps the locks that runs share. It stores nothing: each run records what it holds, and a new lock manager is told that.
import { type LockAnswer, type LockClaim, type LockRequest, TURN } from "../../model/run/locks.ts";
import type { Clock } from "../../util/clock.ts";
import type { LockSession, OpenLockSession } from "../shared-ports.ts";
import type { FollowLimit } from "./limits.ts";
import type { LockTable, LockOwner, LockEntry } from "./lock-table.ts";
import { type Parallelism, ParallelismLimiter } from "./parallelism-limiter.ts";
import { SemaphoreTable } from "./semaphore-table.ts";

/** How long places are kept after a restart, so that a run which cannot be read holds up nobody for ever. */
const PLACES_KEPT_MS = 5 * 60_000;

export interface LockManagerOptions {
  readonly clock: Pick<Clock, "after">;
  readonly followLimit: FollowLimit;
  readonly parallelism?: Parallelism;
}

type OnAnswer = Parameters<OpenLockSession>[0];

interface Account extends LockOwner {
  /** By holder. */
  readonly entries: Map<string, LockEntry>;
  onAnswer: OnAnswer | undefined;
}

export class LockManager {
  readonly #clock: LockManagerOptions["clock"];
  readonly #locks: SemaphoreTable;
  readonly #turns: ParallelismLimiter;
  readonly #accounts = new Map<string, Account>();
  /** Those that have asked since the last round. */
  readonly #asking = new Set<LockEntry>();
  readonly #answers = new WeakMap<LockEntry, LockAnswer>();
  #serial = 0;
  #isOpen = false;
  #cancelRound: (() => void) | undefined;
  #cancelLapse: (() => void) | undefined;

  constructor({ clock, followLimit, parallelism = {} }: LockManagerOptions) {
    this.#clock = clock;
    this.#locks = new SemaphoreTable(followLimit, () => this.#serveSoon());
    this.#turns = new ParallelismLimiter(parallelism);
  }

  /** Replaces all that is known of a run by what it has stored. Places keep the order of the lines over a restart. */
  restore(owner: LockOwner, holdings: readonly LockClaim[], places: readonly LockRequest[] = []): void {
    this.dismiss(owner);
    for (const place of places) this.#issue(this.#accountOf(owner), place, "expected");
    for (const claim of holdings) this.#issue(this.#accountOf(owner), claim, "held");
  }

  /** Nobody is admitted before this, so call it once every run has been restored. */
  open(): void {
    this.#isOpen = true;
    this.#serveSoon();
    const places = [...this.#accounts.values()].flatMap(({ entries }) => [...entries.values()]).filter(isPlace);
    if (places.length === 0) return;
    this.#cancelLapse = this.#clock.after(PLACES_KEPT_MS, () => places.forEach((place) => this.#void(place)));
  }

  /** A run has one session at a time: a new one closes the last. */
  sessionsOf(owner: LockOwner): OpenLockSession {
    return (onAnswer) => this.#openSession(this.#accountOf(owner), onAnswer);
  }

  /** Gives up all that a run holds or waits for. */
  dismiss({ uid }: LockOwner): void {
    const account = this.#accounts.get(uid);
    if (!account) return;
    account.onAnswer = undefined;
    for (const entry of account.entries.values()) this.#void(entry);
    this.#accounts.delete(uid);
  }

  stop(): void {
    this.#isOpen = false;
    this.#cancelRound?.();
    this.#cancelLapse?.();
    this.#locks.stop();
  }

  #openSession(account: Account, listener: OnAnswer): LockSession {
    const withdraw = (): void => {
      for (const entry of account.entries.values()) if (entry.state === "waiting") this.#void(entry);
    };
    withdraw();
    const onAnswer: OnAnswer = (account.onAnswer = (holder, answer) => listener(holder, answer));
    const isCurrent = (): boolean => account.onAnswer === onAnswer;
    return {
      hold: (claim) => {
        if (isCurrent()) this.#issue(account, claim, "held");
      },
      request: (request) => {
        if (isCurrent()) this.#request(account, request);
      },
      release: (holder) => {
        if (isCurrent()) this.#void(account.entries.get(holder));
      },
      holders: () => [...account.entries.keys()],
      close: () => {
        if (!isCurrent()) return;
        account.onAnswer = undefined;
        withdraw();
      },
    };
  }

  #request(account: Account, request: LockRequest): void {
    const known = account.entries.get(request.holder);
    const isHeld = known?.state === "held" && request.locks.every((lock) => known.locks.includes(lock));
    const isRepeated = known?.state === "waiting" && termsOf(known) === termsOf(request);
    const state = request.locks.length === 0 ? "held" : "waiting";
    this.#asking.add(isHeld || isRepeated ? known : this.#issue(account, request, state));
    this.#serveSoon();
  }

  #issue(account: Account, claim: LockClaim & Partial<LockRequest>, state: LockEntry["state"]): LockEntry {
    const { holder, priority = 0, createdAt = 0 } = claim;
    const former = account.entries.get(holder);
    this.#void(former);
    const serial = former?.serial ?? this.#serial++;
    const locks = [...new Set(claim.locks)];
    const entry = { owner: account, runName: account.name, holder, locks, priority, createdAt, serial, state };
    account.entries.set(holder, entry);
    this.#tableOf(entry).add(entry);
    this.#serveSoon();
    return entry;
  }

  #void(entry: LockEntry | undefined): void {
    const account = entry && this.#accounts.get(entry.owner.uid);
    if (!entry || account?.entries.get(entry.holder) !== entry) return;
    account.entries.delete(entry.holder);
    this.#asking.delete(entry);
    this.#tableOf(entry).remove(entry);
    this.#serveSoon();
  }

  /** Requests that arrive together are ranked together. */
  #serveSoon(): void {
    if (this.#isOpen) this.#cancelRound ??= this.#clock.after(0, () => this.#serve());
  }

  #serve(): void {
    this.#cancelRound = undefined;
    const news = new Map<LockEntry, LockAnswer>();
    const tell = (entry: LockEntry, answer: LockAnswer): void => void news.set(entry, answer);
    this.#locks.serve(tell);
    this.#turns.serve(tell);
    const asking = new Set(this.#asking);
    this.#asking.clear();
    for (const entry of asking) {
      const answer = entry.state === "held" ? { type: "granted" as const } : this.#tableOf(entry).explain(entry);
      if (answer) tell(entry, answer);
    }
    for (const [entry, answer] of news) this.#deliver(entry, answer, asking.has(entry));
  }

  #deliver(entry: LockEntry, answer: LockAnswer, wasAsked: boolean): void {
    const account = this.#accounts.get(entry.owner.uid);
    if (account?.entries.get(entry.holder) !== entry) return;
    const last = this.#answers.get(entry);
    // A run writes down what it is told, so the free count alone is never news.
    const isOld =
      last?.type === "waiting" && answer.type === "waiting" && last.lock === answer.lock && last.limit === answer.limit;
    if (isOld && !wasAsked) return;
    if (!isOld) this.#answers.set(entry, answer);
    if (answer.type === "invalid") this.#void(entry);
    account.onAnswer?.(entry.holder, isOld ? last : answer);
  }

  #accountOf({ uid, namespace, name }: LockOwner): Account {
    const account = this.#accounts.get(uid) ?? { uid, namespace, name, entries: new Map(), onAnswer: undefined };
    this.#accounts.set(uid, account);
    return account;
  }

  #tableOf({ locks }: LockEntry): LockTable {
    return locks[0] === TURN ? this.#turns : this.#locks;
  }
}

function isPlace({ state }: LockEntry): boolean {
  return state === "expected";
}

function termsOf({ locks, priority }: LockRequest): string {
  return JSON.stringify([priority, ...new Set(locks)]);
}
