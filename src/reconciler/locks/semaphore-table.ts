// Mutexes and semaphores. A waiter is served when it is first in line for each of its locks, and each has room.
import type { LockAnswer } from "../../model/run/locks.ts";
import { Heap } from "../../util/heap.ts";
import { type FollowLimit, type Limit, semaphoreOf } from "./limits.ts";
import { type LockEntry, type LockOwner, type LockTable, type Notify, precedes } from "./lock-table.ts";

interface Lock {
  readonly name: string;
  readonly holders: Set<LockEntry>;
  readonly queue: Heap<LockEntry>;
  /** Undefined until it has been read. */
  limit: Limit | undefined;
  hasNewLimit: boolean;
  unfollow?: () => void;
}

export class SemaphoreTable implements LockTable {
  readonly #followLimit: FollowLimit;
  readonly #onLimit: () => void;
  readonly #locks = new Map<string, Lock>();
  readonly #changed = new Set<Lock>();
  /** Locks with room, whose first waiter is kept back by another of its locks. */
  readonly #stalled = new Set<Lock>();
  /** Each run's waiters, grouped by the locks that they want, so that one can speak for a whole fan-out. */
  readonly #waiters = new Map<LockOwner, Map<string, Set<LockEntry>>>();

  constructor(followLimit: FollowLimit, onLimit: () => void) {
    this.#followLimit = followLimit;
    this.#onLimit = onLimit;
  }

  add(entry: LockEntry): void {
    for (const lock of this.#locksOf(entry)) {
      if (entry.state === "held") lock.holders.add(entry);
      else lock.queue.add(entry);
      this.#changed.add(lock);
    }
    if (entry.state !== "waiting") return;
    const groups = this.#waiters.get(entry.owner) ?? new Map<string, Set<LockEntry>>();
    const key = JSON.stringify(entry.locks);
    this.#waiters.set(entry.owner, groups.set(key, (groups.get(key) ?? new Set<LockEntry>()).add(entry)));
  }

  remove(entry: LockEntry): void {
    for (const lock of this.#locksOf(entry)) {
      lock.holders.delete(entry);
      lock.queue.remove(entry);
      this.#changed.add(lock);
    }
    const groups = this.#waiters.get(entry.owner);
    const key = JSON.stringify(entry.locks);
    groups?.get(key)?.delete(entry);
    if (groups?.get(key)?.size === 0) groups.delete(key);
    if (groups?.size === 0) this.#waiters.delete(entry.owner);
  }

  serve(notify: Notify): void {
    do {
      // A set's iterator also visits what is added meanwhile.
      for (const lock of this.#changed) {
        this.#changed.delete(lock);
        this.#review(lock, notify);
      }
    } while (this.#letPass(notify));
  }

  explain(entry: LockEntry): LockAnswer | undefined {
    const locks = this.#locksOf(entry);
    for (const { limit } of locks) if (typeof limit === "object") return { type: "invalid", message: limit.problem };
    if (locks.some(({ limit }) => limit === undefined)) return undefined;
    const lock = locks.find((each) => roomIn(each) === 0) ?? locks.find(({ queue }) => queue.first !== entry);
    return typeof lock?.limit === "number"
      ? { type: "waiting", lock: lock.name, free: roomIn(lock), limit: lock.limit }
      : undefined;
  }

  stop(): void {
    for (const lock of this.#locks.values()) lock.unfollow?.();
  }

  #review(lock: Lock, notify: Notify): void {
    this.#stalled.delete(lock);
    const { first } = lock.queue;
    if (!first) {
      if (lock.holders.size > 0) return;
      lock.unfollow?.();
      return void this.#locks.delete(lock.name);
    }
    this.#follow(lock);
    const isServed = this.#locksOf(first).every((each) => each.queue.first === first && roomIn(each) > 0);
    if (first.state === "waiting" && isServed) return this.#grant(first, notify);
    if (first.state === "waiting" && roomIn(lock) > 0) this.#stalled.add(lock);
    // Only a new limit concerns every waiter.
    const concerned = lock.hasNewLimit ? lock.queue.members() : [first];
    lock.hasNewLimit = false;
    for (const entry of concerned) {
      const answer = entry.state === "waiting" ? this.explain(entry) : undefined;
      if (answer) notify(entry, answer);
    }
  }

  /** A waiter must not hold up a run that it waits for itself, or neither would ever go on. */
  #letPass(notify: Notify): boolean {
    for (const lock of this.#stalled) {
      for (const owner of this.#awaitedFrom(lock)) {
        for (const [entry] of this.#waiters.get(owner)?.values() ?? []) {
          if (!entry?.locks.includes(lock.name) || this.#locksOf(entry).some((each) => roomIn(each) === 0)) continue;
          this.#grant(entry, notify);
          return true;
        }
      }
    }
    return false;
  }

  /** The runs that must release something before this lock's queue can move, directly or through other waiters. */
  #awaitedFrom(start: Lock): Set<LockOwner> {
    const owners = new Set<LockOwner>();
    const locks = new Set([start]);
    const reach = (entry: LockEntry | undefined): void => {
      for (const lock of entry ? this.#locksOf(entry) : []) locks.add(lock);
    };
    for (const lock of locks) {
      if (roomIn(lock) > 0) reach(lock.queue.first);
      if (roomIn(lock) > 0 || typeof lock.limit !== "number") continue;
      for (const { owner } of lock.holders) {
        if (owners.has(owner)) continue;
        owners.add(owner);
        for (const [entry] of this.#waiters.get(owner)?.values() ?? []) reach(entry);
      }
    }
    return owners;
  }

  #grant(entry: LockEntry, notify: Notify): void {
    this.remove(entry);
    entry.state = "held";
    this.add(entry);
    notify(entry, { type: "granted" });
  }

  #follow(lock: Lock): void {
    const semaphore = lock.unfollow ? undefined : semaphoreOf(lock.name);
    if (!semaphore) return;
    lock.unfollow = this.#followLimit(semaphore, (limit) => {
      if (limit === lock.limit || this.#locks.get(lock.name) !== lock) return;
      lock.limit = limit;
      lock.hasNewLimit = true;
      this.#changed.add(lock);
      this.#onLimit();
    });
  }

  #locksOf({ locks }: LockEntry): Lock[] {
    return locks.map((name) => {
      const known = this.#locks.get(name);
      if (known) return known;
      const limit = semaphoreOf(name) ? undefined : 1;
      const lock: Lock = { name, limit, hasNewLimit: false, holders: new Set(), queue: new Heap<LockEntry>(precedes) };
      this.#locks.set(name, lock);
      return lock;
    });
  }
}

function roomIn({ limit, holders }: Lock): number {
  return typeof limit === "number" ? Math.max(limit - holders.size, 0) : 0;
}
