// Cleans up every child that no task uses, until each is gone, retained or blocked.
import { type Child, type ChildKey, keyOf, type Pod } from "../../model/children/child.ts";
import { isAlive } from "../../model/children/pod-facts.ts";
import type { Action } from "../../model/effects.ts";
import { shorten } from "../../model/limits.ts";
import type { ReportEntry } from "../../model/run/cleanup-report.ts";
import type { Stop } from "../../model/run/verdict.ts";
import type { RunState } from "../state/run-state.ts";
import type { WorkItem } from "../state/work-queue.ts";
import { isArtifactGcPod } from "./artifacts/batches.ts";
import { ArtifactCollection } from "./artifacts/collection.ts";
import { type CleanupPlan, PodStopper } from "./deletion.ts";
import { CleanupPlanner } from "./planner.ts";

const REFUSED: Partial<Record<Action["type"], string>> = {
  stop: "it could not be stopped",
  release: "our finalizer could not be removed",
  delete: "it could not be deleted",
  unprotect: "it is still protected",
  confirm: "it could not be seen to be gone",
};

export class GarbageCollector {
  readonly artifacts: ArtifactCollection;
  readonly #retained = new Map<ChildKey, ReportEntry>();
  readonly #blocked = new Map<ChildKey, ReportEntry>();
  readonly #state: RunState;
  readonly #stopper: PodStopper;
  readonly #planner: CleanupPlanner;
  /** One for each child that is neither gone nor retained. */
  readonly #reviews = new Map<ChildKey, WorkItem>();
  /** The pods that claims must wait for. */
  readonly #busyPods = new Set<ChildKey>();
  readonly #sharedKeys = new Set<ChildKey>();
  readonly #awaitingPods = new Set<() => void>();
  readonly #inUseUids = new Set<string>();
  readonly #deletedUids = new Set<string>();

  constructor(state: RunState) {
    this.#state = state;
    this.#stopper = new PodStopper(state);
    this.#planner = new CleanupPlanner(state, this.#stopper);
    this.artifacts = new ArtifactCollection(state, {
      arePodsBusy: () => this.#hasUnblockedWork(),
      review: (key) => this.review(key),
    });
  }

  /** Whether every child and artifact is gone or retained. */
  get isDone(): boolean {
    return this.#reviews.size === 0 && this.artifacts.isDone;
  }

  get retained(): ReportEntry[] {
    return [...this.#retained.values(), ...this.artifacts.retained];
  }

  get blocked(): ReportEntry[] {
    return [...this.#blocked.values(), ...this.artifacts.blocked];
  }

  /** Whether the steps' pods have stopped, or are blocked. If not, `wake` is called once they have. */
  havePodsStopped(wake: () => void): boolean {
    if (!this.#hasUnblockedWork()) return true;
    this.#awaitingPods.add(wake);
    return false;
  }

  /** A task uses this pod from now on, so cleanup leaves it alone. */
  markInUse(uid: string): void {
    this.#inUseUids.add(uid);
  }

  markUnused(key: ChildKey, uid: string): void {
    this.#inUseUids.delete(uid);
    this.#state.children.outbox.want(uid, undefined);
    this.review(key);
  }

  /** Whether its deletion may be under way, so that no task should adopt it. */
  mayBeDeleting(uid: string): boolean {
    return this.#deletedUids.has(uid);
  }

  stop(pod: Pod, why: Stop): CleanupPlan {
    return this.#stopper.plan(pod, why);
  }

  forget(uid: string): void {
    this.#state.children.outbox.want(uid, undefined);
    this.#deletedUids.delete(uid);
    this.#stopper.forget(uid);
  }

  review(key: ChildKey): void {
    let workItem = this.#reviews.get(key);
    if (!workItem) this.#reviews.set(key, (workItem = this.#state.workQueue.item(() => this.#review(key), "cleanup")));
    // Until it has been looked at, a pod may be anything.
    (key.startsWith("Pod/") ? this.#busyPods : this.#sharedKeys).add(key);
    workItem.wake();
  }

  /** For when the run has ended, which changes what becomes of all of them. */
  reviewAll(): void {
    this.#inUseUids.clear();
    for (const child of this.#state.children.cache.present()) this.review(keyOf(child));
    this.artifacts.wake();
  }

  #hasUnblockedWork(): boolean {
    for (const key of this.#busyPods) if (!this.#blocked.has(key)) return true;
    return false;
  }

  #review(key: ChildKey): void {
    const { children } = this.#state;
    const child = children.cache.get(key);
    this.artifacts.wake();
    if (child && this.#inUseUids.has(child.metadata.uid)) return this.#applyState(key, child, {});
    if (!child) return this.#applyState(key, undefined, this.artifacts.planPod(key, undefined));

    const { uid } = child.metadata;
    const plan = this.#plan(key, child);
    children.outbox.want(uid, plan.action);
    if (plan.action?.type === "delete") this.#deletedUids.add(uid);
    const error = children.outbox.errorOf(uid);
    const problem = error && REFUSED[error.action];
    const state = plan.state ?? (problem ? { blocked: `${problem}: ${error.message}` } : undefined);
    this.#applyState(key, child, { ...plan, state });
  }

  #plan(key: ChildKey, child: Child): CleanupPlan {
    if (child.kind !== "Pod") return this.#planner.planShared(child, this.#busyPods.size > 0);
    if (isArtifactGcPod(child)) return this.artifacts.planPod(key, child);
    this.artifacts.notePod(child);
    return this.#planner.planPod(child);
  }

  #applyState(key: ChildKey, child: Child | undefined, { state, wakeAt }: CleanupPlan): void {
    const { retained, blocked } =
      typeof state === "object" ? { retained: undefined, blocked: undefined, ...state } : {};
    const note = (entries: Map<ChildKey, ReportEntry>, reason: string | undefined): void => {
      if (!child || reason === undefined) entries.delete(key);
      else entries.set(key, { kind: child.kind, name: child.metadata.name, reason: shorten(reason) });
    };
    if (blocked !== undefined && !this.#blocked.has(key)) {
      const message = shorten(`${key}: ${blocked}`);
      this.#state.record.emitEvent({ type: "Warning", reason: "CleanupBlocked", message });
    }
    note(this.#retained, retained);
    note(this.#blocked, blocked);

    this.#reviews.get(key)?.wakeAt(wakeAt);
    if (!child || retained !== undefined) this.#reviews.delete(key);
    const isStep = child?.kind === "Pod" && !isArtifactGcPod(child);
    const isBusy = isStep && retained === undefined && (state === undefined || isAlive(child));
    if (!isBusy && this.#busyPods.delete(key) && this.#busyPods.size === 0) {
      for (const sharedKey of this.#sharedKeys) this.review(sharedKey);
    }
    if (this.#awaitingPods.size === 0 || this.#hasUnblockedWork()) return;
    for (const wake of this.#awaitingPods) wake();
    this.#awaitingPods.clear();
  }
}
