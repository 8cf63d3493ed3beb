// A run that has ended and is cleaned up needs no reconciler. This is all that must be remembered of it.
import type { Child } from "../../model/children/child.ts";
import { isAlive, isDeleting } from "../../model/children/pod-facts.ts";
import { FINALIZERS, hasFinalizer } from "../../model/keys.ts";
import { CLEANED_UP } from "../../model/run/cleanup-report.ts";
import { isOrphaned } from "../../model/run/ownership.ts";
import { claimRetention, expiryOf, retentionOf } from "../../model/run/retention.ts";
import { executedSpec, isFinal, type StoredRun } from "../../model/run/stored-run.ts";
import { isCollector } from "./artifacts/batches.ts";
import { signerOf } from "./artifacts/ownership.ts";

export interface Settled {
  /** When `ttlStrategy` deletes it. */
  readonly expiresAt: number | undefined;
  readonly keepsClaims: boolean;
}

export function settledStateOf({ metadata, spec, status }: StoredRun): Settled | undefined {
  if (!isFinal(status?.phase) || hasFinalizer(metadata, FINALIZERS.cleanup)) return undefined;
  if (metadata.deletionTimestamp && hasFinalizer(metadata, FINALIZERS.artifacts)) return undefined;
  const condition = status.conditions?.find(({ type }) => type === CLEANED_UP);
  // With neither our finalizer nor our condition, it was run by another engine.
  if (!condition) return { expiresAt: undefined, keepsClaims: true };
  // A copy has yet to disown what the original retains.
  if (condition.status !== "True" || (signerOf({ metadata }) ?? metadata.uid) !== metadata.uid) return undefined;
  const retention = retentionOf(executedSpec({ spec, status }));
  return {
    expiresAt: metadata.deletionTimestamp ? undefined : expiryOf(retention, status),
    keepsClaims: claimRetention(retention, status) !== undefined,
  };
}

/** Whether a child should not be as it is: made by a create that landed late, or left by a run that is gone. */
export function needsReconcile(child: Child, settled: Settled | undefined): boolean {
  if (child.kind === "Pod" && hasFinalizer(child.metadata, FINALIZERS.result)) return true;
  if (isCollector(child)) return !isDeleting(child);
  if (isOrphaned(child)) return false;
  if (child.kind === "Pod") return isAlive(child) && !isDeleting(child);
  if (child.kind === "PersistentVolumeClaim" && settled) return !settled.keepsClaims;
  return !isDeleting(child);
}
