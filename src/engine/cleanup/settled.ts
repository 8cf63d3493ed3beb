// A run is settled once it has ended and is cleaned up, and then needs no reconciler.
import type { Child } from "../../model/children/child.ts";
import { isAlive, isDeleting } from "../../model/children/pod-facts.ts";
import { RUN_SUBJECT } from "../../model/effects.ts";
import { FINALIZERS, hasFinalizer, isOurFinalizer } from "../../model/keys.ts";
import {
  CLEANED_UP,
  cleanupReportOf,
  describeBlocked,
  describeLeft,
  describeOwed,
} from "../../model/run/cleanup-report.ts";
import { isOrphaned } from "../../model/run/ownership.ts";
import { claimRetention, expiryOf, retentionOf } from "../../model/run/retention.ts";
import { executedSpec } from "../../model/run/spec.ts";
import { isFinal, runConditionOf, type StoredRun } from "../../model/run/stored-run.ts";
import { MAX_NAMED } from "../../util/words.ts";
import type { RunState } from "../state/run-state.ts";
import { isArtifactGcPod } from "./artifacts/batches.ts";
import type { ArtifactCollection } from "./artifacts/collection.ts";
import { statusOwnerOf } from "./artifacts/ownership.ts";
import type { Settler } from "./settler.ts";

/**
 * Updates the run's `CleanedUp` condition and its finalizers, and deletes it once it has expired. Returns whether it is
 * settled.
 */
export function finalizeRun(state: RunState, settler: Settler, artifacts: ArtifactCollection): boolean {
  const { workQueue, children, ledger, record, settings } = state;
  const hasEnded = isFinal(record.status.phase);
  settler.endReconcile();
  artifacts.report();
  hold(state, FINALIZERS.artifacts, artifacts.holdsRun);
  const isAccountedFor = hasEnded && settler.isSettled;
  // It may be all that holds a deleted run whose teardowns have left pods and claims to remove.
  const isWindingUp = record.isDeleting && !isAccountedFor;
  hold(state, FINALIZERS.teardown, ledger.hasOpen("Teardown") || isWindingUp);
  if (!isAccountedFor || children.cache.hasExpectations) {
    // A create that got no answer may have made something that no watch has shown yet.
    children.outbox.want(RUN_SUBJECT, isAccountedFor ? { type: "relist" } : undefined);
    const message =
      describeBlocked(settler.blockages) ??
      (hasEnded && (record.cleanupWait ?? describeOwed(settler.unsettled(MAX_NAMED))));
    record.setCondition(CLEANED_UP, message ? { status: "False", message } : undefined);
    return false;
  }

  const retention = retentionOf(executedSpec(record.run));
  const message = describeLeft(cleanupReportOf(record.status.ledger));
  if (claimRetention(retention, record.status) === undefined && !ledger.hasOpen("PersistentVolumeClaim")) {
    record.update({ persistentVolumeClaims: undefined });
  }
  const hasChanged = record.setCondition(CLEANED_UP, { status: "True", message });
  record.removeFinalizer(FINALIZERS.cleanup);
  if (hasChanged && !record.isDeleting) record.emitEvent({ type: "Normal", reason: CLEANED_UP, message });

  const isDue = !record.isDeleting && workQueue.now >= (expiryOf(retention, record.status) ?? Infinity);
  const hasExpired = isDue && !settings.outlastsExpiry?.(record.run);
  children.outbox.want(RUN_SUBJECT, hasExpired ? { type: "delete-run", run: record.run } : undefined);
  return !hasExpired;
}

/** A run that is being deleted takes no new finalizer. The cleanup finalizer then holds it. */
function hold({ record }: RunState, finalizer: string, isNeeded: boolean | undefined): void {
  if (isNeeded === false) record.removeFinalizer(finalizer);
  else if (isNeeded && !record.isDeleting) record.addFinalizer(finalizer);
}

/** All that a controller must remember of a settled run. */
export interface Settled {
  /** When `ttlStrategy` deletes it. */
  readonly expiresAt: number | undefined;
  readonly keepsClaims: boolean;
  /** This is told by a status that we did not write, which counts only if the run has no record. */
  readonly isUnstamped?: boolean;
}

export function settledStateOf({ metadata, spec, status }: StoredRun): Settled | undefined {
  if (!isFinal(status?.phase) || hasFinalizer(metadata, FINALIZERS.cleanup)) return undefined;
  if (metadata.deletionTimestamp && metadata.finalizers?.some(isOurFinalizer)) return undefined;
  const condition = runConditionOf(status, CLEANED_UP);
  // With neither our finalizer nor our condition, it was run by another engine.
  if (!condition) return { expiresAt: undefined, keepsClaims: true };
  // A copy of another run must first give up the artifacts that the original retains.
  if (condition.status !== "True" || (statusOwnerOf({ metadata }) ?? metadata.uid) !== metadata.uid) return undefined;
  return {
    expiresAt: metadata.deletionTimestamp ? undefined : expiryOf(retentionOf(executedSpec({ spec, status })), status),
    // They are listed once all of them exist. Any other may come of a late create, and be missing from the ledger.
    keepsClaims: status.persistentVolumeClaims !== undefined,
  };
}

/** Whether a child should not be as it is: made by a create that landed late, or left by a run that is gone. */
export function needsReconcile(child: Child, settled: Settled | undefined): boolean {
  if (child.kind === "Pod" && hasFinalizer(child.metadata, FINALIZERS.result)) return true;
  if (isArtifactGcPod(child)) return !isDeleting(child);
  if (isOrphaned(child)) return false;
  if (child.kind === "Pod") return isAlive(child) && !isDeleting(child);
  if (child.kind === "PersistentVolumeClaim" && settled) return !settled.keepsClaims;
  return !isDeleting(child);
}
