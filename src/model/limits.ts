import { detached } from "../expression/limits.ts";

/** Argo's limit on how deep templates may call each other. */
export const MAX_CALL_DEPTH = 100;
/** In one loop, and in all of a run's loops that are under way. */
export const MAX_LOOP_ITEMS = 100_000;
/** Bounds the memory and time that one run can take from the others, also when it starts no pod. */
export const MAX_NODES = 250_000;
/** Steps and tasks of the templates that are under way, which take far more memory than the nodes of ended ones. */
export const MAX_OPEN_STEPS = 300_000;
/** What such a template counts for by itself. */
export const STEPS_PER_OPEN_TEMPLATE = 10;
/** What the nodes hold: their names, inputs and outputs. */
export const MAX_NODE_CHARACTERS = 128 * 1024 * 1024;
/** Messages quote the API server, the kubelet and users' values, and each is stored with the run. */
const MAX_MESSAGE_LENGTH = 1500;
/** What a quoted value leaves of a message for the cause that follows it. */
export const ROOM_FOR_CAUSE = 400;

/** Cuts a message to the limit, less `reserved` characters that the caller will add. */
export function shorten(message: string, reserved = 0): string {
  const room = MAX_MESSAGE_LENGTH - reserved;
  if (message.length <= room) return message;
  // Half of a surrogate pair is no character.
  return detached(`${message.slice(0, room - 3).replace(/[\ud800-\udbff]$/, "")}...`);
}
