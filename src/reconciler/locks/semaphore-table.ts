// Mutexes and semaphores. A waiter is served when it is first in line for each of its locks, and each has room.
import type { LockAnswer } from "../../model/run/locks.ts";
import { type FollowLimit, type Limit, semaphoreOf } from "./limits.ts";
import type { Desk, LockOwner, Tell, Ticket } from "./lock-table.ts";
import { Line } from "./wait-queue.ts";

interface Lock {
  readonly name: string;
  readonly holders: Set<Ticket>;
  readonly line: Line<Ticket>;
  /** Undefined until it has been read. */
  limit: Limit | undefined;
  hasNewLimit: boolean;
  unfollow?: () => void;
}

export class LockDesk implements Desk {
  readonly #followLimit: FollowLimit;
  readonly #onLimit: () => void;
  readonly #locks = new Map<string, Lock>();
  readonly #changed = new Set<Lock>();
  /** Locks with room, whose first waiter is kept back by another of its locks. */
  readonly #stalled = new Set<Lock>();
  /** Each run's waiters, grouped by the locks that they want, so that one can speak for a whole fan-out. */
  readonly #waiters = new Map<LockOwner, Map<string, Set<Ticket>>>();

  constructor(followLimit: FollowLimit, onLimit: () => void) {
    this.#followLimit = followLimit;
    this.#onLimit = onLimit;
  }

  add(ticket: Ticket): void {
    for (const lock of this.#locksOf(ticket)) {
      if (ticket.state === "held") lock.holders.add(ticket);
      else lock.line.add(ticket);
      this.#changed.add(lock);
    }
    if (ticket.state !== "waiting") return;
    const groups = this.#waiters.get(ticket.owner) ?? new Map<string, Set<Ticket>>();
    const key = JSON.stringify(ticket.locks);
    this.#waiters.set(ticket.owner, groups.set(key, (groups.get(key) ?? new Set<Ticket>()).add(ticket)));
  }

  remove(ticket: Ticket): void {
    for (const lock of this.#locksOf(ticket)) {
      lock.holders.delete(ticket);
      lock.line.remove(ticket);
      this.#changed.add(lock);
    }
    const groups = this.#waiters.get(ticket.owner);
    const key = JSON.stringify(ticket.locks);
    groups?.get(key)?.delete(ticket);
    if (groups?.get(key)?.size === 0) groups.delete(key);
    if (groups?.size === 0) this.#waiters.delete(ticket.owner);
  }

  serve(tell: Tell): void {
    do {
      // A set's iterator also visits what is added meanwhile.
      for (const lock of this.#changed) {
        this.#changed.delete(lock);
        this.#review(lock, tell);
      }
    } while (this.#letPass(tell));
  }

  explain(ticket: Ticket): LockAnswer | undefined {
    const locks = this.#locksOf(ticket);
    for (const { limit } of locks) if (typeof limit === "object") return { type: "invalid", message: limit.problem };
    if (locks.some(({ limit }) => limit === undefined)) return undefined;
    const lock = locks.find((each) => roomIn(each) === 0) ?? locks.find(({ line }) => line.first !== ticket);
    return typeof lock?.limit === "number"
      ? { type: "waiting", lock: lock.name, free: roomIn(lock), limit: lock.limit }
      : undefined;
  }

  stop(): void {
    for (const lock of this.#locks.values()) lock.unfollow?.();
  }

  #review(lock: Lock, tell: Tell): void {
    this.#stalled.delete(lock);
    const { first } = lock.line;
    if (!first) {
      if (lock.holders.size > 0) return;
      lock.unfollow?.();
      return void this.#locks.delete(lock.name);
    }
    this.#follow(lock);
    const isServed = this.#locksOf(first).every((each) => each.line.first === first && roomIn(each) > 0);
    if (first.state === "waiting" && isServed) return this.#grant(first, tell);
    if (first.state === "waiting" && roomIn(lock) > 0) this.#stalled.add(lock);
    // Only a new limit is news to the whole line.
    const concerned = lock.hasNewLimit ? lock.line.members() : [first];
    lock.hasNewLimit = false;
    for (const ticket of concerned) {
      const answer = ticket.state === "waiting" ? this.explain(ticket) : undefined;
      if (answer) tell(ticket, answer);
    }
  }

  /** A waiter must not hold up a run that it waits for itself, or neither would ever go on. */
  #letPass(tell: Tell): boolean {
    for (const lock of this.#stalled) {
      for (const owner of this.#awaitedFrom(lock)) {
        for (const [ticket] of this.#waiters.get(owner)?.values() ?? []) {
          if (!ticket?.locks.includes(lock.name) || this.#locksOf(ticket).some((each) => roomIn(each) === 0)) continue;
          this.#grant(ticket, tell);
          return true;
        }
      }
    }
    return false;
  }

  /** The runs that must release something before this lock's line can move, directly or through other waiters. */
  #awaitedFrom(start: Lock): Set<LockOwner> {
    const owners = new Set<LockOwner>();
    const locks = new Set([start]);
    const reach = (ticket: Ticket | undefined): void => {
      for (const lock of ticket ? this.#locksOf(ticket) : []) locks.add(lock);
    };
    for (const lock of locks) {
      if (roomIn(lock) > 0) reach(lock.line.first);
      if (roomIn(lock) > 0 || typeof lock.limit !== "number") continue;
      for (const { owner } of lock.holders) {
        if (owners.has(owner)) continue;
        owners.add(owner);
        for (const [ticket] of this.#waiters.get(owner)?.values() ?? []) reach(ticket);
      }
    }
    return owners;
  }

  #grant(ticket: Ticket, tell: Tell): void {
    this.remove(ticket);
    ticket.state = "held";
    this.add(ticket);
    tell(ticket, { type: "granted" });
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

  #locksOf({ locks }: Ticket): Lock[] {
    return locks.map((name) => {
      const known = this.#locks.get(name);
      if (known) return known;
      const limit = semaphoreOf(name) ? undefined : 1;
      const lock: Lock = { name, limit, hasNewLimit: false, holders: new Set(), line: new Line() };
      this.#locks.set(name, lock);
      return lock;
    });
  }
}

function roomIn({ limit, holders }: Lock): number {
  return typeof limit === "number" ? Math.max(limit - holders.size, 0) : 0;
}
