// Where a stored run stood in line, by its own record.
import { parseTime } from "../../expression/time.ts";
import { isDataMap } from "../../model/manifest/data.ts";
import { listedClaims, type LockRequest, TURN_CLAIM } from "../../model/run/locks.ts";
import { executedSpec, type StoredRun } from "../../model/run/stored-run.ts";

/** Its nodes need not have been read. */
export function placesOf(run: StoredRun, takesTurns: boolean): LockRequest[] {
  const { metadata, status } = run;
  if (metadata.deletionTimestamp) return [];
  const awaitsTurn = takesTurns && (!status?.phase || status.phase === "Pending");
  const claims = [...(awaitsTurn ? [TURN_CLAIM] : []), ...listedClaims(status, "waiting")];
  const spec = executedSpec(run);
  const priority = isDataMap(spec) && typeof spec.priority === "number" ? spec.priority : 0;
  const createdAt = parseTime(metadata.creationTimestamp) ?? 0;
  return claims.map((claim) => ({ ...claim, priority, createdAt }));
}
