import { append } from "./lists.ts";

interface Waiter {
  readonly admit: () => void;
  readonly refuse: (error: Error) => void;
}

/** Runs a bounded number of jobs at once. Flows take turns, so that a burst from one does not hold up the others. */
export class FairQueue {
  #freeSlots: number;
  /** In the order of their turns. No list is empty. */
  readonly #flows = new Map<string, Waiter[]>();

  constructor(slots: number) {
    this.#freeSlots = slots;
  }

  async run<T>(flow: string, job: () => Promise<T>): Promise<T> {
    if (this.#freeSlots > 0) this.#freeSlots--;
    else await this.#wait(flow);
    try {
      return await job();
    } finally {
      this.#passSlotOn();
    }
  }

  /** Rejects every job that has not begun. */
  clear(error: Error): void {
    for (const waiters of this.#flows.values()) for (const waiter of waiters) waiter.refuse(error);
    this.#flows.clear();
  }

  #wait(flow: string): Promise<void> {
    return new Promise((admit, refuse) => append(this.#flows, flow, { admit, refuse }));
  }

  #passSlotOn(): void {
    const turn = this.#flows.entries().next();
    if (turn.done) {
      this.#freeSlots++;
      return;
    }
    const [flow, waiters] = turn.value;
    this.#flows.delete(flow);
    waiters.shift()?.admit();
    if (waiters.length > 0) this.#flows.set(flow, waiters);
  }
}
