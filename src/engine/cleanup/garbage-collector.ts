// Pods, claims and the disruption budget as entries of the ledger. It cleans up each child that no task uses.
import { type Child, type ChildKey, type ChildKind, keyOf, type Pod } from "../../model/children/child.ts";
import type { ChildManifest } from "../../model/children/manifests.ts";
import { isAlive, isDeleting } from "../../model/children/pod-facts.ts";
import type { Action } from "../../model/effects.ts";
import { FINALIZERS, hasFinalizer } from "../../model/keys.ts";
import { isOfResetStep } from "../../model/run/generation.ts";
import { type EntryOfKind, isChildEntry, isClosed } from "../../model/run/ledger.ts";
import { isTeardownPod } from "../../model/run/ownership.ts";
import { isFinal } from "../../model/run/stored-run.ts";
import type { Stop } from "../../model/run/verdict.ts";
import type { RunState } from "../state/run-state.ts";
import { isArtifactGcPod } from "./artifacts/batches.ts";
import { ArtifactCollection } from "./artifacts/collection.ts";
import { expectArtifacts } from "./artifacts/stored.ts";
import { type CleanupPlan, PodStopper } from "./deletion.ts";
import { CleanupPlanner } from "./planner.ts";
import { GONE, type Kind, OWED, type Plan, type Settler } from "./settler.ts";
import { TeardownNeeds } from "./teardown-needs.ts";

type ChildEntry = EntryOfKind<ChildKind>;

const REFUSED: Partial<Record<Action["type"], string>> = {
  stop: "it could not be stopped",
  release: "our finalizer could not be removed",
  delete: "it could not be deleted",
  unprotect: "it is still protected",
  tie: "its owner could not be changed",
  confirm: "it could not be seen to be gone",
};

export class GarbageCollector implements Kind<ChildKind> {
  readonly artifacts: ArtifactCollection;
  readonly #state: RunState;
  readonly #settler: Settler;
  readonly #teardowns: TeardownNeeds;
  readonly #stopper: PodStopper;
  readonly #planner: CleanupPlanner;
  /** The pods of steps that are neither done with nor known to be dead. */
  readonly #busyPods = new Map<string, "busy" | "blocked">();
  readonly #awaitingClaims = new Set<() => void>();
  readonly #awaitingPods = new Set<() => void>();
  /** What was blocked under the last engine stays so until it has changed, or has been tried again. */
  readonly #stillBlocked = new Set<string>();
  readonly #inUseUids = new Set<string>();
  readonly #deletedUids = new Set<string>();

  constructor(state: RunState, settler: Settler) {
    const teardowns = new TeardownNeeds(state, settler);
    this.#state = state;
    this.#settler = settler;
    this.#teardowns = teardowns;
    this.#stopper = new PodStopper(state);
    this.#planner = new CleanupPlanner(state, this.#stopper, teardowns);
    this.artifacts = new ArtifactCollection(state, settler, teardowns, this);
    for (const kind of ["Pod", "PersistentVolumeClaim", "PodDisruptionBudget"] as const) settler.add(kind, this);
    settler.add("Artifact", this.artifacts);
    this.reviewAll();
    for (const [key, entry] of state.ledger.entries()) if (entry.state === "blocked") this.#stillBlocked.add(key);
  }

  /** For a child that no gate holds back, so that its entry must be stored first. */
  create(manifest: ChildManifest): void {
    const { children, ledger } = this.#state;
    const entry = ledger.get(keyOf(manifest));
    if (!entry || isClosed(entry) || (isChildEntry(entry) && entry.uid !== undefined)) {
      this.#open(manifest.kind, manifest.metadata.name, undefined);
      children.outbox.guardChildren();
    }
    children.create(manifest);
  }

  /** Whether the steps' pods have stopped, or are blocked. If not, `wake` is called once they have. */
  havePodsStopped(wake: () => void): boolean {
    if (!this.#hasUnblockedWork()) return true;
    this.#awaitingPods.add(wake);
    return false;
  }

  /** Whether the claims that teardowns may mount would outlast the run. If not, `wake` is called when one has changed. */
  areClaimsDetached(wake: () => void): boolean {
    for (const key of this.#teardowns.claims.keys()) {
      const claim = this.#state.children.cache.get(key);
      if (claim?.kind !== "PersistentVolumeClaim" || this.#planner.tieDueFor(claim) !== "detached") continue;
      if (this.#state.ledger.get(key)?.state === "abandoned") continue;
      this.#awaitingClaims.add(wake);
      return false;
    }
    return true;
  }

  /** A task uses this pod from now on, so cleanup leaves it alone. Its entry is stored with what lifts its gate. */
  markInUse(pod: Pod): void {
    this.#enter(pod);
    this.#inUseUids.add(pod.metadata.uid);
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
    const { children, workQueue } = this.#state;
    const child = children.cache.get(key);
    if (child && !this.#isEntered(child)) workQueue.defer(() => this.#enter(children.cache.get(key)));
    // Until it has been looked at, a pod may be anything.
    if (child && isStepPod(child)) this.#busyPods.set(key, "busy");
    else if (this.#busyPods.has(key)) this.#notePod(key, "done");
    this.#stillBlocked.delete(key);
    this.artifacts.childChanged(key);
    this.#settler.wake(key);
  }

  /** For when the run has ended, which changes what becomes of all of them. */
  reviewAll(): void {
    this.#inUseUids.clear();
    this.artifacts.begin();
    for (const child of this.#state.children.cache.present()) this.review(keyOf(child));
  }

  plan(key: string, entry: ChildEntry): Plan {
    if (entry.kind === "PersistentVolumeClaim") {
      for (const wake of this.#awaitingClaims) wake();
      this.#awaitingClaims.clear();
    }
    const child = this.#childOf(entry);
    const isIdle = child !== undefined && !this.#isInUse(child);
    const { state, action, wakeAt }: CleanupPlan = isIdle ? this.#act(child) : {};
    const { retained, blocked } =
      typeof state === "object" ? { retained: undefined, blocked: undefined, ...state } : {};
    const isBusy = child && isStepPod(child) && retained === undefined && (state === undefined || isAlive(child));
    this.#notePod(key, isBusy ? (blocked === undefined ? "busy" : "blocked") : "done");
    if (!child) return this.#planAbsent(entry);
    if (retained !== undefined) return { state: "retained", reason: retained, isRoutine: true };
    if (blocked !== undefined) return { state: "blocked", reason: blocked, wakeAt };
    // In a new engine a claim first waits until every pod has been looked at.
    const awaitsPods = child.kind !== "Pod" && this.#busyPods.size > 0 && isFinal(this.#state.record.status.phase);
    if (entry.state === "blocked" && this.#stillBlocked.has(key) && (action || awaitsPods)) {
      return { state: "blocked", reason: entry.reason, wakeAt };
    }
    return { state: "owed", wakeAt };
  }

  /** A pod is left as it is, but for our finalizer, which nobody else would remove. */
  abandoned(key: string, entry: ChildEntry): boolean {
    const child = this.#childOf(entry);
    this.#notePod(key, "done");
    // A retry cannot make the claim anew while the run's own pods keep this one protected.
    const isRetried = !isFinal(this.#state.record.status.phase);
    if (isRetried && child?.kind === "PersistentVolumeClaim" && isDeleting(child)) this.#act(child);
    if (child?.kind !== "Pod") return true;
    if (this.#isInUse(child)) return false;
    const isHeld = hasFinalizer(child.metadata, FINALIZERS.result);
    // Nor can it make a step's pod anew while this one has the name.
    if (isOfResetStep(child, this.#state.record)) this.#act(child);
    else this.#state.children.outbox.want(child.metadata.uid, isHeld ? { type: "release", child } : undefined);
    return !isHeld;
  }

  #isEntered(child: Child): boolean {
    const entry = this.#state.ledger.get(keyOf(child));
    return entry !== undefined && isChildEntry(entry) && entry.uid === child.metadata.uid && entry.state !== "gone";
  }

  #enter(child: Child | undefined): void {
    if (!child || this.#isEntered(child)) return;
    this.#open(child.kind, child.metadata.name, child.metadata.uid);
    if (child.kind === "Pod") expectArtifacts(this.#state, child);
  }

  #open(kind: ChildKind, name: string, uid: string | undefined): void {
    const { ledger, workQueue } = this.#state;
    ledger.set(`${kind}/${name}`, { kind, name, state: "owed", since: workQueue.now, uid });
  }

  /** A teardown's pod is in use also before a new engine has taken up its try. */
  #isInUse(child: Child): boolean {
    const { uid } = child.metadata;
    const { node, isOpen } = this.#teardowns.nodeOf(keyOf(child)) ?? {};
    return this.#inUseUids.has(uid) || Boolean(isOpen && node?.podUid === uid);
  }

  #childOf({ kind, name }: ChildEntry): Child | undefined {
    return this.#state.children.cache.get(`${kind}/${name}`);
  }

  /** The reconciler has asked for each by name, so one that a complete cache lacks is gone. */
  #planAbsent(entry: ChildEntry): Plan {
    const { children, ledger } = this.#state;
    const key: ChildKey = `${entry.kind}/${entry.name}`;
    if (children.isCachePartial) return entry;
    if (children.isCreating(key) && entry.uid === undefined) return OWED;
    // A create that got no answer is followed by a list, and what that finds is entered again.
    if (entry.uid === undefined) ledger.remove(key);
    return { ...GONE, isRoutine: true };
  }

  #act(child: Child): CleanupPlan {
    const { outbox } = this.#state.children;
    const { uid } = child.metadata;
    const plan = this.#nextFor(child);
    outbox.want(uid, plan.action);
    if (plan.action?.type === "delete") this.#deletedUids.add(uid);
    const error = outbox.errorOf(uid);
    const problem = error && REFUSED[error.action];
    return problem && !plan.state ? { ...plan, state: { blocked: `${problem}: ${error.message}` } } : plan;
  }

  #nextFor(child: Child): CleanupPlan {
    if (child.kind !== "Pod") return this.#planner.planShared(child, this.#busyPods.size > 0);
    return isArtifactGcPod(child) ? this.artifacts.planPod(child) : this.#planner.planPod(child);
  }

  #hasUnblockedWork(): boolean {
    for (const standing of this.#busyPods.values()) if (standing === "busy") return true;
    return false;
  }

  #notePod(key: string, standing: "busy" | "blocked" | "done"): void {
    if (standing !== "done") this.#busyPods.set(key, standing);
    else if (this.#busyPods.delete(key) && this.#busyPods.size === 0) {
      for (const kind of ["PersistentVolumeClaim", "PodDisruptionBudget"] as const) {
        for (const [shared] of this.#state.ledger.open(kind)) this.#settler.wake(shared);
      }
    }
    if (this.#awaitingPods.size === 0 || this.#hasUnblockedWork()) return;
    for (const wake of this.#awaitingPods) wake();
    this.#awaitingPods.clear();
  }
}

function isStepPod(child: Child): child is Pod {
  return child.kind === "Pod" && !isArtifactGcPod(child) && !isTeardownPod(child);
}
