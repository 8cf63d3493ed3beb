// One local run's mutexes and semaphores, kept together with those of every other run in the same home.
//
// A run's tickets count until it has ended and is cleaned up. So the locks of a run that was killed are freed by
// recovering it, which first sees its steps gone.
import { type FSWatcher, watch } from "node:fs";
import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import type { LockAnswer } from "../../../model/run/locks.ts";
import { type Limit, limitIn, type Semaphore, semaphoreOf } from "../../../reconciler/locks/limits.ts";
import { LockManager } from "../../../reconciler/locks/lock-manager.ts";
import type { LockSession, OpenLockSession } from "../../../reconciler/ports.ts";
import { homeOf, listHome, type RunEntry } from "../home.ts";
import { findSupplied } from "../resolver.ts";
import { type Account, lockFolderOf, type Ticket, updateTable } from "./table.ts";

/** A holder that is killed writes nothing, so a waiter has to look. */
const RECHECK_MS = 500;

interface LocalLocksOptions {
  readonly entry: RunEntry;
  readonly supplied: readonly unknown[];
  /** Cleans up after this run if its owner has died. */
  readonly recover: ((entry: RunEntry) => Promise<void>) | undefined;
  readonly onError: (error: unknown) => void;
}

export class LocalLocks {
  readonly #options: LocalLocksOptions;
  readonly #folder: string;
  /** By holder. */
  readonly #tickets = new Map<string, Ticket>();
  /** What each holder was last told, since it last asked. */
  readonly #told = new Map<string, LockAnswer>();
  #onAnswer: Parameters<OpenLockSession>[0] | undefined;
  #work: Promise<void> = Promise.resolve();
  #isDue = false;
  #isClosed = false;
  #timer: NodeJS.Timeout | undefined;
  #watcher: FSWatcher | undefined;

  constructor(options: LocalLocksOptions) {
    this.#options = options;
    this.#folder = lockFolderOf(homeOf(options.entry));
  }

  readonly open: OpenLockSession = (listener): LockSession => {
    this.#withdraw();
    const onAnswer = (this.#onAnswer = (holder: string, answer: LockAnswer): void => listener(holder, answer));
    const put = (holder: string, ticket: Ticket | undefined): void => {
      if (this.#onAnswer !== onAnswer || !(ticket || this.#tickets.has(holder))) return;
      if (ticket) this.#tickets.set(holder, ticket);
      else this.#tickets.delete(holder);
      this.#told.delete(holder);
      this.#syncSoon();
    };
    return {
      hold: ({ holder, locks }) => {
        put(holder, { holder, locks: [...locks], priority: 0, createdAt: 0, isHeld: true });
        this.#told.set(holder, { type: "granted" });
      },
      request: ({ holder, locks, priority, createdAt }) => {
        const known = this.#tickets.get(holder);
        const isHeld = known !== undefined && known.isHeld && locks.every((lock) => known.locks.includes(lock));
        put(holder, isHeld ? known : { holder, locks: [...locks], priority, createdAt, isHeld });
      },
      release: (holder) => put(holder, undefined),
      holders: () => [...this.#tickets.keys()],
      close: () => {
        if (this.#onAnswer === onAnswer) this.#withdraw();
      },
    };
  };

  /** Stops listening. What the run holds stays held. */
  close(): void {
    this.#isClosed = true;
    this.#work = this.#work.then(() => this.#stopWatching());
  }

  /** After `close`: frees all that this run has in the table, from whatever process. */
  async giveUp(): Promise<void> {
    await this.#work;
    await this.#update(async (accounts) => accounts.filter(({ run }) => run !== this.#options.entry.id));
  }

  #withdraw(): void {
    this.#onAnswer = undefined;
    for (const { holder, isHeld } of this.#tickets.values()) {
      if (!isHeld && this.#tickets.delete(holder)) this.#syncSoon();
    }
  }

  /** Requests that arrive together are ranked together. */
  #syncSoon(): void {
    if (this.#isDue || this.#isClosed) return;
    this.#isDue = true;
    this.#work = this.#work.then(async () => {
      this.#isDue = false;
      clearTimeout(this.#timer);
      try {
        if (await this.#sync()) return this.#stopWatching();
        this.#watcher ??= watch(this.#folder, () => this.#syncSoon()).on("error", () => {});
      } catch (error) {
        this.#options.onError(error);
      }
      this.#timer = setTimeout(() => this.#syncSoon(), RECHECK_MS);
    });
  }

  #stopWatching(): void {
    clearTimeout(this.#timer);
    this.#watcher?.close();
    this.#watcher = undefined;
  }

  #update(change: Parameters<typeof updateTable>[2]): Promise<Account[]> {
    return updateTable(this.#folder, join(this.#options.entry.folder, "locks.draft"), change);
  }

  /** Resolves to whether nothing waits any more. */
  async #sync(): Promise<boolean> {
    const { entry, recover } = this.#options;
    const tickets = [...this.#tickets.values()];
    let answers = new Map<string, LockAnswer>();
    let otherRuns: RunEntry[] = [];
    await this.#update(async (accounts) => {
      const { runs } = await listHome(homeOf(entry));
      otherRuns = runs.filter(({ id, ending }) => id !== entry.id && !ending && accounts.some(({ run }) => run === id));
      const theirs = accounts.filter(({ run }) => otherRuns.some(({ id }) => id === run));
      const stored = accounts.find(({ run }) => run === entry.id);
      const own = this.#accountOf(tickets, stored);
      const all = [...theirs, ...(tickets.length > 0 ? [own] : [])].sort((a, b) => (a.run < b.run ? -1 : 1));
      answers = serveRound(all, own, (semaphore) => this.#limitOf(semaphore));
      for (const ticket of own.tickets) {
        ticket.isHeld ||= answers.get(ticket.holder)?.type === "granted";
        if (ticket.isHeld) answers.set(ticket.holder, { type: "granted" });
      }
      return all;
    });
    for (const ticket of tickets) this.#deliver(ticket, answers.get(ticket.holder));
    if ([...this.#tickets.values()].every(({ isHeld }) => isHeld)) return true;
    for (const other of otherRuns) await recover?.(other);
    return false;
  }

  /** A grant is in the table before this process has heard of it. */
  #accountOf(tickets: readonly Ticket[], stored: Account | undefined): Account {
    const granted = new Map(stored?.tickets.filter(({ isHeld }) => isHeld).map(({ holder, locks }) => [holder, locks]));
    const limits = [...new Set(tickets.flatMap(({ locks }) => locks))].flatMap((lock): [string, number][] => {
      const semaphore = semaphoreOf(lock);
      const limit = semaphore && this.#limitOf(semaphore);
      return typeof limit === "number" ? [[lock, limit]] : [];
    });
    return {
      run: this.#options.entry.id,
      tickets: tickets.map((ticket) => ({
        ...ticket,
        isHeld: ticket.isHeld || isDeepStrictEqual(granted.get(ticket.holder), ticket.locks),
      })),
      limits: Object.fromEntries(limits),
    };
  }

  #limitOf(semaphore: Semaphore): Limit {
    return limitIn(findSupplied(this.#options.supplied, { kind: "ConfigMap", ...semaphore }), semaphore);
  }

  #deliver(ticket: Ticket, answer: LockAnswer | undefined): void {
    const { holder } = ticket;
    if (!answer || this.#tickets.get(holder) !== ticket || isDeepStrictEqual(this.#told.get(holder), answer)) return;
    this.#told.set(holder, answer);
    ticket.isHeld = answer.type === "granted";
    if (answer.type === "invalid" && this.#tickets.delete(holder)) this.#syncSoon();
    this.#onAnswer?.(holder, answer);
  }
}

/**
 * Puts the table to the lock manager that a controller uses, so that every process comes to the same order. Returns the
 * answers for the waiting tickets of `own`, by holder.
 */
function serveRound(
  accounts: readonly Account[],
  own: Account,
  ownLimitOf: (semaphore: Semaphore) => Limit,
): Map<string, LockAnswer> {
  // Each run brings its own ConfigMaps. Where they disagree, nobody's limit is exceeded.
  const limitOf = (semaphore: Semaphore): Limit => {
    const lock = `${semaphore.namespace}/ConfigMap/${semaphore.name}/${semaphore.key}`;
    const isOwn = own.tickets.some(({ locks }) => locks.includes(lock));
    const limits = accounts.flatMap((account) => account.limits[lock] ?? []);
    return limits.length === 0 || (isOwn && own.limits[lock] === undefined)
      ? ownLimitOf(semaphore)
      : Math.min(...limits);
  };
  const due = new Set<() => void>();
  const manager = new LockManager({
    clock: {
      after(_, callback) {
        due.add(callback);
        return () => void due.delete(callback);
      },
    },
    followLimit(semaphore, onLimit) {
      onLimit(limitOf(semaphore));
      return () => {};
    },
  });

  const answers = new Map<string, LockAnswer>();
  for (const account of accounts) {
    const open = manager.sessionsOf({ uid: account.run, name: account.run, namespace: "" });
    const session = open((holder, answer) => {
      if (account === own) answers.set(holder, answer);
    });
    for (const ticket of account.tickets) {
      if (ticket.isHeld) session.hold(ticket);
      else session.request(ticket);
    }
  }
  manager.open();
  // A set's iterator also visits what is added meanwhile.
  for (const callback of due) callback();
  manager.stop();
  return answers;
}
