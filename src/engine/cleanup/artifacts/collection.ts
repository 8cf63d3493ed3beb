// `artifactGC`: deletes what a run that has ended put in artifact stores, until each object is gone or given up.
//
// It works from the stored nodes alone. An object counts as gone once its artifact says `deleted`, and as given up if
// it does not although its strategy is among `strategiesProcessed`.
import { type ChildKey, keyOf, type Pod } from "../../../model/children/child.ts";
import { isDeleting } from "../../../model/children/pod-facts.ts";
import type { ActionError } from "../../../model/effects.ts";
import { TemplateError } from "../../../model/errors.ts";
import { ANNOTATION } from "../../../model/keys.ts";
import { shorten } from "../../../model/limits.ts";
import type { ReportEntry } from "../../../model/run/cleanup-report.ts";
import { isFinal } from "../../../model/run/stored-run.ts";
import { timeOf } from "../../../model/time.ts";
import { once } from "../../../util/memoize.ts";
import { listSome } from "../../../util/words.ts";
import type { RunState } from "../../state/run-state.ts";
import type { WorkItem } from "../../state/work-queue.ts";
import { awaitDeletion, type CleanupPlan } from "../deletion.ts";
import { type Batch, batchesOf, type Progress, progressOf } from "./batches.ts";
import { Borrowers } from "./borrowing.ts";
import { artifactPolicyOf, type Strategy } from "./policy.ts";
import { collectableObjects, markDeleted, noteUnconfirmed, type StoredObject } from "./stored.ts";

const ERROR_CONDITION = "ArtifactGCError";
const MAX_PODS_AT_ONCE = 4;
/** A terminating namespace admits no pod and is losing its Secrets, and its deletion must not be blocked for ever. */
const NAMESPACE_TERMINATING = /unable to create new content in namespace \S+ because it is being terminated/;

interface PendingBatch extends Batch {
  /** Why the last try failed. It stands through the next, so that the run's condition does not flap. */
  problem?: string | undefined;
  /** The UID of a pod that has failed, and is to be replaced. */
  replacedUid?: string;
  isBegun?: boolean;
}

export interface CollectionHooks {
  /** Whether a step's pod may still be reading or writing. */
  arePodsBusy(): boolean;
  /** Has the garbage collector call `planPod` again. */
  review(key: ChildKey): void;
}

export class ArtifactCollection {
  readonly #state: RunState;
  readonly #hooks: CollectionHooks;
  readonly #workItem: WorkItem;
  /** The batches that are due, and neither deleted nor given up. */
  readonly #work = new Map<ChildKey, PendingBatch>();
  /** The batches' pods, until they are seen to be gone. */
  readonly #pods = new Set<ChildKey>();
  readonly #policy = once(() => artifactPolicyOf(this.#state));
  #borrowers: Borrowers | undefined;
  #hasFoundObjects = false;
  #due: readonly Strategy[] = [];
  #awaitingDeletion: readonly StoredObject[] = [];
  #givenUp: StoredObject[] = [];

  constructor(state: RunState, hooks: CollectionHooks) {
    this.#state = state;
    this.#hooks = hooks;
    this.#workItem = state.workQueue.item(() => this.#advance(), "cleanup");
    // A run that is retried collects its artifacts anew when it ends.
    if (!isFinal(state.record.status.phase)) {
      state.record.update({ artifactGCStatus: undefined });
      state.record.setCondition(ERROR_CONDITION, undefined);
    }
  }

  get isDone(): boolean {
    return this.#work.size === 0;
  }

  /** Whether the run must not vanish yet. Unknown until it has ended. */
  get holdsRun(): boolean | undefined {
    return this.#hasFoundObjects ? this.#work.size + this.#pods.size + this.#awaitingDeletion.length > 0 : undefined;
  }

  get retained(): ReportEntry[] {
    return this.#awaitingDeletion.map(({ name }) => ({
      kind: "Artifact",
      name,
      reason: "artifactGC is OnWorkflowDeletion",
    }));
  }

  /** One entry for each batch. */
  get blocked(): ReportEntry[] {
    return [...this.#work.values()].flatMap(({ objects, problem }) =>
      problem === undefined ? [] : { kind: "Artifact", name: namesOf(objects, 1), reason: problem },
    );
  }

  /** The objects that should have been deleted, and were given up. */
  get abandoned(): string | undefined {
    return this.#givenUp.length > 0 ? namesOf(this.#givenUp) : undefined;
  }

  /** To be called when a child has changed, or the run has ended. */
  wake(): void {
    if (!isFinal(this.#state.record.status.phase)) return;
    if (!this.#hasFoundObjects) this.#findObjects();
    if (!this.isDone) this.#workItem.wake();
  }

  /** For the pod of a step, before anything is done to it. */
  notePod(pod: Pod): void {
    noteUnconfirmed(this.#state, pod, () => this.#policy().strategy);
  }

  /** For the pod of a batch, whether or not that batch still exists. */
  planPod(key: ChildKey, pod: Pod | undefined): CleanupPlan {
    const { workQueue, settings } = this.#state;
    if (!pod) {
      this.#pods.delete(key);
      return {};
    }
    this.#pods.add(key);
    if (isDeleting(pod)) {
      const plan = awaitDeletion(pod, settings, workQueue.now);
      if (plan.state && this.#policy().forceFinalizerRemoval) this.#pods.delete(key);
      return plan;
    }
    const work = this.#work.get(key);
    const isNeeded = work !== undefined && work.replacedUid !== pod.metadata.uid;
    return isNeeded ? { state: "waiting" } : { action: { type: "delete", child: pod, ifUnchanged: false } };
  }

  #findObjects(): void {
    const { children, record } = this.#state;
    const policy = this.#policy();
    this.#hasFoundObjects = true;
    for (const child of children.cache.present()) if (child.kind === "Pod") this.notePod(child);
    const processed = record.status.artifactGCStatus?.strategiesProcessed ?? {};
    const objects = collectableObjects(this.#state, policy.strategy);
    const isLost = ({ strategy, store }: StoredObject): boolean => processed[strategy] || typeof store === "string";
    const isDue = ({ strategy }: StoredObject): boolean => record.isDeleting || strategy === "OnWorkflowCompletion";
    const pending = objects.filter((object) => !isLost(object));

    this.#givenUp = objects.filter(({ strategy }) => processed[strategy]);
    for (const object of objects.filter(({ strategy }) => !processed[strategy])) {
      if (typeof object.store === "string") this.#giveUp([object], object.store);
    }
    this.#awaitingDeletion = pending.filter((object) => !isDue(object));
    for (const batch of batchesOf(record.run, policy, pending.filter(isDue))) this.#work.set(batch.key, { ...batch });
    this.#due = [...new Set(Array.from(this.#work.values(), ({ strategy }) => strategy))];
    // These pods are not gated, and nothing may be deleted for a run whose end is not stored.
    if (this.isDone) return;
    children.outbox.guardChildren();
    this.#borrowers = new Borrowers(this.#state, (obstacle) => this.#holdBack(obstacle));
  }

  #holdBack(obstacle: string | undefined): void {
    for (const work of this.#work.values()) {
      if (work.isBegun) continue;
      if (obstacle === undefined) work.problem = undefined;
      else this.#fail(work, obstacle);
    }
    this.#workItem.wake();
  }

  #advance(): void {
    const { children } = this.#state;
    const mayBegin = this.#borrowers?.areDone && !this.#hooks.arePodsBusy();
    let room = MAX_PODS_AT_ONCE;
    let wakeAt = Infinity;
    for (const work of this.#work.values()) {
      const child = children.cache.get(work.key);
      // A batch that keeps failing takes no room, so that it holds up no other.
      if (child?.kind === "Pod") wakeAt = Math.min(wakeAt, this.#follow(work, child) ?? Infinity);
      else if (work.isBegun || (mayBegin && room > 0)) this.#begin(work);
      if (this.#work.has(work.key) && work.problem === undefined) room--;
    }
    this.#workItem.wakeAt(wakeAt);
    this.#conclude();
  }

  #begin(work: PendingBatch): void {
    const { children } = this.#state;
    if (work.manifest instanceof TemplateError) return this.#fail(work, work.manifest.message);
    work.isBegun = true;
    const error = children.outbox.errorOf(work.key);
    if (error) this.#refused(work, error);
    if (this.#work.has(work.key)) children.create(work.manifest);
  }

  #refused(work: PendingBatch, { kind, message }: ActionError): void {
    const problem = `its pod could not be created: ${message}`;
    if (kind === "transient") work.problem = shorten(problem);
    else this.#fail(work, problem, NAMESPACE_TERMINATING.test(message));
  }

  /** Gives the time at which to look again. */
  #follow(work: PendingBatch, pod: Pod): number | undefined {
    const { workQueue, children, record } = this.#state;
    children.cancelCreate(work.key);
    work.isBegun = true;
    const dueAt = timeOf(record.run.metadata.deletionTimestamp ?? record.status.finishedAt) ?? 0;
    // Only a pod that was given exactly these keys is evidence.
    const annotations = work.manifest instanceof TemplateError ? undefined : work.manifest.metadata.annotations;
    const isOwn = annotations?.[ANNOTATION.executorTask] === pod.metadata.annotations?.[ANNOTATION.executorTask];
    const progress: Progress = isOwn ? progressOf(pod, dueAt, workQueue.now) : { needsReplacing: true };
    const { isDone, problem, needsReplacing, wakeAt } = progress;
    if (isDone) {
      markDeleted(this.#state, work.objects);
      this.#drop(work);
    } else if (problem !== undefined) this.#fail(work, problem);
    if (needsReplacing && work.replacedUid !== pod.metadata.uid) {
      work.replacedUid = pod.metadata.uid;
      this.#hooks.review(keyOf(pod));
    }
    return wakeAt;
  }

  #fail(work: PendingBatch, problem: string, isPermanent = false): void {
    const { record } = this.#state;
    if (isPermanent || this.#policy().forceFinalizerRemoval) {
      this.#giveUp(work.objects, problem);
      return this.#drop(work);
    }
    const message = shorten(`${namesOf(work.objects, 1)}: ${problem}`);
    if (work.problem === undefined) record.emitEvent({ type: "Warning", reason: "ArtifactGCFailed", message });
    work.problem = shorten(problem);
  }

  #giveUp(objects: readonly StoredObject[], why: string): void {
    const { record } = this.#state;
    const isFirst = this.#givenUp.length === 0;
    this.#givenUp = this.#givenUp.concat(objects);
    if (!isFirst && typeof objects[0]?.store === "string") return;
    const message = shorten(`Left in the store: ${namesOf(objects)}: ${why}`);
    if (record.setCondition(ERROR_CONDITION, { status: "True", message })) {
      record.emitEvent({ type: "Warning", reason: "ArtifactsAbandoned", message });
    }
  }

  #drop({ key }: PendingBatch): void {
    this.#work.delete(key);
    this.#state.children.cancelCreate(key);
    this.#hooks.review(key);
  }

  #conclude(): void {
    const { record } = this.#state;
    const [first] = this.blocked;
    if (first)
      record.setCondition(ERROR_CONDITION, { status: "True", message: shorten(`${first.name}: ${first.reason}`) });
    if (!this.isDone || this.#due.length === 0) return;
    if (this.#givenUp.length === 0) record.setCondition(ERROR_CONDITION, undefined);
    const status = record.status.artifactGCStatus;
    const strategiesProcessed = { ...status?.strategiesProcessed };
    for (const strategy of this.#due) strategiesProcessed[strategy] = true;
    this.#due = [];
    record.update({ artifactGCStatus: { ...status, strategiesProcessed } });
  }
}

function namesOf(objects: readonly StoredObject[], max?: number): string {
  return listSome(objects, ({ name }) => name, ", ", max);
}
