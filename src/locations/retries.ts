// Retries what a store fails to do during an outage.
import { setTimeout as sleep } from "node:timers/promises";
import { formatGoDuration } from "../expression/time.ts";
import type { ArtifactLocation } from "../model/manifest/schema/artifacts.ts";
import { backoffMs, type BackoffPolicy, retryAfterMs } from "../util/backoff.ts";
import { hasCode } from "../util/errors.ts";
import type { TransferContext } from "./context.ts";
import { isTransient, OutageError, TransientError } from "./errors.ts";
import { safeMessageOf } from "./secrets.ts";

const OUTAGE_TIMEOUT_MS = 5 * 60_000;
/** A name that does not exist is most likely mistyped. But a resolver caches a missing name for about this long. */
const UNKNOWN_NAME_TIMEOUT_MS = 30_000;
const BRIEF_TIMEOUT_MS = 3000;
const BACKOFF: BackoffPolicy = { initialDelayMs: 500, maxDelayMs: 15_000 };

/** `work` must start afresh each time. */
export async function withRetries<T>(
  location: ArtifactLocation,
  context: TransferContext,
  work: () => Promise<T>,
): Promise<T> {
  const { signal, retryBudget } = context;
  let since: number | undefined;
  let isNameUnknown = true;
  for (let failures = 0; ; failures++) {
    signal?.throwIfAborted();
    try {
      return await work();
    } catch (error) {
      if (!(error instanceof Error) || !isTransient(error) || signal?.aborted) throw error;
      const reason = await safeMessageOf(error, location, context);
      const now = Date.now();
      since ??= now;
      isNameUnknown &&= hasCode(error, "ENOTFOUND");
      const fullMs = isNameUnknown ? UNKNOWN_NAME_TIMEOUT_MS : OUTAGE_TIMEOUT_MS;
      const limitMs = retryBudget && !retryBudget.isSpent ? fullMs : BRIEF_TIMEOUT_MS;
      const askedMs = error instanceof TransientError ? retryAfterMs(error.retryAfter, now) : 0;
      const waitUpTo = (delayMs: number, next: string): Promise<void> => {
        retryBudget?.log(`${reason}; ${next} in ${inSeconds(delayMs)}`);
        return sleep(delayMs, undefined, { signal });
      };

      // A large transfer can outlast the limit in a single try, so a few more are always made.
      const isOver = now - since >= limitMs && failures >= 3;
      if (!isOver && askedMs <= limitMs) {
        await waitUpTo(askedMs + backoffMs(BACKOFF, failures + 1, Math.random()), "trying again");
        continue;
      }
      // The attempt that replaces this one would ask at once.
      if (askedMs > 0) await waitUpTo(Math.min(askedMs, limitMs), "giving up");
      if (retryBudget) retryBudget.isSpent = true;
      if (isNameUnknown) throw new Error(reason);
      throw new OutageError(retryBudget ? `${reason} (gave up after ${inSeconds(Date.now() - since)})` : reason);
    }
  }
}

function inSeconds(ms: number): string {
  return formatGoDuration(Math.ceil(ms / 1000) * 1000);
}
