// All that the checks may know: the cluster, the kubelet's ledger, and the history of each run.
import type { Change } from "../cluster/api/store.ts";
import type { Cluster } from "../cluster/cluster.ts";
import type { Disturbance, PodRecord, Process } from "../cluster/kubelet/ledger.ts";
import { type ApiObject, finalizersOf, isDeleting } from "../cluster/objects.ts";
import { isController } from "../controller-process.ts";
import type { Journal } from "../journal.ts";
import { SECOND_MS } from "../virtual-time.ts";
import type { Excuses } from "./exemptions.ts";
import { Leadership } from "./leadership.ts";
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
  /** The state in which it had ended, when someone last retried it. */
  viewWhenRetried?: RunView;
  /** The UIDs of the pods that it had had by then. */
  podsWhenRetried?: ReadonlySet<string>;
  wasRetriedWithArgo?: boolean;
  /** Whether someone told it to stop. */
  wasStopped?: boolean;
  /** Whether its spec was made invalid or it outgrew its object, and nobody has retried it since. */
  isBroken?: boolean;
  /** The names of the nodes that ended while it was broken. */
  readonly cutOff: Set<string>;
}

export class Evidence {
  readonly cluster: Cluster;
  readonly journal: Journal;
  readonly leadership: Leadership;
  readonly runs = new Map<string, RunRecord>();
  /** The UIDs of the pods whose nodes a retry by hand has removed. */
  readonly superseded = new Set<string>();
  /** How many runs the controller lets go at once. */
  parallelism = Infinity;
  readonly #runListeners: ((before: RunView, after: RunView, change: Change) => void)[] = [];
  readonly #latestViews = new Map<string, RunView>();

  constructor(cluster: Cluster, journal: Journal) {
    this.cluster = cluster;
    this.journal = journal;
    this.leadership = new Leadership(cluster.store, journal);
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

  /**
   * Why a controller cannot know that these pods still run. It serves only if at least `needed` of them are out of sight.
   */
  outOfSight(records: readonly PodRecord[], needed = records.length): Excuses {
    const silent = records.filter((record) => wasDisturbedBy(record, "silence"));
    const hidden = records.filter((record) => silent.includes(record) || !this.cluster.store.latest(record.pod));
    return { "runs on a lost node": silent.length >= needed, "runs without its object": hidden.length >= needed };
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
      this.runs.set(uid, { name, uid, policies, view, orphaned: false, cutOff: new Set() });
      return;
    }
    if (type === "DELETED" || isDeleting(object)) run.deletedBy ??= actor;
    else run.view = view;
    run.orphaned ||= finalizersOf(object).includes("orphan");
    if (!isController(actor) && object.spec !== previous?.spec) {
      const { entrypoint, templates, shutdown } = policiesSchema.parse(object.spec);
      run.wasStopped ||= shutdown !== undefined;
      run.isBroken ||= entrypoint !== undefined && !templates.some((template) => template.name === entrypoint);
    }
    for (const node of run.isBroken ? view.nodes.values() : []) {
      if (isFinal(node) && !isFinal(before.nodes.get(node.name))) run.cutOff.add(node.name);
    }
    if (!isController(actor) && releases(change)) run.wasStripped = true;
    if (run.deletedBy === undefined && isRetry(before, view, actor)) {
      if (!isController(actor)) {
        run.viewWhenRetried = before;
        run.podsWhenRetried = new Set(this.cluster.ledger.records().map(({ pod }) => pod.metadata.uid));
        run.isBroken = false;
      }
      for (const nodeName of run.cutOff) if (!isFinal(view.nodes.get(nodeName))) run.cutOff.delete(nodeName);
      // A step that is taken back can be found in a cache within the same write.
      const redone = this.podsOf(uid).filter(({ pod }) => {
        const node = view.nodes.get(nodeNameOf(pod));
        return !isFinal(node) || node?.memoizationStatus?.hit;
      });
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

export function isRunning({ processes }: PodRecord): boolean {
  return processes.some(({ ended }) => ended === undefined);
}

/** A sidecar that is still being stopped is no longer its step's work. */
export function isAtWork(record: PodRecord): boolean {
  return isRunning(record) && mainOf(record)?.ended === undefined;
}

export function wasDisturbedBy({ disturbances }: PodRecord, kind: Disturbance["kind"]): boolean {
  return disturbances.some((each) => each.kind === kind);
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

/** The process that decided a pod's outcome, unless it was cut short. */
export function ownEndOf({ processes }: PodRecord): Required<Process> | undefined {
  const last = processes.findLast(({ isSidecar }) => !isSidecar);
  if (last?.ended === undefined || last.ended.signalled) return undefined;
  return last.container === "main" || last.ended.exit.code !== 0 ? { ...last, ended: last.ended } : undefined;
}

/** Why a controller may not believe in the end that a pod came to by itself. */
export function doubtsAbout(record: PodRecord, run: RunRecord): Excuses {
  const { disturbances, reportedAt = Infinity } = record;
  // Kubernetes tells time in whole seconds.
  const nextSecond = (Math.floor(reportedAt / SECOND_MS) + 1) * SECOND_MS;
  return {
    "disturbed before its report": disturbances.some(({ at }) => at <= reportedAt),
    "disturbed in the second of its report": disturbances.some(({ at }) => at < nextSecond),
    "deleted just after its report": disturbances.some(
      ({ at, kind, actor }) => kind === "deletion" && !isController(actor) && at < nextSecond + KUBELET_LAG_MS,
    ),
    "pod stripped": wasDisturbedBy(record, "tampering"),
    "started too late": startedTooLate(record, run),
  };
}

/** The run as it was before a retry, by which a deletion that is still under way was decided. */
export function beforeRetry(run: RunRecord): RunRecord {
  return { ...run, view: run.viewWhenRetried ?? run.view };
}
