// The engine never walks the graph. News wakes the work items that it concerns, and those wake others in turn.
import { Queue } from "../../util/queue.ts";

/**
 * A stage runs only when the ones before it have nothing to do. So when a stored run is replayed, all that already
 * happened is known before anything new is admitted, and every pod is claimed before the unclaimed ones are reviewed.
 */
export type Stage = "graph" | "admission" | "cleanup";

export interface WorkItem {
  /** Has it run soon, once, however often this is called. */
  readonly wake: () => void;
  /** Sets its one timer, or clears it. */
  readonly wakeAt: (time: number | undefined) => void;
}

interface Timer {
  readonly at: number;
  /** Unset once the timer is cleared. */
  fire: (() => void) | undefined;
}

export class WorkQueue {
  readonly #stages: Record<Stage, Queue<() => void>> = {
    graph: new Queue(),
    admission: new Queue(),
    cleanup: new Queue(),
  };
  readonly #timers = new TimerHeap<Timer>();
  #now: number;

  constructor(now: number) {
    this.#now = now;
  }

  /** Stands still during a pass. */
  get now(): number {
    return this.#now;
  }

  /** Going through the queue keeps the call stack flat, however long a chain of steps is. */
  defer(work: () => void, stage: Stage = "graph"): void {
    this.#stages[stage].push(work);
  }

  item(work: () => void, stage: Stage = "graph"): WorkItem {
    let queued = false;
    let timer: Timer | undefined;
    const run = (): void => {
      queued = false;
      work();
    };
    const wake = (): void => {
      if (!queued) this.defer(run, stage);
      queued = true;
    };
    const wakeAt = (at: number | undefined): void => {
      if (timer?.fire && timer.at === at) return;
      if (timer) timer.fire = undefined;
      timer = at === undefined || at === Infinity ? undefined : { at, fire: wake };
      if (timer) this.#timers.add(timer);
    };
    return { wake, wakeAt };
  }

  /** Runs all that is due, or stops between two work items when told to pause. Says whether it got through. */
  runUntilIdle(now: number, shouldPause: () => boolean): boolean {
    this.#now = now;
    const { graph, admission, cleanup } = this.#stages;
    for (;;) {
      this.#fireDueTimers();
      const work = graph.shift() ?? admission.shift() ?? cleanup.shift();
      if (!work) return true;
      work();
      if (shouldPause()) return false;
    }
  }

  nextTimerAt(): number | undefined {
    while (this.#timers.earliest && !this.#timers.earliest.fire) this.#timers.dropEarliest();
    return this.#timers.earliest?.at;
  }

  #fireDueTimers(): void {
    for (let timer = this.#timers.earliest; timer && timer.at <= this.#now; timer = this.#timers.earliest) {
      this.#timers.dropEarliest();
      timer.fire?.();
      timer.fire = undefined;
    }
  }
}

/** A binary heap that gives the earliest entry first. */
export class TimerHeap<T extends { readonly at: number }> {
  readonly #heap: T[] = [];

  get earliest(): T | undefined {
    return this.#heap[0];
  }

  add(entry: T): void {
    let index = this.#heap.length;
    for (;;) {
      const parentIndex = (index - 1) >> 1;
      const parent = this.#heap[parentIndex];
      if (parent === undefined || parent.at <= entry.at) break;
      this.#heap[index] = parent;
      index = parentIndex;
    }
    this.#heap[index] = entry;
  }

  dropEarliest(): void {
    const last = this.#heap.pop();
    if (last === undefined || this.#heap.length === 0) return;
    let index = 0;
    for (;;) {
      const left = 2 * index + 1;
      const childIndex = (this.#heap[left + 1]?.at ?? Infinity) < (this.#heap[left]?.at ?? Infinity) ? left + 1 : left;
      const child = this.#heap[childIndex];
      if (child === undefined || child.at >= last.at) break;
      this.#heap[index] = child;
      index = childIndex;
    }
    this.#heap[index] = last;
  }
}
