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
import { beforeRetry, type Evidence, isRunning, releases, type RunFacts } from "./evidence.ts";
import type { Problem } from "./exemptions.ts";
import { dueOf, expiryOf } from "./policies.ts";
import { isPartOfRecord } from "./records.ts";
import {
  type EntryView,
  hasOurFinalizer,
  isFinal,
  isOpen,
  isScheduled,
  nodeNameOf,
  nodeOfTry,
  runUidOf,
  type RunView,
} from "./run-view.ts";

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
    if (after.cleanedUp?.status !== "True" && !releases(change)) return;
    for (const record of [...evidence.podsOf(run.uid), ...evidence.teardownPodsOf(run.uid)].filter(isRunning)) {
      journal.violation("nothing left", `${run.name} was let go while ${describe(record.pod)} ran`, {
        ...evidence.outOfSight([record]),
        orphaned: run.orphaned,
      });
    }
  });

  cluster.store.subscribe((change) => {
    const run = evidence.runOf(change.object);
    if (run === undefined || !isController(change.actor)) return;
    if (isPartOfRecord(change.object)) {
      if (beginsDeletion(change) && isNeeded(evidence, run, change.object)) {
        journal.violation("the record", `${describe(change.object)} was deleted before its run`);
      }
      return;
    }
    for (const [problem, excuses] of problemsWithRemoval(evidence, run, change)) {
      journal.violation("retention", `${describe(change.object)} ${problem}`, excuses);
    }
  });
}

/** Whether it is the head of a sound record of a run that exists, or a page which that commits. */
function isNeeded({ cluster, records }: Evidence, run: RunFacts, part: ApiObject): boolean {
  if (run.deletedBy !== undefined || records.damaged.has(run.uid)) return false;
  const head = cluster.store.get("RunRecord", part.metadata.namespace, run.uid);
  return part.kind === "RunRecord" || (head !== undefined && records.pagesOf(head).includes(part.metadata.name));
}

function beginsDeletion({ type, object, previous }: Change): boolean {
  return previous !== undefined && !isDeleting(previous) && (type === "DELETED" || isDeleting(object));
}

function* problemsWithRemoval(evidence: Evidence, run: RunFacts, change: Change): Iterable<Problem> {
  const { type, object } = change;
  if (object.kind === "PersistentVolumeClaim" && type === "DELETED") {
    const pods = [...evidence.podsOf(run.uid), ...evidence.teardownPodsOf(run.uid)];
    const users = pods.filter(({ pod }) => claimNamesOf(pod).includes(object.metadata.name));
    for (const user of users.filter(isRunning)) yield ["was removed while a pod used it", evidence.outOfSight([user])];
  }
  if (!beginsDeletion(change) || run.deletedBy !== undefined || dueOf(object, run) === "goes") return;
  // Policies are about finished pods whose nodes stand. Deleting any other is how it is stopped or replaced.
  if (isPod(object) && (!hasFinished(object) || evidence.superseded.has(object.metadata.uid))) return;
  yield [
    "was deleted although policy keeps it",
    {
      "deletion overtaken by a retry": dueOf(object, beforeRetry(run)) === "goes",
      "pod written off": (run.view.nodes.get(nodeNameOf(object)) ?? nodeOfTry(run.view, object))?.message?.includes(
        "written off",
      ),
    },
  ];
}

export function checkLeftovers(evidence: Evidence): void {
  for (const object of evidence.cluster.store.all()) {
    const [problem, excuses] = problemWithLeftover(evidence, object) ?? [];
    if (problem !== undefined) evidence.journal.violation("nothing left", `${describe(object)} ${problem}`, excuses);
  }
}

function problemWithLeftover(evidence: Evidence, object: ApiObject): Problem | undefined {
  const run = evidence.runs.get(object.kind === "Workflow" ? object.metadata.uid : runUidOf(object));
  const collectsLater = run?.policies.artifactGC?.strategy === "OnWorkflowDeletion" && !isDeleting(object);
  const teardowns = [...(run?.view.ledger.values() ?? [])].filter(
    (entry) => entry.kind === "Teardown" && isOpen(entry),
  );
  if (object.kind === "Debt") return undefined;
  if (isPartOfRecord(object)) {
    if (run === undefined || run.deletedBy !== undefined) return ["outlived its run"];
    // A run that lost our finalizer by hand still owes its artifacts, as its record knows.
    const isOwing = hasOurFinalizer(run.view.object) || ((collectsLater || teardowns.length > 0) && run.wasStripped);
    return hasOurFinalizer(object) && !isOwing ? ["still has our finalizer"] : undefined;
  }
  const rest = collectsLater ? withoutFinalizer(object, "wakeless.dev/artifacts") : object;
  if (
    hasOurFinalizer(
      teardowns.length > 0 && !isDeleting(object) ? withoutFinalizer(rest, "wakeless.dev/teardown") : rest,
    )
  )
    return ["still has our finalizer"];
  if (run?.orphaned && isPod(object) && object.spec.schedulingGates?.length) return ["is orphaned behind our gate"];
  const isGivenUp = ({ uid, state }: EntryView): boolean => uid === object.metadata.uid && state === "abandoned";
  if ([...(run?.view.ledger.values() ?? [])].some(isGivenUp)) return undefined;
  if (isDeleting(object)) return ["is still terminating"];
  if (run === undefined) return undefined;
  if (object.kind === "Workflow") {
    const { view } = run;
    if (!isFinal(view)) return [`never ended: it is "${view.phase}"`];
    if (view.cleanedUp?.status !== "True") return [`is not cleaned up: ${view.cleanedUp?.message}`];
    if (expiryOf(run) === Infinity) return undefined;
    return ["outlived its ttlStrategy", { "template deleted unread": lostItsTemplateUnread(evidence, view) }];
  }
  if (run.deletedBy !== undefined) return ["outlived its run", { orphaned: run.orphaned }];
  if (isPod(object) && !hasFinished(object)) return [`is still ${object.status.phase}`];
  if (teardowns.some(({ claims }) => claims?.includes(object.metadata.name))) return undefined;
  return dueOf(object, run) === "goes" ? ["is not retained by any policy"] : undefined;
}

/** Then no controller can know the policies that the template held. */
function lostItsTemplateUnread({ cluster }: Evidence, { object: { metadata, spec }, isPrepared }: RunView): boolean {
  const isUnread = spec instanceof Object && "workflowTemplateRef" in spec && !isPrepared;
  return isUnread && cluster.store.get("WorkflowTemplate", metadata.namespace, metadata.name) === undefined;
}
