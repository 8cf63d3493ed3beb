// Checked as each container starts: no attempt starts twice, or beside work that should have ended first.
import type { PodRecord } from "../cluster/kubelet/ledger.ts";
import { hasFinished } from "../cluster/objects.ts";
import { attemptOf } from "./budgets.ts";
import { type Evidence, mainOf, type RunRecord, templateOf } from "./evidence.ts";
import { isScheduled, nodeNameOf } from "./run-view.ts";

export function watchStarts(evidence: Evidence): void {
  const scheduledUids = new Map<string, string>();
  evidence.onRunChange((_, { object, phase }) => {
    if (!phase || !isScheduled(object)) return;
    const { name, uid } = object.metadata;
    if ((scheduledUids.get(name) ?? uid) !== uid)
      evidence.journal.violation("at most once", `${name} began a second time`);
    scheduledUids.set(name, uid);
  });

  evidence.cluster.ledger.onStart((record) => {
    const run = evidence.runOf(record.pod);
    // A kubelet may start a pod that a retry by hand has just deleted, together with its node.
    if (run === undefined || record.processes.length > 1 || evidence.superseded.has(record.pod.metadata.uid)) return;
    const others = evidence.podsOf(run.uid).filter((other) => other !== record);
    for (const problem of problemsWithStart(evidence, run, nodeNameOf(record.pod), others)) {
      evidence.journal.violation("at most once", problem);
    }
  });
}

function* problemsWithStart(evidence: Evidence, run: RunRecord, name: string, others: PodRecord[]): Iterable<string> {
  if (others.some(({ pod, processes }) => nodeNameOf(pod) === name && processes.length > 0)) {
    yield `${name} started a second time`;
  }
  if (run.deletedBy === undefined && !run.view.nodes.has(name)) yield `${name} started before it was recorded`;

  const attempt = attemptOf(name);
  for (const other of others) {
    const earlier = attemptOf(nodeNameOf(other.pod));
    if (earlier.step === attempt.step && earlier.index < attempt.index && mayStillRun(evidence, other)) {
      yield `${name} started while ${nodeNameOf(other.pod)} was still alive`;
    }
  }

  const running = others.filter((other) => evidence.isAtWork(other)).map(({ pod }) => nodeNameOf(pod));
  const exitHandler = `${run.name}.onExit`;
  const overlapped = running.find((other) => !other.startsWith(exitHandler));
  if (name.startsWith(exitHandler) && overlapped !== undefined) yield `${name} started while ${overlapped} ran`;
  const working = running.filter((other) => !templateOf(run, run.view.nodes.get(other))?.daemon);
  if (working.length >= (run.policies.parallelism ?? Infinity)) yield `${name} started beyond the run's parallelism`;
}

/** An attempt on a lost node may overlap its replacement, and a pod behind its gate can do nothing. */
function mayStillRun({ cluster }: Evidence, record: PodRecord): boolean {
  const { pod, disturbances } = record;
  const isUnscheduledAndDeleted = pod.spec.nodeName === undefined && pod.metadata.deletionTimestamp !== undefined;
  return (
    cluster.store.latest(pod) !== undefined &&
    !hasFinished(pod) &&
    mainOf(record)?.ended === undefined &&
    !isUnscheduledAndDeleted &&
    !pod.spec.schedulingGates?.length &&
    !disturbances.some(({ kind }) => kind === "silence")
  );
}
