// All that the checks may know: the cluster, the kubelet's ledger, and the history of each run.
import type { Change } from "../cluster/api/store.ts";
import type { Cluster } from "../cluster/cluster.ts";
import type { Disturbance, PodRecord, Process } from "../cluster/kubelet/ledger.ts";
import { KUBELET } from "../cluster/kubelet/sandbox.ts";
import { type ApiObject, finalizersOf, isDeleting } from "../cluster/objects.ts";
import { isController } from "../controller-process.ts";
import type { Journal } from "../journal.ts";
import { SECOND_MS } from "../virtual-time.ts";
import type { Excuses } from "./exemptions.ts";
import { Leadership } from "./leadership.ts";
import { isPartOfRecord, Records } from "./records.ts";
import type { Request } from "./requests.ts";
import {
  type EntryView,
  hasOurFinalizer,
  isFinal,
  isTeardownPod,
  nodeNameOf,
  type NodeView,
  type Policies,
  policiesSchema,
  runUidOf,
  type RunView,
  type RunState,
  stateOf,
} from "./run-view.ts";

/** A pod that is deleted this soon after its end looks just like one that ended because it was deleted. */
const KUBELET_LAG_MS = 5000;
/** A request may take half a minute to time out, and the wait before the next is as long. */
const RECOVERY_MS = 70 * SECOND_MS;
const DEFAULT_START_GRACE_SECONDS = 300;

export interface RunFacts {
  readonly name: string;
  readonly uid: string;
  /** As they were submitted. */
  readonly policies: Policies;
  view: RunView;
  /** Each state that its record has been in. */
  readonly commits: RunState[];
  /** The one of those that its status shows. Undefined if someone has spoilt that. */
  shown?: RunState | undefined;
  /** Each version of its Workflow, and what that showed. */
  readonly versions: { readonly object: ApiObject; shown?: RunState | undefined }[];
  /** How often another client has written over it. */
  edits: number;
  /** How often that was when a controller last wrote its Workflow. */
  editsWhenShown: number;
  readonly requests: Request[];
  deletedBy?: string;
  viewWhenDeleted?: RunView;
  commitsWhenDeleted?: number;
  /** Whether a person has deleted a claim of it. */
  lostClaim?: boolean;
  /** Its deletion has taken its record, so that no later one counts. */
  isOver?: boolean;
  orphaned: boolean;
  /** Whether someone took our finalizer off it, so that it can go while its pods run. */
  wasStripped?: boolean;
  /** The state in which it had ended, when someone last retried it. */
  viewWhenRetried?: RunView;
  /** The UIDs of the pods that it had had by then. */
  podsWhenRetried?: ReadonlySet<string>;
  /** Whether someone told it to stop. */
  wasStopped?: boolean;
  /** Whether it has passed a limit or outgrown its record, and nobody has retried it since. */
  isBroken?: boolean;
  /** The names of the nodes that ended while it was broken. */
  readonly cutOff: Set<string>;
}

export class Evidence {
  readonly cluster: Cluster;
  readonly journal: Journal;
  readonly leadership: Leadership;
  readonly records: Records;
  readonly runs = new Map<string, RunFacts>();
  /** The UIDs of the pods whose nodes a retry by hand has removed. */
  readonly superseded = new Set<string>();
  /** The entries that have moved out of a deleted namespace, by their run's UID, a slash and their key. */
  readonly debts = new Map<string, EntryView>();
  /** How many runs the controller lets go at once. */
  parallelism = Infinity;
  /** Until then a controller may be held up by a fault, or by the wait that follows one. */
  troubledUntil = 0;
  /** Whether one controller acts just now, and no more. */
  isServed = (): boolean => false;
  readonly #runListeners: ((before: RunView, after: RunView, change: Change) => void)[] = [];

  constructor(cluster: Cluster, journal: Journal) {
    this.cluster = cluster;
    this.journal = journal;
    this.leadership = new Leadership(cluster.store, journal);
    this.records = new Records(journal);
    cluster.store.subscribe((change) => {
      if (change.object.kind === "Workflow") this.#noteWorkflow(change);
      else if (isPartOfRecord(change.object)) this.#noteRecord(change);
    });
  }

  /** Something holds a controller up for this long. */
  trouble(durationMs = 0): void {
    this.troubledUntil = Math.max(this.troubledUntil, this.cluster.time.now() + durationMs + RECOVERY_MS);
  }

  onCommit(listener: (before: RunView, after: RunView, run: RunFacts) => void): void {
    this.onRunChange((before, after, { object }) => {
      const run = object.kind === "Workflow" ? undefined : this.runs.get(object.metadata.name);
      if (run !== undefined) listener(before, after, run);
    });
  }

  /** The change is one of the Workflow, or a commit to its record. */
  onRunChange(listener: (before: RunView, after: RunView, change: Change) => void): void {
    this.#runListeners.push(listener);
  }

  runOf(child: ApiObject): RunFacts | undefined {
    return this.runs.get(runUidOf(child));
  }

  /** Those of the steps that stand. */
  podsOf(runUid: string): PodRecord[] {
    return this.stepPodsOf(runUid).filter(({ pod }) => !this.superseded.has(pod.metadata.uid));
  }

  /** Also those that a retry has replaced. */
  stepPodsOf(runUid: string): PodRecord[] {
    return this.cluster.ledger.records().filter(({ pod }) => runUidOf(pod) === runUid && !isTeardownPod(pod));
  }

  teardownPodsOf(runUid: string): PodRecord[] {
    return this.cluster.ledger.records().filter(({ pod }) => runUidOf(pod) === runUid && isTeardownPod(pod));
  }

  onStepStart(listener: (record: PodRecord, process: Process) => void): void {
    this.cluster.ledger.onStart((record, process) => isTeardownPod(record.pod) || listener(record, process));
  }

  /**
   * Why a controller cannot know that these pods still run. It serves only if at least `needed` of them are out of sight.
   */
  outOfSight(records: readonly PodRecord[], needed = records.length): Excuses {
    const silent = records.filter((record) => wasDisturbedBy(record, "silence"));
    const hidden = records.filter((record) => silent.includes(record) || !this.cluster.store.latest(record.pod));
    return { "runs on a lost node": silent.length >= needed, "runs without its object": hidden.length >= needed };
  }

  #noteWorkflow(change: Change): void {
    const { type, object, previous, actor } = change;
    const { name, uid } = object.metadata;
    const run = this.runs.get(uid);
    if (run === undefined) {
      const history = { commits: [], versions: [{ object }], edits: 0, editsWhenShown: 0, requests: [] };
      const [policies, view] = [this.#policiesOf(object), { ...stateOf({}, []), object }];
      this.runs.set(uid, { name, uid, policies, view, orphaned: false, cutOff: new Set(), ...history });
      return;
    }
    if (type === "DELETED" || isDeleting(object)) {
      run.deletedBy ??= actor;
      run.viewWhenDeleted ??= run.view;
      run.commitsWhenDeleted ??= run.commits.length;
    }
    run.orphaned ||= finalizersOf(object).includes("orphan");
    if (isController(actor)) run.editsWhenShown = run.edits;
    else {
      if (object.spec !== previous?.spec) run.wasStopped ||= policiesSchema.parse(object.spec).shutdown !== undefined;
      run.wasStripped ||= releases(change);
    }
    this.#publish(run, { ...run.view, object }, change);
    run.versions.push({ object, shown: run.shown });
  }

  #noteRecord(change: Change): void {
    const run = this.runOf(change.object);
    if (run === undefined) return;
    if (change.object.kind === "RunRecord" && run.deletedBy !== undefined) {
      // A head that lands after its run has gone is garbage.
      run.isOver ||=
        change.type === "DELETED" || (change.type === "ADDED" && !this.cluster.store.latest(run.view.object));
    }
    const state = run.isOver ? undefined : this.records.commitOf(change);
    if (state === undefined) return;
    const [before, view] = [run.view, { ...state, object: run.view.object }];
    run.commits.push(state);
    for (const node of run.isBroken ? view.nodes.values() : []) {
      if (isFinal(node) && !isFinal(before.nodes.get(node.name))) run.cutOff.add(node.name);
    }
    if (view.retries > before.retries) {
      run.viewWhenRetried = before;
      run.podsWhenRetried = new Set(this.cluster.ledger.records().map(({ pod }) => pod.metadata.uid));
      run.isBroken = false;
    }
    if (takesBack(before, view)) {
      // A retry may be applied just after the deletion, and takes the pods of these steps with it.
      run.viewWhenDeleted &&= view;
      // A step that is taken back can end again within the same commit, by a cache hit or a time limit.
      const isRedone = (name: string): boolean => {
        const node = view.nodes.get(name);
        // A run that is read from its status has lost its milliseconds, so only a later start is a new one.
        const isNew = Date.parse(node?.startedAt ?? "") > Date.parse(before.nodes.get(name)?.startedAt ?? "");
        return !isFinal(node) || node?.memoizationStatus?.hit || isNew;
      };
      for (const nodeName of run.cutOff) if (isRedone(nodeName)) run.cutOff.delete(nodeName);
      for (const { pod } of this.podsOf(run.uid)) if (isRedone(nodeNameOf(pod))) this.superseded.add(pod.metadata.uid);
    }
    this.#publish(run, view, change);
  }

  #publish(run: RunFacts, view: RunView, change: Change): void {
    const before = run.view;
    run.view = view;
    for (const listener of this.#runListeners) listener(before, view, change);
  }

  /** With those of the WorkflowTemplate of the same name, which is the only one that a generated run refers to. */
  #policiesOf({ metadata: { name, namespace }, spec }: ApiObject): Policies {
    const own = policiesSchema.parse(spec);
    const imported = policiesSchema.parse(this.cluster.store.get("WorkflowTemplate", namespace, name)?.spec ?? {});
    return { ...imported, ...own, templates: [...own.templates, ...imported.templates] };
  }
}

/** A retry by hand, or the commit in which the controller says that it takes back more than that did. */
export function takesBack(before: RunState, after: RunState): boolean {
  return after.retries > before.retries || (after.repeats !== undefined && after.repeats !== before.repeats);
}

export function templateOf(
  { policies }: RunFacts,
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
export function startedTooLate({ pod, leftPendingAt = Infinity }: PodRecord, run: RunFacts): boolean {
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
export function doubtsAbout(record: PodRecord, run: RunFacts): Excuses {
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
    "evicted with a sidecar":
      disturbances.some(({ kind, actor }) => kind === "disruption" && actor === KUBELET) &&
      record.processes.some(({ isSidecar }) => isSidecar) &&
      run.view.nodes.get(nodeNameOf(record.pod))?.message.includes("reason: TerminationByKubelet"),
  };
}

/** The run as it was before a retry, by which a deletion that is still under way was decided. */
export function beforeRetry(run: RunFacts): RunFacts {
  return { ...run, view: run.viewWhenRetried ?? run.view };
}

/** A deletion ends every step that is open, whatever its pod has done. */
export function beforeDeletion(run: RunFacts): RunFacts {
  return { ...run, view: run.viewWhenDeleted ?? run.view };
}
