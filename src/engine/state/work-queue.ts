// The engine never walks the graph. A change wakes the work items that it concerns, and those wake others.
import { Heap } from "../../util/heap.ts";
import { Queue } from "../../util/queue.ts";

/**
 * A stage runs only when the ones before it have nothing to do. So when a stored run is replayed, all that already
 * happened is known before anything new is admitted, and every pod is claimed before the unclaimed ones are reviewed.
 * The serial stage is for work on the graph that waits until all that came before it has had its effects.
 */
export type Stage = "graph" | "serial" | "admission" | "cleanup";

export interface WorkItem {
  /** Has it run soon, once, however often this is called. */
  readonly wake: () => void;
  /** Sets its one timer, or clears it. */
  readonly wakeAt: (time: number | undefined) => void;
}

interface Timer {
  at: number;
  readonly wake: () => void;
}

export class WorkQueue {
  readonly #stages: Record<Stage, Queue<() => void>> = {
    graph: new Queue(),
    serial: new Queue(),
    admission: new Queue(),
    cleanup: new Queue(),
  };
  readonly #timers = new Heap<Timer>((a, b) => a.at < b.at);
  #now: number;

  constructor(now: number) {
    this.#now = now;
  }

  /** Does not change during a reconcile. */
  get now(): number {
    return this.#now;
  }

  /** Going through the queue keeps the call stack flat, however long a chain of steps is. */
  defer(work: () => void, stage: Stage = "graph"): void {
    this.#stages[stage].push(work);
  }

  item(work: () => void, stage: Stage = "graph"): WorkItem {
    let queued = false;
    const run = (): void => {
      queued = false;
      work();
    };
    const wake = (): void => {
      if (!queued) this.defer(run, stage);
      queued = true;
    };
    const timer: Timer = { at: Infinity, wake };
    const wakeAt = (at = Infinity): void => this.#setTimer(timer, at);
    return { wake, wakeAt };
  }

  /**
   * Runs all that is due, or stops between two work items when told to pause. Says whether it got through.
   * Admissions keep their order while they are held back.
   */
  runUntilIdle(now: number, shouldPause: () => boolean, mayAdmit: () => boolean = () => true): boolean {
    this.#now = now;
    const { graph, serial, admission, cleanup } = this.#stages;
    for (;;) {
      this.#fireDueTimers();
      const work = graph.shift() ?? serial.shift() ?? (mayAdmit() ? admission.shift() : undefined) ?? cleanup.shift();
      if (!work) return true;
      work();
      if (shouldPause()) return false;
    }
  }

  nextTimerAt(): number | undefined {
    return this.#timers.first?.at;
  }

  #setTimer(timer: Timer, at: number): void {
    if (timer.at === at) return;
    this.#timers.remove(timer);
    timer.at = at;
    if (at !== Infinity) this.#timers.add(timer);
  }

  #fireDueTimers(): void {
    for (let timer = this.#timers.first; timer && timer.at <= this.#now; timer = this.#timers.first) {
      this.#setTimer(timer, Infinity);
      timer.wake();
    }
  }
}
