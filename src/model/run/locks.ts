// What a run says to whoever keeps the locks that runs share, and what it hears back.
import { append } from "../../util/lists.ts";
import { ANNOTATION } from "../keys.ts";
import { isDataMap } from "../manifest/data.ts";
import { timeOf } from "../time.ts";
import { executedSpec } from "./spec.ts";
import type { StoredRun } from "./stored-run.ts";

/** The lock that stands for the controller's `parallelism` limits. It is always asked for alone. */
export const PARALLELISM_LOCK = "turn";

export interface LockClaim {
  /** `<namespace>/<workflow>`, with `/<node id>` for a template. For `PARALLELISM_LOCK` it is `PARALLELISM_LOCK`. */
  readonly holder: string;
  /** `<namespace>/Mutex/<name>` or `<namespace>/ConfigMap/<map>/<key>`. They are taken together or not at all. */
  readonly locks: readonly string[];
}

const PARALLELISM_CLAIM: LockClaim = { holder: PARALLELISM_LOCK, locks: [PARALLELISM_LOCK] };

export interface LockRequest extends LockClaim {
  readonly priority: number;
  /** When the run was created. */
  readonly createdAt: number;
}

export type LockAnswer =
  | { readonly type: "granted" }
  | { readonly type: "waiting"; readonly lock: string; readonly free: number; readonly limit: number }
  /** A new controller has not been able to read this run, which may hold any lock. */
  | { readonly type: "undecided"; readonly unreadRun: string }
  /** A semaphore's limit is missing, or is no number. */
  | { readonly type: "invalid"; readonly message: string };

/** The holder of the locks that a workflow takes as a whole. */
export function runHolder({ metadata }: Pick<StoredRun, "metadata">): string {
  return `${metadata.namespace}/${metadata.name}`;
}

/** What a stored run holds, by its own record. Its nodes need not have been read. */
export function holdingsOf({ metadata, status }: Pick<StoredRun, "metadata" | "status">): LockClaim[] {
  // A copy of another run's status holds nothing.
  const own = runHolder({ metadata });
  const held = listedClaims(status, "holding").filter(({ holder }) => holder === own || holder.startsWith(`${own}/`));
  const isAdmitted = status?.phase === "Running" || metadata.annotations?.[ANNOTATION.admitted] === metadata.uid;
  return isAdmitted ? [PARALLELISM_CLAIM, ...held] : held;
}

/** The locks that a stored run waits for, by its own record. Its nodes need not have been read. */
export function waitingRequestsOf(run: StoredRun, limitsParallelism: boolean): LockRequest[] {
  const { metadata, status } = run;
  if (metadata.deletionTimestamp) return [];
  const awaitsAdmission = limitsParallelism && (!status?.phase || status.phase === "Pending");
  const claims = [...(awaitsAdmission ? [PARALLELISM_CLAIM] : []), ...listedClaims(status, "waiting")];
  const spec = executedSpec(run);
  const priority = isDataMap(spec) && typeof spec.priority === "number" ? spec.priority : 0;
  const createdAt = timeOf(metadata.creationTimestamp) ?? 0;
  return claims.map((claim) => ({ ...claim, priority, createdAt }));
}

/** One side of `status.synchronization`, which never lists `PARALLELISM_LOCK`. */
function listedClaims(status: StoredRun["status"], side: "holding" | "waiting"): LockClaim[] {
  const { mutex, semaphore } = status?.synchronization ?? {};
  const byHolder = new Map<string, string[]>();
  const add = (holder: string | undefined, lock: string | undefined): void => {
    if (holder !== undefined && lock !== undefined) append(byHolder, holder, lock);
  };
  for (const { mutex: lock, holder } of mutex?.[side] ?? []) add(holder, lock);
  for (const { semaphore: lock, holders = [] } of semaphore?.[side] ?? []) {
    for (const holder of holders) add(holder, lock);
  }
  return Array.from(byHolder, ([holder, locks]) => ({ holder, locks }));
}
