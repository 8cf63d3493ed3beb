// What the lock manager and its two desks share.
import type { LockAnswer } from "../../model/run/locks.ts";
import type { Rank } from "./wait-queue.ts";

export interface LockOwner {
  /** Tells apart runs of the same name, one of which may still be cleaning up. */
  readonly uid: string;
  readonly namespace: string;
  readonly name: string;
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
  /** Serves whom it can of those that the changes since the last call concern. */
  serve(notify: Notify): void;
  /** Why a ticket waits. Undefined while that is not known. */
  explain(entry: LockEntry): LockAnswer | undefined;
}
