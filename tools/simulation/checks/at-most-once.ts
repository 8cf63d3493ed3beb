// Checked as each container starts: no attempt starts twice, or beside work that should have ended first.
import type { PodRecord } from "../cluster/kubelet/ledger.ts";
import { hasFinished } from "../cluster/objects.ts";
import { attemptOf } from "./budgets.ts";
import { type Evidence, isAtWork, mainOf, type RunFacts, templateOf } from "./evidence.ts";
import type { Problem } from "./exemptions.ts";
import { isScheduled, nodeNameOf } from "./run-view.ts";

export function watchStarts(evidence: Evidence): void {
  const scheduledUids = new Map<string, string>();
  evidence.onCommit((_, { object, phase }) => {
    if (!phase || !isScheduled(object)) return;
    const { name, uid } = object.metadata;
    if ((scheduledUids.get(name) ?? uid) !== uid)
      evidence.journal.violation("at most once", `${name} began a second time`);
    scheduledUids.set(name, uid);
  });

  evidence.onStepStart((record) => {
    const run = evidence.runOf(record.pod);
    if (run === undefined || record.processes.length > 1) return;
    const others = evidence.podsOf(run.uid).filter((other) => other !== record);
    for (const [problem, excuses] of problemsWithStart(evidence, run, record, others)) {
      evidence.journal.violation("at most once", problem, {
        ...excuses,
        "started as a retry deleted it": evidence.superseded.has(record.pod.metadata.uid),
      });
    }
  });
}

function* problemsWithStart(
  evidence: Evidence,
  run: RunFacts,
  record: PodRecord,
  others: PodRecord[],
): Iterable<Problem> {
  const name = nodeNameOf(record.pod);
  if (others.some(({ pod, processes }) => nodeNameOf(pod) === name && processes.length > 0)) {
    yield [`${name} started a second time`];
  }
  if (!run.view.nodes.has(name)) yield [`${name} started before it was recorded`];

  const attempt = attemptOf(name);
  for (const other of others) {
    const earlier = attemptOf(nodeNameOf(other.pod));
    if (
      earlier.step === attempt.step &&
      earlier.index < attempt.index &&
      (isAtWork(other) || mayYetStart(evidence, other))
    ) {
      yield [`${name} started while ${nodeNameOf(other.pod)} was still alive`, evidence.outOfSight([other])];
    }
  }

  const running = others.filter(isAtWork);
  const isHandler = (nodeName: string): boolean => nodeName.startsWith(`${run.name}.onExit`);
  for (const other of isHandler(name) ? running : []) {
    const otherName = nodeNameOf(other.pod);
    if (!isHandler(otherName)) yield [`${name} started while ${otherName} ran`, evidence.outOfSight([other])];
  }
  const working = running.filter(({ pod }) => !templateOf(run, run.view.nodes.get(nodeNameOf(pod)))?.daemon);
  const excess = working.length + 1 - (run.policies.parallelism ?? Infinity);
  if (excess > 0)
    yield [`${name} started beyond the run's parallelism`, evidence.outOfSight([...working, record], excess)];
}

/** A pod can do nothing behind its gate, or once it is deleted before it has a node. */
export function mayYetStart({ cluster }: Evidence, record: PodRecord): boolean {
  const { pod } = record;
  const isUnscheduledAndDeleted = pod.spec.nodeName === undefined && pod.metadata.deletionTimestamp !== undefined;
  return (
    cluster.store.latest(pod) !== undefined &&
    !hasFinished(pod) &&
    mainOf(record) === undefined &&
    !isUnscheduledAndDeleted &&
    !pod.spec.schedulingGates?.length
  );
}
