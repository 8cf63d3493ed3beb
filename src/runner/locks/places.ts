// Where a stored run stood in line, by its own record.
import { type LockRequest, TURN } from "../../engine/locks/claims.ts";
import { executedSpec, type StoredRun } from "../../engine/status/stored-run.ts";
import { parseTime } from "../../expression/time.ts";
import { isDataMap } from "../../manifest/data.ts";

/** Its nodes need not have been read. */
export function placesOf(run: StoredRun, takesTurns: boolean): LockRequest[] {
  const { metadata, status } = run;
  if (metadata.deletionTimestamp) return [];
  const byHolder = new Map<string, string[]>();
  if (takesTurns && (!status?.phase || status.phase === "Pending")) byHolder.set(TURN, [TURN]);
  const add = (holder: string | undefined, lock: string | undefined): void => {
    if (holder !== undefined && lock !== undefined) byHolder.set(holder, [...(byHolder.get(holder) ?? []), lock]);
  };
  const { mutex, semaphore } = status?.synchronization ?? {};
  for (const { mutex: lock, holder } of mutex?.waiting ?? []) add(holder, lock);
  for (const { semaphore: lock, holders = [] } of semaphore?.waiting ?? []) {
    for (const holder of holders) add(holder, lock);
  }
  const spec = executedSpec(run);
  const priority = isDataMap(spec) && typeof spec.priority === "number" ? spec.priority : 0;
  const createdAt = parseTime(metadata.creationTimestamp) ?? 0;
  return Array.from(byHolder, ([holder, locks]) => ({ holder, locks, priority, createdAt }));
}
