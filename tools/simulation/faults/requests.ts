// What can go wrong with a single request.
import { type Call, isWrite } from "../cluster/api/route.ts";
import type { Fate } from "../connection.ts";
import type { Random } from "../random.ts";
import { MINUTE_MS, SECOND_MS } from "../virtual-time.ts";

/** Undefined if the fault does not apply to this request. */
export type RequestFault = (call: Call, random: Random) => Fate | undefined;

const lateMs = (random: Random): number => random.magnitude([SECOND_MS / 10, 8 * MINUTE_MS]);

export const REQUEST_FAULTS: Readonly<Record<string, RequestFault>> = {
  "crash before a write": (call) => (isWrite(call) ? { crashes: true, lands: "never" } : undefined),
  "crash after a write": (call) => (isWrite(call) ? { crashes: true } : undefined),
  "late write of a dead controller": (call, random) =>
    isWrite(call) ? { crashes: true, lands: lateMs(random) } : undefined,
  "late write": (call, random) =>
    isWrite(call) ? { lands: lateMs(random), hears: random.pick([undefined, "reset", "Timeout"]) } : undefined,
  "lost request": (_, random) => ({
    lands: "never",
    hears: random.pick(["reset", "InternalError", "TooManyRequests", "ServiceUnavailable"]),
  }),
  "lost reply": (_, random) => ({ hears: random.pick(["reset", "Timeout"]) }),
  "hung request": (_, random) => ({ lands: random.pick([0, "never"]), hears: "silence" }),
  "slow reply": (_, random) => ({ replyDelayMs: random.magnitude([SECOND_MS / 10, 25 * SECOND_MS]) }),
};
