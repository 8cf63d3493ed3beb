// What the lock manager shares with its two tables, of semaphores and of parallelism.
import type { LockAnswer } from "../../model/run/locks.ts";

export interface LockOwner {
  /** Tells apart runs of the same name, one of which may still be cleaning up. */
  readonly uid: string;
  readonly namespace: string;
  readonly name: string;
}

export interface Rank {
  readonly priority: number;
  readonly createdAt: number;
  /** Creation times are whole seconds. The name settles a tie between runs the same way after a restart. */
  readonly runName: string;
  /** The order of arrival, which settles a tie within a run. */
  readonly serial: number;
}

/** One order for all queues, so that two waiters can never each be ahead of the other. */
export function precedes(a: Rank, b: Rank): boolean {
  if (a.priority !== b.priority) return a.priority > b.priority;
  if (a.createdAt !== b.createdAt) return a.createdAt < b.createdAt;
  return a.runName === b.runName ? a.serial < b.serial : a.runName < b.runName;
}

/** One holder's locks: all waited for, or all held. */
export interface LockEntry extends Rank {
  readonly owner: LockOwner;
  readonly holder: string;
  readonly locks: readonly string[];
  /** `expected` keeps the place of a waiter from before a restart, which is not served until it asks again. */
  state: "expected" | "waiting" | "held";
}

export type Notify = (entry: LockEntry, answer: LockAnswer) => void;

/** Keeps one kind of lock. */
export interface LockTable {
  add(entry: LockEntry): void;
  remove(entry: LockEntry): void;
  /** Grants the locks that the changes since the last call have made available. */
  serve(notify: Notify): void;
  /** Why an entry waits. Undefined while that is not known. */
  explain(entry: LockEntry): LockAnswer | undefined;
}
