import type { Place } from "../status/node-table.ts";
import { type Done, type Frame, mayStart } from "./frame.ts";
import type { Slots } from "./slots.ts";

/** Runs `start` in a slot, which is free again when it is done. Work that is cancelled while it waits gets no node. */
export function inSlot(slots: Slots, frame: Frame, place: Place, start: (done: Done) => void, done: Done): void {
  const { agenda, nodes } = frame.run;
  const begin = (): void =>
    start((node) => {
      slots.release();
      done(node);
    });
  if (nodes.named(place.name)) {
    slots.occupy();
    return begin();
  }

  let isWaiting = true;
  const giveUp = (): void => {
    isWaiting = false;
    agenda.defer(() => done(undefined));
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
