import { Queue } from "../../util/queue.ts";
import type { WorkQueue, WorkItem } from "../state/work-queue.ts";

/** Returns whether it took the slot. One that has given up leaves it for the next. */
type Waiter = () => boolean;

/** A `parallelism` limit: first come, first served. */
export class Slots {
  /** Whether a step takes its slot before it waits for its locks, and not after. */
  readonly countsHeldBack: boolean;
  readonly #limit: number;
  readonly #waiters = new Queue<Waiter>();
  readonly #admission: WorkItem;
  #used = 0;

  /** A limit of 0 is none, as in Argo. */
  constructor(workQueue: WorkQueue, limit: number | "closed" | undefined, { countsHeldBack = false } = {}) {
    this.countsHeldBack = countsHeldBack;
    this.#limit = limit === "closed" ? 0 : limit || Infinity;
    this.#admission = workQueue.item(() => this.#admitOne(), "admission");
  }

  /** For work that was under way before a restart. */
  occupy(): void {
    this.#used++;
  }

  wait(waiter: Waiter): void {
    this.#waiters.push(waiter);
    this.#admission.wake();
  }

  release(): void {
    this.#used--;
    this.#admission.wake();
  }

  /** One at a time, so that a step that fails at once has its effect before the next is admitted. */
  #admitOne(): void {
    const waiter = this.#used < this.#limit ? this.#waiters.shift() : undefined;
    if (!waiter) return;
    if (waiter()) this.#used++;
    this.#admission.wake();
  }
}
