// Every decision about one run, and no I/O: facts and the time go in, changes to the run and effects come out.
//
// An engine is made from a stored run, and replays its graph to find where it stood. It can be thrown away at any
// instant: what was not stored is decided again, and nothing that depends on it has been done.
import { Allowance } from "../expression/limits.ts";
import type { Capture } from "../model/children/capture.ts";
import { type Child, type ChildKey, keyOf, type Pod } from "../model/children/child.ts";
import type { ActionError, Effect, Lookup, Subject } from "../model/effects.ts";
import { RunLimitError } from "../model/errors.ts";
import { FINALIZERS } from "../model/keys.ts";
import type { WorkflowSpec } from "../model/manifest/schema/workflow.ts";
import type { AimedRequest } from "../model/record/request.ts";
import { type LockAnswer, PARALLELISM_LOCK, runHolder } from "../model/run/locks.ts";
import { DELETED_MESSAGE } from "../model/run/messages.ts";
import { restrictionFor, whyRestricted } from "../model/run/restrictions.ts";
import type { EngineSettings } from "../model/run/settings.ts";
import { isFinal, type Outcome, type StoredRun } from "../model/run/stored-run.ts";
import type { Stop } from "../model/run/verdict.ts";
import { Archiving } from "./cleanup/archiving.ts";
import { isCopy, takeOwnership } from "./cleanup/artifacts/ownership.ts";
import { GarbageCollector } from "./cleanup/garbage-collector.ts";
import { isLeftBehind } from "./cleanup/planner.ts";
import { PluginTasks } from "./cleanup/plugin-tasks.ts";
import { finalizeRun } from "./cleanup/settled.ts";
import { Settler } from "./cleanup/settler.ts";
import { applyRequests } from "./edits/requests.ts";
import { beginRun } from "./lifecycle/admission.ts";
import { windDown } from "./lifecycle/breakdown.ts";
import { endRun } from "./lifecycle/ending.ts";
import { executeRun } from "./lifecycle/execution.ts";
import { continuedSpec, frozenSpec } from "./lifecycle/preparation.ts";
import { resetForRetry } from "./lifecycle/retry-reset.ts";
import { releaseOnceStopped } from "./policies/locks/release.ts";
import type { Environment } from "./scope/globals.ts";
import type { ChildCache } from "./state/child-cache.ts";
import { Children } from "./state/children.ts";
import { Ledger } from "./state/ledger.ts";
import { type LockOrder, Locks } from "./state/locks.ts";
import { Lookups, type Reply } from "./state/lookups.ts";
import { NodeTable } from "./state/node-table.ts";
import { ObjectReader } from "./state/object-reader.ts";
import { Outbox } from "./state/outbox.ts";
import { RunRecord } from "./state/record.ts";
import type { RunState } from "./state/run-state.ts";
import { WorkQueue } from "./state/work-queue.ts";
import { noteForgottenTeardowns } from "./teardown/forgotten.ts";
import { type BrokenTries, Teardowns } from "./teardown/teardowns.ts";

export interface EngineInput {
  /** The engine takes it over and changes it in place. */
  readonly run: StoredRun;
  /** What clients have asked of it. Some may have been applied already. */
  readonly requests?: readonly AimedRequest[] | undefined;
  /** Whether clients see a projection of the run, which may be behind, or edited. */
  readonly isProjected?: boolean;
  /** Must hold all that existed when the run was read. */
  readonly cache: ChildCache;
  /** Until `allChildrenListed` the cache may lack the pods of steps that have ended, and the run does not end. */
  readonly isCachePartial?: boolean;
  readonly settings: EngineSettings;
  readonly now: number;
  readonly random: () => number;
  /** The holders that the lock manager knows for this run. */
  readonly lockHolders?: readonly string[] | undefined;
  /** Ends the run as Error with this message, without looking at its graph. */
  readonly abandonment?: Stop | undefined;
  /** The limit or the bug that broke the last engine. The run ends as Error with it, after its exit handler. */
  readonly breakdown?: string | undefined;
  /** In place of that, if it arose in teardowns. Their tries fail with it, and the run's phase stays. */
  readonly brokenTries?: BrokenTries | undefined;
}

export interface ReconcileResult {
  readonly effects: readonly (readonly [Subject, Effect | undefined])[];
  readonly lockOrders: readonly LockOrder[];
  /** When to requeue the run, if nothing changes before then. */
  readonly wakeAt: number | undefined;
  /** The run has ended and is cleaned up. Once that is stored, nothing more is to be done. */
  readonly isSettled: boolean;
}

export class Engine {
  readonly record: RunRecord;
  readonly #state: RunState;
  readonly #settler: Settler;
  readonly #garbageCollector: GarbageCollector;
  readonly #teardowns: Teardowns;
  readonly #archiving: Archiving;
  readonly #allowance = new Allowance(RunLimitError);
  #isReplaying = false;
  #postponedEnd: (() => void) | undefined;

  constructor(input: EngineInput) {
    const { cache, settings, now } = input;
    // A retry may take away the nodes that show it.
    const wasCopied = isCopy(input.run);
    const { run, warnings } = applyRequests(input.run, input.requests ?? [], now, input.abandonment?.message);
    const record = new RunRecord(run);
    if (input.isProjected) record.touch();
    for (const warning of warnings) record.emitEvent({ type: "Warning", ...warning });
    const workQueue = new WorkQueue(now);
    const outbox = new Outbox(record);
    const isOver = isFinal(record.status.phase);
    // Kubernetes takes no new finalizer on an object that is being deleted, and such a run creates nothing.
    if (!isOver && !record.isDeleting) record.addFinalizer(FINALIZERS.cleanup);
    record.update({ restriction: settings.requiresTemplateRef ? restrictionFor(record.run) : undefined });
    resetForRetry(record);
    outbox.guardChildren();

    const lookups = new Lookups(outbox);
    this.record = record;
    this.#state = {
      record,
      workQueue,
      settings,
      lookups,
      nodes: new NodeTable(record, () => workQueue.now),
      children: new Children(cache, outbox, input.isCachePartial),
      ledger: new Ledger(record),
      locks: new Locks(record, input.lockHolders ?? []),
      reader: new ObjectReader(lookups, workQueue, record),
    };
    takeOwnership(this.#state, wasCopied);
    if (wasCopied) noteForgottenTeardowns(this.#state);
    this.#settler = new Settler(this.#state);
    this.#garbageCollector = new GarbageCollector(this.#state, this.#settler);
    const env = { now: (): number => workQueue.now, random: input.random, allowance: this.#allowance };
    this.#teardowns = new Teardowns(this.#state, {
      garbageCollector: this.#garbageCollector,
      env,
      spec: () => frozenSpec(this.#state),
      wake: (key) => this.#settler.wake(key),
      broken: input.brokenTries,
    });
    this.#settler.add("PluginTask", new PluginTasks(this.#state, this.#settler));
    this.#settler.add("Teardown", this.#teardowns);
    this.#archiving = new Archiving(this.#state, this.#settler);
    this.#settler.add("Archive", this.#archiving);
    if (!isOver) workQueue.defer(() => this.#execute(input, env));
  }

  /** Runs the work that changes and timers have made due. If it is paused midway, it asks for no effects yet. */
  advance(now: number, shouldPause: () => boolean = () => false): ReconcileResult {
    const { workQueue, children, locks, reader } = this.#state;
    locks.updateStatus();
    const endSlice = (): boolean => {
      this.#allowance.endSlice();
      return shouldPause();
    };
    do {
      const isIdle = workQueue.runUntilIdle(now, endSlice, () => !children.hasBacklog);
      if (!isIdle) return { effects: [], lockOrders: [], wakeAt: now, isSettled: false };
    } while (this.#archiving.review());
    this.#allowance.endBurst();
    reader.endReconcile();
    this.#teardowns.endReconcile();
    this.#releaseSpentLocks();
    const lockOrders = locks.takeOrders();
    const isSettled = finalizeRun(this.#state, this.#settler, this.#garbageCollector.artifacts);
    return { effects: children.outbox.takeChanges(), lockOrders, wakeAt: workQueue.nextTimerAt(), isSettled };
  }

  /** Once it has thrown: the keys of the teardowns that it was at work on. */
  get teardownsAtFault(): string[] {
    return this.#teardowns.suspects;
  }

  /** The child of this name has changed in the cache. */
  childChanged(key: ChildKey): void {
    this.#state.children.notify(key);
    this.#garbageCollector.review(key);
  }

  allChildrenListed(): void {
    this.#state.children.isCachePartial = false;
    this.#settler.wakeAll();
    if (this.#postponedEnd) this.#state.workQueue.defer(this.#postponedEnd);
  }

  childGone(child: Child): void {
    this.#garbageCollector.forget(child.metadata.uid);
    this.childChanged(keyOf(child));
  }

  /** An action has been tried, and has succeeded unless there is an error. `key` names the child that it concerned. */
  attempted(subject: Subject, key: ChildKey | undefined, error: ActionError | undefined): void {
    this.#state.children.outbox.noteAttempt(subject, error);
    if (key !== undefined) this.childChanged(key);
  }

  replied(subject: Subject, lookup: Lookup, reply: Reply): void {
    this.#state.lookups.replied(subject, lookup, reply);
  }

  lockAnswered(holder: string, answer: LockAnswer): void {
    this.#state.locks.answered(holder, answer);
  }

  collected({ metadata: { uid, resourceVersion } }: Pod, capture: Capture | undefined): void {
    this.#state.children.collections.set(uid, capture ? { capture } : { notYetAt: resourceVersion });
  }

  inspected(pod: Pod, askedAt: number): void {
    this.#state.children.inspections.set(pod.metadata.uid, askedAt);
  }

  logTailed(pod: Pod, tail: string): void {
    this.#state.children.logTails.set(pod.metadata.uid, tail);
  }

  #execute({ cache, abandonment, breakdown }: EngineInput, env: Environment): void {
    const state = this.#state;
    const { locks, record } = state;
    const end = (outcome: Outcome): void => {
      if (state.children.isCachePartial) this.#postponedEnd = () => end(outcome);
      else endRun(state, outcome, abandonment !== undefined, () => this.#cleanUp());
    };
    const proceed = (spec: WorkflowSpec | Outcome): void => {
      if ("phase" in spec) return end(spec);
      windDown(state, this.#garbageCollector, spec, breakdown, (outcome) => {
        if (outcome) return end(outcome);
        this.#isReplaying = true;
        executeRun(state, this.#garbageCollector, spec, env, end);
      });
    };

    if (abandonment !== undefined) return end({ phase: "Error", ...abandonment });
    if (record.status.restriction === "unvouched") return end({ phase: "Error", message: whyRestricted(record.run) });
    // What the record lacks may have been done.
    if (record.status.gap !== undefined) return end({ phase: "Error", message: record.status.gap });
    // Orphaned pods go on running, so the graph would wait for them for nothing.
    if (cache.some((child) => isLeftBehind(child, state))) {
      return end({ phase: "Failed", message: DELETED_MESSAGE, reason: "Deleted" });
    }
    if (record.status.phase !== "Running") return beginRun(state, this.#teardowns, env, proceed);
    for (const holder of [PARALLELISM_LOCK, runHolder(record.run)]) locks.resume(holder);
    proceed(continuedSpec(state));
  }

  #cleanUp(): void {
    this.#garbageCollector.reviewAll();
    this.#settler.wakeAll();
  }

  #releaseSpentLocks(): void {
    if (isFinal(this.record.status.phase) && this.#teardowns.areSettled) releaseOnceStopped(this.#state);
    else if (this.#isReplaying) this.#state.locks.releaseUnclaimed();
    this.#isReplaying = false;
  }
}
