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
  isFinal,
  nodeNameOf,
  type NodeView,
  type Policies,
  policiesSchema,
  runUidOf,
  type RunView,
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
  /** Whether someone took our finalizer off it, so that it can go while its pods run. */
  wasStripped?: boolean;
  wasRetried?: boolean;
  /** Whether someone changed its spec, to stop it or otherwise. */
  edited: boolean;
  /** Its state when its spec was made invalid or it outgrew its object. With no graph to follow, what had not ended by then just fails. */
  viewWhenBroken?: RunView;
}

export class Evidence {
  readonly cluster: Cluster;
  readonly journal: Journal;
  readonly runs = new Map<string, RunRecord>();
  /** The UIDs of the pods whose nodes a retry by hand has removed. */
  readonly superseded = new Set<string>();
  /** How many runs the controller lets go at once. */
  parallelism = Infinity;
  /** Whether a controller may have written after its successor started. Locks rest on the lease ruling that out. */
  keepersOverlapped = false;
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
    return this.cluster.ledger
      .records()
      .filter(({ pod }) => runUidOf(pod) === runUid && !this.superseded.has(pod.metadata.uid));
  }

  /** Whether it runs a process, where the API lets a controller know that: not on a silent node or after a forced delete. */
  isVisiblyRunning({ pod, processes, disturbances }: PodRecord): boolean {
    return (
      processes.some(({ ended }) => ended === undefined) &&
      !disturbances.some(({ kind }) => kind === "silence") &&
      this.cluster.store.latest(pod) !== undefined
    );
  }

  /** A sidecar that is still being stopped is no longer its step's work. */
  isAtWork(record: PodRecord): boolean {
    return this.isVisiblyRunning(record) && mainOf(record)?.ended === undefined;
  }

  #record(change: Change): void {
    const { type, object, previous, actor } = change;
    const { name, uid } = object.metadata;
    const view = viewOf(object);
    const before = this.#latestViews.get(uid);
    this.#latestViews.set(uid, view);
    const run = this.runs.get(uid);
    if (run === undefined || before === undefined) {
      const policies = this.#policiesOf(object);
      this.runs.set(uid, { name, uid, policies, view, orphaned: false, edited: false });
      return;
    }
    if (type === "DELETED" || isDeleting(object)) run.deletedBy ??= actor;
    else run.view = view;
    run.orphaned ||= finalizersOf(object).includes("orphan");
    if (!isController(actor) && JSON.stringify(object.spec) !== JSON.stringify(previous?.spec)) {
      run.edited = true;
      const { entrypoint, templates } = policiesSchema.parse(object.spec);
      if (entrypoint !== undefined && !templates.some((template) => template.name === entrypoint))
        run.viewWhenBroken ??= view;
    }
    if (!isController(actor) && releases(change)) run.wasStripped = true;
    if (isRetry(before, view, actor)) {
      run.wasRetried = true;
      const redone = this.podsOf(uid).filter(({ pod }) => !isFinal(view.nodes.get(nodeNameOf(pod))));
      for (const { pod } of redone) this.superseded.add(pod.metadata.uid);
    }
    for (const listener of this.#runListeners) listener(before, view, change);
  }

  /** With those of the WorkflowTemplate of the same name, which is the only one that a generated run refers to. */
  #policiesOf({ metadata: { name, namespace }, spec }: ApiObject): Policies {
    const own = policiesSchema.parse(spec);
    const imported = policiesSchema.parse(this.cluster.store.get("WorkflowTemplate", namespace, name)?.spec ?? {});
    return { ...imported, ...own, templates: [...own.templates, ...imported.templates] };
  }
}

/** A retry by hand, or the write in which the controller says that it takes back more than that did. */
export function isRetry(before: RunView, after: RunView, actor: string): boolean {
  if (isController(actor)) return after.repeats !== undefined && (after.repeats !== before.repeats || !before.phase);
  return isFinal(before) && after.phase === "";
}

export function templateOf(
  { policies }: RunRecord,
  node: NodeView | undefined,
): Policies["templates"][number] | undefined {
  return policies.templates.find(({ name }) => name === (node?.templateName ?? node?.templateRef?.template));
}

/** Whether this change takes our finalizer off the object. If that was its last one, the object goes with it. */
export function releases({ type, object, previous }: Change): boolean {
  return hasOurFinalizer(previous) && (type === "DELETED" || !hasOurFinalizer(object));
}

export function mainOf({ processes }: PodRecord): Process | undefined {
  return processes.find(({ container }) => container === "main");
}

/** Whether it was truly Pending for as long as its template allows, so that it may be written off whatever it did next. */
function startedTooLate({ pod, leftPendingAt = Infinity }: PodRecord, run: RunRecord): boolean {
  const node = run.view.nodes.get(nodeNameOf(pod));
  const template = templateOf(run, node);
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
  const last = processes.findLast(({ isSidecar }) => !isSidecar);
  if (reportedAt === undefined || last?.ended === undefined || startedTooLate(record, run)) return undefined;
  const nextSecond = (Math.floor(reportedAt / SECOND_MS) + 1) * SECOND_MS;
  return disturbances.some(
    ({ at, kind, actor }) =>
      at < nextSecond + (kind === "deletion" && !isController(actor) ? KUBELET_LAG_MS : 0) || kind === "tampering",
  )
    ? undefined
    : { ...last, ended: last.ended };
}
