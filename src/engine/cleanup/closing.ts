// The last stage of every run: its `CleanedUp` condition, its finalizer, and its expiry.
import { RUN_SUBJECT } from "../../model/effects.ts";
import { FINALIZERS } from "../../model/keys.ts";
import { CLEANED_UP, describeBlocked, describeRetained } from "../../model/run/cleanup-report.ts";
import { claimRetention, expiryOf, retentionOf } from "../../model/run/retention.ts";
import { executedSpec, isFinal } from "../../model/run/stored-run.ts";
import type { RunState } from "../state/run-state.ts";
import type { GarbageCollector } from "./garbage-collector.ts";

/** Brings the run's record in line with its children, and says whether nothing is left to do. */
export function closeRun(state: RunState, garbageCollector: GarbageCollector): boolean {
  const { workQueue, children, record, settings } = state;
  const hasEnded = isFinal(record.status.phase);
  guardArtifacts(state, garbageCollector.artifacts.holdsRun);
  const isAccountedFor = hasEnded && garbageCollector.isDone;
  if (!isAccountedFor || children.cache.hasCreatesInDoubt) {
    // A create that got no answer may have made something that no watch has shown yet.
    children.outbox.want(RUN_SUBJECT, isAccountedFor ? { type: "survey" } : undefined);
    const message = describeBlocked(garbageCollector.blocked) ?? (hasEnded ? "Cleanup is under way." : undefined);
    record.setCondition(CLEANED_UP, message === undefined ? undefined : { status: "False", message });
    return false;
  }

  const retention = retentionOf(executedSpec(record.run));
  const message = describeRetained(garbageCollector.retained, garbageCollector.artifacts.abandoned);
  if (claimRetention(retention, record.status) === undefined) record.update({ persistentVolumeClaims: undefined });
  const isNews = record.setCondition(CLEANED_UP, { status: "True", message });
  record.removeFinalizer(FINALIZERS.cleanup);
  if (isNews && !record.isDeleting) record.announce({ type: "Normal", reason: CLEANED_UP, message });

  const isDue = !record.isDeleting && workQueue.now >= (expiryOf(retention, record.status) ?? Infinity);
  const hasExpired = isDue && !settings.outlastsExpiry?.(record.run);
  children.outbox.want(RUN_SUBJECT, hasExpired ? { type: "delete-run", run: record.run } : undefined);
  return !hasExpired;
}

/** Until a run has ended, and for one that is deleted before then, the cleanup finalizer does this one's work. */
function guardArtifacts({ record }: RunState, holdsRun: boolean | undefined): void {
  if (holdsRun === false) record.removeFinalizer(FINALIZERS.artifacts);
  else if (holdsRun && !record.isDeleting) record.addFinalizer(FINALIZERS.artifacts);
}
