import { setTimeout as sleep } from "node:timers/promises";

export interface WaitOptions {
  readonly timeoutMs?: number;
  readonly intervalMs?: number;
  /** What to add to the error when the time runs out. */
  readonly explain?: () => string | Promise<string>;
}

type Unmet = false | undefined | null;

/** Polls until `condition` gives anything but false, undefined or null, and returns that. An error ends the wait. */
export async function waitFor<T>(
  description: string,
  condition: () => T | Unmet | Promise<T | Unmet>,
  { timeoutMs = 50_000, intervalMs = 100, explain }: WaitOptions = {},
): Promise<T> {
  const deadline = Date.now() + timeoutMs;
  for (;;) {
    const value = await condition();
    if (value !== false && value !== undefined && value !== null) return value;
    if (Date.now() > deadline) {
      throw new Error(`Waited ${timeoutMs / 1000} s for ${description}.\n${(await explain?.()) ?? ""}`.trimEnd());
    }
    await sleep(intervalMs);
  }
}
