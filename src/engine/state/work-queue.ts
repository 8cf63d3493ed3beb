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
  /** Sets its one alarm, or clears it. */
  readonly wakeAt: (time: number | undefined) => void;
}

interface Alarm {
  readonly at: number;
  /** Unset once the alarm is cleared. */
  ring: (() => void) | undefined;
}

export class WorkQueue {
  readonly #stages: Record<Stage, Queue<() => void>> = {
    graph: new Queue(),
    admission: new Queue(),
    cleanup: new Queue(),
  };
  readonly #alarms = new TimerHeap<Alarm>();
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
    let alarm: Alarm | undefined;
    const run = (): void => {
      queued = false;
      work();
    };
    const wake = (): void => {
      if (!queued) this.defer(run, stage);
      queued = true;
    };
    const wakeAt = (at: number | undefined): void => {
      if (alarm?.ring && alarm.at === at) return;
      if (alarm) alarm.ring = undefined;
      alarm = at === undefined || at === Infinity ? undefined : { at, ring: wake };
      if (alarm) this.#alarms.add(alarm);
    };
    return { wake, wakeAt };
  }

  /** Runs all that is due, or stops between two work items when told to pause. Says whether it got through. */
  runUntilIdle(now: number, shouldPause: () => boolean): boolean {
    this.#now = now;
    const { graph, admission, cleanup } = this.#stages;
    for (;;) {
      this.#ringDueAlarms();
      const work = graph.shift() ?? admission.shift() ?? cleanup.shift();
      if (!work) return true;
      work();
      if (shouldPause()) return false;
    }
  }

  nextAlarmAt(): number | undefined {
    while (this.#alarms.earliest && !this.#alarms.earliest.ring) this.#alarms.dropEarliest();
    return this.#alarms.earliest?.at;
  }

  #ringDueAlarms(): void {
    for (let alarm = this.#alarms.earliest; alarm && alarm.at <= this.#now; alarm = this.#alarms.earliest) {
      this.#alarms.dropEarliest();
      alarm.ring?.();
      alarm.ring = undefined;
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
