// All that the checks may know: the cluster, the kubelet's ledger, and the history of each run.
import type { Change } from "../cluster/api/store.ts";
import type { Cluster } from "../cluster/cluster.ts";
import type { PodRecord, Process } from "../cluster/kubelet/ledger.ts";
import { type ApiObject, finalizersOf, isDeleting } from "../cluster/objects.ts";
import { isController } from "../controller-process.ts";
import type { Journal } from "../journal.ts";
import { SECOND_MS } from "../virtual-time.ts";
import {
  hasOurFinalizer,
  nodeNameOf,
  type Policies,
  policiesSchema,
  type RunView,
  runUidOf,
  viewOf,
} from "./run-view.ts";

/** A pod that is deleted this soon after its end looks just like one that ended because it was deleted. */
const KUBELET_LAG_MS = 5000;
const DEFAULT_START_GRACE_SECONDS = 300;

export interface RunRecord {
  readonly name: string;
  readonly uid: string;
  /** As they were submitted. */
  readonly policies: Policies;
  /** Its last state before anyone deleted it. */
  view: RunView;
  deletedBy?: string;
  orphaned: boolean;
  /** Whether someone changed its spec, to stop it or otherwise. */
  edited: boolean;
  /** Its state when someone made its spec invalid. With no graph to follow, what had not ended by then just fails. */
  viewWhenBroken?: RunView;
}

export class Evidence {
  readonly cluster: Cluster;
  readonly journal: Journal;
  readonly runs = new Map<string, RunRecord>();
  readonly #runListeners: ((before: RunView, after: RunView, change: Change) => void)[] = [];
  readonly #latestViews = new Map<string, RunView>();

  constructor(cluster: Cluster, journal: Journal) {
    this.cluster = cluster;
    this.journal = journal;
    cluster.store.subscribe((change) => {
      if (change.object.kind === "Workflow") this.#record(change);
    });
  }

  onRunChange(listener: (before: RunView, after: RunView, change: Change) => void): void {
    this.#runListeners.push(listener);
  }

  runOf(child: ApiObject): RunRecord | undefined {
    return this.runs.get(runUidOf(child));
  }

  podsOf(runUid: string): PodRecord[] {
    return this.cluster.ledger.records().filter(({ pod }) => runUidOf(pod) === runUid);
  }

  /** Whether it runs a process, where the API lets a controller know that: not on a silent node or after a forced delete. */
  isVisiblyRunning({ pod, processes, disturbances }: PodRecord): boolean {
    return (
      processes.some(({ ended }) => ended === undefined) &&
      !disturbances.some(({ kind }) => kind === "silence") &&
      this.cluster.store.latest(pod) !== undefined
    );
  }

  #record(change: Change): void {
    const { type, object, previous, actor } = change;
    const { name, uid } = object.metadata;
    const view = viewOf(object);
    const before = this.#latestViews.get(uid);
    this.#latestViews.set(uid, view);
    const run = this.runs.get(uid);
    if (run === undefined || before === undefined) {
      const policies = policiesSchema.parse(object.spec);
      this.runs.set(uid, { name, uid, policies, view, orphaned: false, edited: false });
      return;
    }
    if (type === "DELETED" || isDeleting(object)) run.deletedBy ??= actor;
    else run.view = view;
    run.orphaned ||= finalizersOf(object).includes("orphan");
    if (!isController(actor) && JSON.stringify(object.spec) !== JSON.stringify(previous?.spec)) {
      run.edited = true;
      const { entrypoint, templates } = policiesSchema.parse(object.spec);
      if (!templates.some((template) => template.name === entrypoint)) run.viewWhenBroken ??= view;
    }
    for (const listener of this.#runListeners) listener(before, view, change);
  }
}

/** Whether this change takes our finalizer off the object. If that was its last one, the object goes with it. */
export function releases({ type, object, previous }: Change): boolean {
  return hasOurFinalizer(previous) && (type === "DELETED" || !hasOurFinalizer(object));
}

export function mainOf({ processes }: PodRecord): Process | undefined {
  return processes.find(({ container }) => container === "main");
}

/** Whether it was truly Pending for as long as its template allows, so that it may be written off whatever it did next. */
function startedTooLate({ pod, leftPendingAt = Infinity }: PodRecord, { view, policies }: RunRecord): boolean {
  const node = view.nodes.get(nodeNameOf(pod));
  const template = policies.templates.find(({ name }) => name === node?.templateName);
  const {
    timeout = Infinity,
    pendingTimeout = Infinity,
    startGracePeriod = DEFAULT_START_GRACE_SECONDS,
  } = template ?? {};
  const allowedMs = Math.min(timeout, pendingTimeout, startGracePeriod) * SECOND_MS;
  return (
    leftPendingAt >= Date.parse(node?.startedAt ?? "") + allowedMs && node?.message.includes("written off") === true
  );
}

/**
 * The process that decided the outcome of a pod that finished undisturbed. Kubernetes tells time in whole seconds, so a
 * disturbance within the second of the pod's report counts as having come first.
 */
export function undisturbedEnd(record: PodRecord, run: RunRecord): Required<Process> | undefined {
  const { processes, disturbances, reportedAt } = record;
  const last = processes.at(-1);
  if (reportedAt === undefined || last?.ended === undefined || startedTooLate(record, run)) return undefined;
  const nextSecond = (Math.floor(reportedAt / SECOND_MS) + 1) * SECOND_MS;
  return disturbances.some(
    ({ at, kind, actor }) =>
      at < nextSecond + (kind === "deletion" && !isController(actor) ? KUBELET_LAG_MS : 0) || kind === "tampering",
  )
    ? undefined
    : { ...last, ended: last.ended };
}
