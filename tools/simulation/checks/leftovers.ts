// Nothing is left that should have gone, and nothing goes that should have stayed.
import type { Change } from "../cluster/api/store.ts";
import {
  type ApiObject,
  claimNamesOf,
  describe,
  hasFinished,
  isDeleting,
  isPod,
  withoutFinalizer,
} from "../cluster/objects.ts";
import { isController } from "../controller-process.ts";
import { type Evidence, releases, type RunRecord, undisturbedEnd } from "./evidence.ts";
import { dueOf, expiryOf } from "./policies.ts";
import { hasOurFinalizer, isFinal, isScheduled, runUidOf } from "./run-view.ts";

export function watchRemovals(evidence: Evidence): void {
  const { cluster, journal } = evidence;
  evidence.onRunChange((_before, after, change) => {
    const run = evidence.runs.get(after.object.metadata.uid);
    if (run === undefined || !isController(change.actor)) return;
    // A schedule deletes its old runs, and a second run for one time before it can begin.
    const hasNamesake = [...evidence.runs.values()].some((other) => other !== run && other.name === run.name);
    const isSurplus = isScheduled(after.object) && (isFinal(after) || (!after.phase && hasNamesake));
    if (beginsDeletion(change) && !isSurplus && cluster.time.now() < expiryOf(run)) {
      journal.violation("retention", `${run.name} was deleted before its time`);
    }
    if (run.orphaned || (after.cleanedUp?.status !== "True" && !releases(change))) return;
    const running = evidence.podsOf(run.uid).find((record) => evidence.isVisiblyRunning(record));
    if (running) journal.violation("nothing left", `${run.name} was let go while ${describe(running.pod)} ran`);
  });

  cluster.store.subscribe((change) => {
    const run = evidence.runOf(change.object);
    if (run === undefined || !isController(change.actor)) return;
    const problem = problemWithRemoval(evidence, run, change);
    if (problem !== undefined) journal.violation("retention", `${describe(change.object)} ${problem}`);
  });
}

function beginsDeletion({ type, object, previous }: Change): boolean {
  return previous !== undefined && !isDeleting(previous) && (type === "DELETED" || isDeleting(object));
}

function problemWithRemoval(evidence: Evidence, run: RunRecord, change: Change): string | undefined {
  const { type, object } = change;
  if (object.kind === "PersistentVolumeClaim" && type === "DELETED") {
    const users = evidence.podsOf(run.uid).filter(({ pod }) => claimNamesOf(pod).includes(object.metadata.name));
    if (users.some((record) => evidence.isVisiblyRunning(record))) return "was removed while a pod used it";
  }
  // What was decided while the run had ended may land after it has been retried.
  if (run.wasRetried) return undefined;
  if (!beginsDeletion(change) || run.deletedBy !== undefined || dueOf(object, run) !== "stays") return undefined;
  // Whatever the policy says, a pod goes if it was written off or its sidecars cannot be stopped, and so does a claim
  // that arrived after the run's end.
  const isUnwanted = isPod(object)
    ? !hasFinished(object) || undisturbedEnd(evidence.cluster.ledger.recordOf(object), run) === undefined
    : (object.metadata.creationTimestamp ?? "") >= (run.view.finishedAt ?? "never");
  return isUnwanted ? undefined : "was deleted although policy keeps it";
}

export function checkLeftovers(evidence: Evidence): void {
  for (const object of evidence.cluster.store.all()) {
    const problem = problemWithLeftover(evidence, object);
    if (problem !== undefined) evidence.journal.violation("nothing left", `${describe(object)} ${problem}`);
  }
}

function problemWithLeftover(evidence: Evidence, object: ApiObject): string | undefined {
  const run = evidence.runs.get(object.kind === "Workflow" ? object.metadata.uid : runUidOf(object));
  const collectsLater = run?.policies.artifactGC?.strategy === "OnWorkflowDeletion" && !isDeleting(object);
  const rest = collectsLater ? withoutFinalizer(object, "wakeless.dev/artifacts") : object;
  if (hasOurFinalizer(rest)) return "still has our finalizer";
  // What was orphaned is its user's to look after, unless it can never start.
  if (run?.orphaned && object.kind !== "Workflow") {
    return isPod(object) && object.spec.schedulingGates?.length ? "is orphaned behind our gate" : undefined;
  }
  if (isDeleting(object)) return "is still terminating";
  if (run === undefined) return undefined;
  if (object.kind === "Workflow") {
    const { view } = run;
    if (!isFinal(view)) return `never ended: it is "${view.phase}"`;
    if (view.cleanedUp?.status !== "True") return `is not cleaned up: ${view.cleanedUp?.message}`;
    const expires = expiryOf(run) < Infinity && !lostItsTemplateUnread(evidence, object);
    return expires ? "outlived its ttlStrategy" : undefined;
  }
  if (run.deletedBy !== undefined) return "outlived its run";
  if (isPod(object) && !hasFinished(object)) return `is still ${object.status.phase}`;
  return dueOf(object, run) === "goes" ? "is not retained by any policy" : undefined;
}

/** Then no controller can know the policies that the template held. */
function lostItsTemplateUnread({ cluster }: Evidence, { metadata, spec, status }: ApiObject): boolean {
  const isUnread = has(spec, "workflowTemplateRef") && !has(status, "storedWorkflowTemplateSpec");
  return isUnread && cluster.store.get("WorkflowTemplate", metadata.namespace, metadata.name) === undefined;
}

function has(value: unknown, field: string): boolean {
  return typeof value === "object" && value !== null && field in value;
}
