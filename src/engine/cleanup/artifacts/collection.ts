// `artifactGC`: the ledger's artifacts, which batches of executor pods delete once the run has ended.
import { type ChildKey, keyOf, type Pod } from "../../../model/children/child.ts";
import type { ChildManifest } from "../../../model/children/manifests.ts";
import { isDeleting } from "../../../model/children/pod-facts.ts";
import type { ActionError } from "../../../model/effects.ts";
import { TemplateError } from "../../../model/errors.ts";
import { ANNOTATION } from "../../../model/keys.ts";
import { shorten } from "../../../model/limits.ts";
import type { ArtifactEntry, Strategy } from "../../../model/run/stored-objects.ts";
import { isFinal } from "../../../model/run/stored-run.ts";
import { timeOf } from "../../../model/time.ts";
import { once } from "../../../util/memoize.ts";
import { listSome } from "../../../util/words.ts";
import type { RunState } from "../../state/run-state.ts";
import type { WorkItem } from "../../state/work-queue.ts";
import { awaitDeletion, type CleanupPlan } from "../deletion.ts";
import { GONE, type Kind, OWED, type Plan, type Settler } from "../settler.ts";
import type { TeardownNeeds } from "../teardown-needs.ts";
import { type Batch, batchesOf, type Progress, progressOf } from "./batches.ts";
import { Borrowers } from "./borrowing.ts";
import { artifactPolicyOf } from "./policy.ts";
import { confirmAllArtifacts, markDeleted } from "./stored.ts";

const ERROR_CONDITION = "ArtifactGCError";
const MAX_PODS_AT_ONCE = 4;

interface PendingBatch extends Batch {
  /** Of all its entries. A failure stands through the next try, so that the run's condition does not flap. */
  standing?: Plan;
  /** The UID of a pod that has failed, and is to be replaced. */
  replacedUid?: string;
  isBegun?: boolean;
}

/** What the garbage collector does for the collection. */
interface Pods {
  create(manifest: ChildManifest): void;
  havePodsStopped(wake: () => void): boolean;
}

export class ArtifactCollection implements Kind<"Artifact"> {
  readonly #state: RunState;
  readonly #settler: Settler;
  readonly #teardowns: TeardownNeeds;
  readonly #collector: Pods;
  readonly #workItem: WorkItem;
  /** The entries that are due and in no batch yet. */
  readonly #due = new Map<string, ArtifactEntry>();
  /** By the key of an entry. */
  readonly #batchOf = new Map<string, PendingBatch>();
  /** The batches that are neither deleted nor given up. */
  readonly #work = new Map<ChildKey, PendingBatch>();
  /** The batches' pods, until they are seen to be gone. */
  readonly #pods = new Set<ChildKey>();
  readonly #abandoned = new Map<string, ArtifactEntry>();
  /** Those of the batches that have ended, until the run's status says so. */
  readonly #processed = new Set<Strategy>();
  readonly #policy = once(() => artifactPolicyOf(this.#state));
  #borrowers: Borrowers | undefined;

  constructor(state: RunState, settler: Settler, teardowns: TeardownNeeds, collector: Pods) {
    this.#state = state;
    this.#settler = settler;
    this.#teardowns = teardowns;
    this.#collector = collector;
    this.#workItem = state.workQueue.item(() => this.#advance(), "cleanup");
  }

  /** Whether the run must not vanish yet. Unknown until it has ended. */
  get holdsRun(): boolean | undefined {
    const { ledger, record } = this.#state;
    return isFinal(record.status.phase) ? ledger.hasOpen("Artifact") || this.#pods.size > 0 : undefined;
  }

  /** For a new engine, and for when the run has ended. A run that is retried collects anew. */
  begin(): void {
    const { record } = this.#state;
    if (isFinal(record.status.phase)) return confirmAllArtifacts(this.#state);
    record.update({ artifactGCStatus: undefined });
    record.setCondition(ERROR_CONDITION, undefined);
  }

  plan(key: string, entry: ArtifactEntry): Plan {
    const { ledger, record } = this.#state;
    if (!isFinal(record.status.phase)) return OWED;
    const strategy = this.#strategyOf(entry);
    if (strategy === "Never") {
      ledger.remove(key);
      return OWED;
    }
    if (entry.whyUndeletable !== undefined) return { state: "abandoned", reason: entry.whyUndeletable };
    if (strategy === "OnWorkflowDeletion" && !record.isDeleting) {
      return { state: "retained", reason: `artifactGC is ${strategy}` };
    }
    const batch = this.#batchOf.get(key);
    if (!batch) {
      const hold = this.#teardowns.holdOn(key);
      if (hold) return hold;
      this.#due.set(key, entry);
      this.#workItem.wake();
    } else if (this.#work.get(batch.key) !== batch) this.#batchOf.delete(key);
    return batch?.standing ?? (entry.state === "blocked" ? entry : OWED);
  }

  abandoned(key: string, entry: ArtifactEntry): boolean {
    this.#abandoned.set(key, entry);
    return true;
  }

  childChanged(key: ChildKey): void {
    if (!this.#state.children.cache.get(key)) this.#pods.delete(key);
    if (this.#work.has(key)) this.#workItem.wake();
  }

  /** For the pod of a batch, whether or not that batch still exists. */
  planPod(pod: Pod): CleanupPlan {
    const { workQueue, settings } = this.#state;
    const key = keyOf(pod);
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

  /** Says in Argo's terms how the collection stands. */
  report(): void {
    const { ledger, record } = this.#state;
    if (!isFinal(record.status.phase)) return;
    const blocked = this.#settler.blockages.find(({ kind }) => kind === "Artifact");
    const left = [...this.#abandoned.values()];
    const lost = left[0] && `Left in the store: ${listSome(left, ({ name }) => name, ", ")}: ${left[0].reason}`;
    const problem = blocked ? `${blocked.names}: ${blocked.reason}` : lost;
    const message = problem && shorten(problem);
    if (
      record.setCondition(ERROR_CONDITION, message ? { status: "True", message } : undefined) &&
      message &&
      !blocked
    ) {
      record.emitEvent({ type: "Warning", reason: "ArtifactsAbandoned", message });
    }

    if (this.#work.size > 0 || this.#processed.size === 0) return;
    for (const [, entry] of ledger.open("Artifact")) this.#processed.delete(this.#strategyOf(entry));
    const status = record.status.artifactGCStatus;
    const strategiesProcessed = { ...status?.strategiesProcessed };
    for (const strategy of this.#processed) strategiesProcessed[strategy] = true;
    this.#processed.clear();
    record.update({ artifactGCStatus: { ...status, strategiesProcessed } });
  }

  #strategyOf({ artifactGC }: ArtifactEntry): Strategy {
    return artifactGC?.strategy ?? this.#policy().strategy ?? "Never";
  }

  #formBatches(): void {
    const batches: PendingBatch[] = batchesOf(this.#state.record.run, this.#policy(), [...this.#due]);
    for (const batch of batches) {
      this.#work.set(batch.key, batch);
      for (const [key] of batch.objects) this.#batchOf.set(key, batch);
      this.#settler.wake(batch.key);
    }
    this.#due.clear();
    // These pods are not gated, and nothing may be deleted for a run whose end is not stored.
    this.#state.children.outbox.guardChildren();
    this.#borrowers ??= new Borrowers(this.#state, (obstacle) => this.#holdBack(obstacle));
  }

  #holdBack(obstacle: string | undefined): void {
    for (const work of this.#work.values()) {
      if (work.isBegun) continue;
      if (obstacle !== undefined) this.#fail(work, obstacle);
      else if (work.standing) this.#stand(work, OWED);
    }
    this.#workItem.wake();
  }

  #advance(): void {
    const { children } = this.#state;
    if (this.#due.size > 0) this.#formBatches();
    const mayBegin = this.#borrowers?.areDone && this.#collector.havePodsStopped(this.#workItem.wake);
    let room = MAX_PODS_AT_ONCE;
    let wakeAt = Infinity;
    for (const work of this.#work.values()) {
      const child = children.cache.get(work.key);
      // A batch that keeps failing takes no room, so that it holds up no other.
      if (child?.kind === "Pod") wakeAt = Math.min(wakeAt, this.#follow(work, child) ?? Infinity);
      else if (work.isBegun || (mayBegin && room > 0)) this.#start(work);
      if (this.#work.has(work.key) && work.standing?.state !== "blocked") room--;
    }
    this.#workItem.wakeAt(wakeAt);
  }

  #start(work: PendingBatch): void {
    if (work.manifest instanceof TemplateError) return this.#fail(work, work.manifest.message);
    work.isBegun = true;
    const error = this.#state.children.outbox.errorOf(work.key);
    if (error) this.#refused(work, error);
    if (this.#work.has(work.key)) this.#collector.create(work.manifest);
  }

  #refused(work: PendingBatch, { kind, message }: ActionError): void {
    const reason = `its pod could not be created: ${message}`;
    if (kind === "transient") this.#stand(work, { state: "blocked", reason });
    else this.#fail(work, reason);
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
      markDeleted(this.#state, new Set(work.objects.map(([key]) => key)));
      this.#end(work, GONE);
    } else if (problem !== undefined) this.#fail(work, problem);
    if (needsReplacing && work.replacedUid !== pod.metadata.uid) {
      work.replacedUid = pod.metadata.uid;
      this.#settler.wake(work.key);
    }
    return wakeAt;
  }

  #fail(work: PendingBatch, reason: string): void {
    if (this.#policy().forceFinalizerRemoval) return this.#end(work, { state: "abandoned", reason });
    if (work.standing?.state !== "blocked") {
      const message = shorten(`${listSome(work.objects, ([, { name }]) => name, ", ", 1)}: ${reason}`);
      this.#state.record.emitEvent({ type: "Warning", reason: "ArtifactGCFailed", message });
    }
    this.#stand(work, { state: "blocked", reason });
  }

  #stand(work: PendingBatch, standing: Plan): void {
    if (work.standing?.state === standing.state && work.standing.reason === standing.reason) return;
    work.standing = standing;
    for (const [key] of work.objects) this.#settler.wake(key);
  }

  /** Its entries come before its pod, which is deleted only once what it has shown is stored. */
  #end(work: PendingBatch, standing: Plan): void {
    this.#work.delete(work.key);
    this.#processed.add(work.strategy);
    this.#stand(work, standing);
    this.#state.children.cancelCreate(work.key);
    this.#settler.wake(work.key);
  }
}
