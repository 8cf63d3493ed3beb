import { setTimeout as sleep } from "node:timers/promises";
import { hasCode } from "./error-code.ts";

/** A store that sends nothing for this long is taken to be gone. */
export const STALL_TIMEOUT_MS = 120_000;

const RETRY_DELAYS_MS = [250, 1000, 3000];
const TRANSIENT_CODES = [
  "EAI_AGAIN",
  "ECONNABORTED",
  "ECONNREFUSED",
  "ECONNRESET",
  "EHOSTUNREACH",
  "EPIPE",
  "ERR_STREAM_PREMATURE_CLOSE",
  "ETIMEDOUT",
];

/** A failure that another try may not meet. */
export class TransientError extends Error {
  override readonly name = "TransientError";
}

/** Resolves to undefined if nothing is at the path that the call names. */
export function unlessAbsent<T>(call: Promise<T>): Promise<T | undefined> {
  return call.catch((error: unknown) => (hasCode(error, "ENOENT", "ENOTDIR") ? undefined : Promise.reject(error)));
}

export function isTransientStatus(status: number): boolean {
  return [408, 429, 500, 502, 503, 504].includes(status);
}

/** `work` must start afresh each time. */
export async function withRetries<T>(signal: AbortSignal | undefined, work: () => Promise<T>): Promise<T> {
  for (let tries = 0; ; tries++) {
    signal?.throwIfAborted();
    try {
      return await work();
    } catch (error) {
      const delayMs = RETRY_DELAYS_MS[tries];
      if (delayMs === undefined || !(error instanceof TransientError || hasCode(error, ...TRANSIENT_CODES)))
        throw error;
      await sleep(delayMs, undefined, { signal });
    }
  }
}
