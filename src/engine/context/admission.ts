import type { Place } from "../state/node-table.ts";
import { type Done, type Frame, mayStart, type OnReady } from "./frame.ts";
import type { Slots } from "./slots.ts";

type Start = (done: Done, vacate: () => void) => void;

/** A daemon that is ready leaves its slot, or the steps that it serves could never have one. */
export function vacating(onReady: OnReady | undefined, vacate: () => void): OnReady | undefined {
  if (!onReady) return undefined;
  return (node) => {
    vacate();
    onReady(node);
  };
}

/** Runs `start` in a slot, which is free again when it is done. Work that is cancelled while it waits gets no node. */
export function inSlot(slots: Slots, frame: Frame, place: Place, start: Start, done: Done): void {
  const { workQueue, nodes } = frame.run;
  let isOccupied = true;
  const vacate = (): void => {
    if (isOccupied) slots.release();
    isOccupied = false;
  };
  const begin = (): void =>
    start((node) => {
      vacate();
      done(node);
    }, vacate);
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
