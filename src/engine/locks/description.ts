// A run's locks in the form of `status.synchronization`.
import type { RunStatus } from "../status/stored-run.ts";
import { type LockClaim, TURN } from "./claims.ts";

type Synchronization = NonNullable<RunStatus["synchronization"]>;

/** This part of the status is never compressed. The first waiters keep the run's place, and each node tells its own. */
const MAX_LISTED_WAITERS = 100;
const MUTEX = /^[^/]*\/Mutex\//;

export function describeLocks(held: Iterable<LockClaim>, waiting: Iterable<LockClaim>): Synchronization | undefined {
  const result: Synchronization = {};
  list(result, "holding", held, Infinity);
  list(result, "waiting", waiting, MAX_LISTED_WAITERS);
  return result.mutex || result.semaphore ? result : undefined;
}

function list(result: Synchronization, side: "holding" | "waiting", claims: Iterable<LockClaim>, max: number): void {
  const bySemaphore = new Map<string, string[]>();
  let count = 0;
  for (const { holder, locks } of claims) {
    if (count++ >= max) break;
    for (const lock of holder === TURN ? [] : locks) {
      const holders = bySemaphore.get(lock);
      if (holders) holders.push(holder);
      else if (MUTEX.test(lock)) ((result.mutex ??= {})[side] ??= []).push({ mutex: lock, holder });
      else bySemaphore.set(lock, [holder]);
    }
  }
  for (const [semaphore, holders] of bySemaphore) ((result.semaphore ??= {})[side] ??= []).push({ semaphore, holders });
}

/** The same for the same content, in whatever order a replay or the API server has put it. */
export function outline({ mutex, semaphore }: Synchronization = {}): string {
  const lines = (["holding", "waiting"] as const).flatMap((side) => [
    ...(mutex?.[side] ?? []).map((entry) => `${side} ${entry.mutex} ${entry.holder}`),
    ...(semaphore?.[side] ?? []).flatMap((entry) =>
      (entry.holders ?? []).map((who) => `${side} ${entry.semaphore} ${who}`),
    ),
  ]);
  return lines.toSorted().join("\n");
}
