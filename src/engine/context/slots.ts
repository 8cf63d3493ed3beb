// `parallelism`: work waits for a slot, and frees it when it is done.
import { Queue } from "../../util/queue.ts";
import type { Place } from "../state/node-table.ts";
import type { WorkItem, WorkQueue } from "../state/work-queue.ts";
import { type Done, type Frame, mayStart, type OnReady } from "./frame.ts";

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

type Start = (done: Done, releaseSlot: () => void) => void;

/** A daemon that is ready leaves its slot, or the steps that it serves could never have one. */
export function releasingSlot(onReady: OnReady | undefined, releaseSlot: () => void): OnReady | undefined {
  if (!onReady) return undefined;
  return (node) => {
    releaseSlot();
    onReady(node);
  };
}

/** Runs `start` in a slot, which is free again when it is done. Work that is cancelled while it waits gets no node. */
export function inSlot(slots: Slots, frame: Frame, place: Place, start: Start, done: Done): void {
  const { workQueue, nodes } = frame.run;
  let isOccupied = true;
  const releaseSlot = (): void => {
    if (isOccupied) slots.release();
    isOccupied = false;
  };
  const begin = (): void =>
    start((node) => {
      releaseSlot();
      done(node);
    }, releaseSlot);
  if (slots.countsHeldBack ? nodes.named(place.name) : nodes.begun(place.name)) {
    slots.occupy();
    return begin();
  }

  let isWaiting = true;
  const giveUp = (): void => {
    isWaiting = false;
    workQueue.defer(() => done(undefined));
  };
  if (!mayStart(frame)) return giveUp();
  const stopListening = frame.cancellation.listen(giveUp);
  slots.wait(() => {
    if (!isWaiting) return false;
    stopListening();
    const isAdmitted = mayStart(frame);
    if (isAdmitted) begin();
    else giveUp();
    return isAdmitted;
  });
}
