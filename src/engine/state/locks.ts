// The locks that one run holds or waits for. It records them in its status, from which a lock manager can be rebuilt.
import { ANNOTATION } from "../../model/keys.ts";
import {
  holdingsOf,
  type LockAnswer,
  type LockClaim,
  type LockRequest,
  PARALLELISM_LOCK,
} from "../../model/run/locks.ts";
import type { RunStatus } from "../../model/run/stored-run.ts";
import { append } from "../../util/lists.ts";
import type { RunRecord } from "./record.ts";

type Synchronization = NonNullable<RunStatus["synchronization"]>;

/** This part of the status is never compressed. The first waiters keep the run's place, and each node tells its own. */
const MAX_LISTED_WAITERS = 100;
const MUTEX = /^[^/]*\/Mutex\//;

export type LockOrder =
  | { readonly type: "request"; readonly request: LockRequest }
  /** Until this revision is stored, a restart would count the lock as held. */
  | { readonly type: "release"; readonly holder: string; readonly afterRevision: number };

interface Waiter extends LockClaim {
  readonly onAnswer: (answer: LockAnswer) => void;
}

export class Locks {
  readonly #record: RunRecord;
  /** By holder. */
  readonly #held = new Map<string, LockClaim>();
  readonly #waiting = new Map<string, Waiter>();
  /** The holders in the stored run, which are released unless the replay claims them. */
  readonly #unclaimed: Set<string>;
  #requests: LockRequest[] = [];
  #released: string[];
  #hasChanged = false;
  #isFirstReconcile = true;

  /** `known` are the holders that the lock manager knows of, which may be more than were stored. */
  constructor(record: RunRecord, known: readonly string[]) {
    this.#record = record;
    for (const claim of holdingsOf(record.run)) this.#held.set(claim.holder, claim);
    this.#unclaimed = new Set(this.#held.keys());
    this.#released = known.filter((holder) => !this.#held.has(holder));
  }

  get isEmpty(): boolean {
    return this.#held.size + this.#waiting.size === 0;
  }

  /** Claims what this holder has by the stored run, and says whether it has anything. */
  resume(holder: string): boolean {
    this.#unclaimed.delete(holder);
    return this.#held.has(holder);
  }

  request(request: LockRequest, onAnswer: (answer: LockAnswer) => void): void {
    const { holder, locks } = request;
    this.#forget(holder);
    this.#waiting.set(holder, { holder, locks, onAnswer });
    this.#requests.push(request);
    this.#hasChanged = true;
  }

  answered(holder: string, answer: LockAnswer): void {
    const waiter = this.#waiting.get(holder);
    if (!waiter) return;
    if (answer.type === "granted") {
      this.#waiting.delete(holder);
      this.#held.set(holder, waiter);
      this.#hasChanged = true;
      // This lock is held past the phase Running, while the run's pods last, and Argo's status has no place for it.
      if (holder === PARALLELISM_LOCK)
        this.#record.updateMetadata("annotations", { [ANNOTATION.admitted]: this.#record.run.metadata.uid });
    }
    waiter.onAnswer(answer);
  }

  release(holder: string): void {
    if (!this.#forget(holder)) return;
    this.#released.push(holder);
    this.#hasChanged = true;
  }

  releaseAll(): void {
    for (const holder of [...this.#held.keys(), ...this.#waiting.keys()]) this.release(holder);
  }

  releaseUnclaimed(): void {
    for (const holder of this.#unclaimed) this.release(holder);
  }

  /** To be called at the end of each reconcile. */
  takeOrders(): LockOrder[] {
    // A replay that comes to what is stored must cause no write.
    if (this.#isFirstReconcile)
      this.#hasChanged = outline(this.#describe()) !== outline(this.#record.status.synchronization);
    this.#isFirstReconcile = false;
    this.updateStatus();
    const { revision: afterRevision } = this.#record;
    const requests = this.#requests.filter(({ holder }) => this.#waiting.has(holder));
    const released = this.#released.filter((holder) => !this.#waiting.has(holder) && !this.#held.has(holder));
    this.#requests = [];
    this.#released = [];
    return [
      ...released.map((holder): LockOrder => ({ type: "release", holder, afterRevision })),
      ...requests.map((request): LockOrder => ({ type: "request", request })),
    ];
  }

  /** Also called before a reconcile, so that a grant is stored no later than what depends on it. */
  updateStatus(): void {
    if (!this.#hasChanged || this.#isFirstReconcile) return;
    this.#hasChanged = false;
    this.#record.update({ synchronization: this.#describe() });
  }

  #describe(): ReturnType<typeof describeLocks> {
    return describeLocks(this.#held.values(), this.#waiting.values());
  }

  #forget(holder: string): boolean {
    this.#unclaimed.delete(holder);
    if (holder === PARALLELISM_LOCK) this.#record.removeAnnotation(ANNOTATION.admitted);
    return this.#held.delete(holder) || this.#waiting.delete(holder);
  }
}

/** A run's locks in the form of `status.synchronization`. */
function describeLocks(held: Iterable<LockClaim>, waiting: Iterable<LockClaim>): Synchronization | undefined {
  const result: Synchronization = {};
  list(result, "holding", held, Infinity);
  list(result, "waiting", waiting, MAX_LISTED_WAITERS);
  return result.mutex || result.semaphore ? result : undefined;
}

function list(result: Synchronization, side: "holding" | "waiting", claims: Iterable<LockClaim>, max: number): void {
  const bySemaphore = new Map<string, string[]>();
  let count = 0;
  for (const { holder, locks } of claims) {
    if (count++ >= max) break;
    for (const lock of holder === PARALLELISM_LOCK ? [] : locks) {
      if (MUTEX.test(lock)) ((result.mutex ??= {})[side] ??= []).push({ mutex: lock, holder });
      else append(bySemaphore, lock, holder);
    }
  }
  for (const [semaphore, holders] of bySemaphore) ((result.semaphore ??= {})[side] ??= []).push({ semaphore, holders });
}

/** The same for the same content, in whatever order a replay or the API server has put it. */
function outline({ mutex, semaphore }: Synchronization = {}): string {
  const lines = (["holding", "waiting"] as const).flatMap((side) => [
    ...(mutex?.[side] ?? []).map((entry) => `${side} ${entry.mutex} ${entry.holder}`),
    ...(semaphore?.[side] ?? []).flatMap((entry) =>
      (entry.holders ?? []).map((who) => `${side} ${entry.semaphore} ${who}`),
    ),
  ]);
  return lines.toSorted().join("\n");
}
