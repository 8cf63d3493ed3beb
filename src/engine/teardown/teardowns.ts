// Settles a run's teardowns: each in its turn, once the steps have stopped, and again and again until a try succeeds.
import type { Pod } from "../../model/children/child.ts";
import { isDeleting } from "../../model/children/pod-facts.ts";
import { shorten } from "../../model/limits.ts";
import type { WorkflowSpec } from "../../model/manifest/schema/workflow.ts";
import { isClosed } from "../../model/run/ledger.ts";
import { PARALLELISM_LOCK, runHolder } from "../../model/run/locks.ts";
import type { Wait } from "../../model/run/node-state.ts";
import { hasEnded, isFailure, isFinal, isTask, type NodeStatus, type Outcome } from "../../model/run/stored-run.ts";
import { withTryEnded } from "../../model/run/teardown-nodes.ts";
import { once } from "../../util/memoize.ts";
import type { GarbageCollector } from "../cleanup/garbage-collector.ts";
import { isLeftBehind } from "../cleanup/planner.ts";
import { GONE, type Kind, OWED, type Plan } from "../cleanup/settler.ts";
import { Ranks } from "../context/ranks.ts";
import { Slots } from "../context/slots.ts";
import { awaitStoppedPods } from "../context/stopped-pods.ts";
import { describeFailures, type Environment } from "../scope/globals.ts";
import { Templates } from "../scope/templates.ts";
import type { RunState } from "../state/run-state.ts";
import { callInTeardowns, type TeardownEntry } from "./due.ts";
import { runTry, type Workshop } from "./try.ts";
import { Turns } from "./turns.ts";

const FIRST_BACKOFF_MS = 1000;
const MAX_BACKOFF_MS = 15 * 60_000;
/** The waits that may last until a person does something. */
const OBSTACLES = new Set<Wait["for"] | undefined>(["creation", "quota", "scheduling", "start"]);

export interface TeardownOptions {
  readonly garbageCollector: GarbageCollector;
  readonly env: Environment;
  /** The run's spec, or why that cannot be used. */
  readonly spec: () => WorkflowSpec | Outcome;
  readonly wake: (key: string) => void;
  readonly broken: BrokenTries | undefined;
}

/** The limit or the bug that broke the last engine, and the teardowns that it was at work on. */
export interface BrokenTries {
  readonly keys: readonly string[];
  readonly message: string;
}

export class Teardowns implements Kind<"Teardown"> {
  readonly #state: RunState;
  readonly #options: TeardownOptions;
  readonly #turns: Turns;
  readonly #skipsBackoff = new Set<string>();
  readonly #succeeded = new Set<string>();
  readonly #broken: Set<string>;
  /** Those whose entries have changed in this reconcile. */
  readonly #changed = new Set<string>();
  /** Those that wait for the steps to stop. Unset once they have. */
  #awaitingSteps: Set<string> | undefined = new Set();
  #workshop: Workshop | undefined;
  #livePod: Pod | undefined;
  #onSettled: (() => void) | undefined;

  constructor(state: RunState, options: TeardownOptions) {
    const { ledger, record, settings, workQueue } = state;
    this.#state = state;
    this.#options = options;
    this.#turns = new Turns(options.wake);
    this.#broken = new Set(options.broken?.keys);
    if (record.isDeleting && isFinal(record.status.phase)) callInTeardowns(state, record.status.phase);
    ledger.watch((key) => this.#note(key));
    for (const [key, entry] of ledger.open("Teardown")) {
      const { run } = entry;
      this.#note(key);
      if (!run || settings.runsTeardowns === "never") continue;
      if (settings.runsTeardowns === "promptly") this.#skipsBackoff.add(key);
      if (run.retryAt !== undefined) {
        if (this.#skipsBackoff.delete(key)) this.#update(key, { run: { ...run, retryAt: workQueue.now } });
      } else {
        // At once, so that it has claimed its pods and locks before anything takes them for spare.
        workQueue.defer(() => this.#try(key, entry));
      }
    }
  }

  /** Whether none is due. */
  get areSettled(): boolean {
    return this.#turns.isEmpty;
  }

  /** Those that are to blame if the engine throws. No step runs while a try does. */
  get suspects(): string[] {
    const { underWay } = this.#turns;
    const atWork = underWay.filter((key) => this.#changed.has(key));
    return atWork.length > 0 ? atWork : underWay;
  }

  endReconcile(): void {
    this.#changed.clear();
  }

  /** For a run that is retried, whose steps would make anew what is about to be removed. */
  whenSettled(done: () => void): void {
    if (this.areSettled) done();
    else this.#onSettled = done;
  }

  plan(key: string, entry: TeardownEntry): Plan {
    const { record, settings, workQueue } = this.#state;
    const { run, rank } = entry;
    if (this.#succeeded.has(key)) return GONE;
    if (!entry.isDue) {
      return isFinal(record.status.phase) ? { state: "retained", reason: `its strategy is ${entry.strategy}` } : OWED;
    }
    const waitsFor = run?.failure === undefined ? this.#turns.obstacleTo(rank) : undefined;
    if (waitsFor !== entry.waitsFor) this.#update(key, { waitsFor });
    if (waitsFor !== undefined)
      return { state: "blocked", reason: `it comes after that of ${waitsFor}, which is blocked` };

    const { retryAt } = run ?? { retryAt: 0 };
    if (retryAt === undefined || settings.runsTeardowns === "never") return standingOf(entry);
    if (workQueue.now < retryAt) return { ...standingOf(entry), wakeAt: retryAt };
    if (!this.#haveStepsStopped(key)) return run ? standingOf(entry) : this.#waitForLivePod();
    if (this.#turns.isTurnOf(rank)) this.#begin(key, entry);
    return standingOf(entry);
  }

  #entryAt(key: string): TeardownEntry | undefined {
    const entry = this.#state.ledger.get(key);
    return entry?.kind === "Teardown" ? entry : undefined;
  }

  #update(key: string, fields: Partial<TeardownEntry>): TeardownEntry | undefined {
    const entry = this.#entryAt(key);
    if (entry) this.#state.ledger.set(key, { ...entry, ...fields });
    return this.#entryAt(key);
  }

  #note(key: string): void {
    if (!key.startsWith("Teardown/")) return;
    const entry = this.#entryAt(key);
    this.#changed.add(key);
    this.#turns.note(key, entry?.isDue && !isClosed(entry) ? entry : undefined);
    if (!this.areSettled || !this.#onSettled) return;
    this.#state.workQueue.defer(this.#onSettled);
    this.#onSettled = undefined;
  }

  /** A step that still runs could make its thing after the teardown has looked for it. */
  #haveStepsStopped(key: string): boolean {
    const waiting = this.#awaitingSteps;
    if (!waiting) return true;
    if (waiting.add(key).size > 1 || this.#livePod !== undefined) return false;
    const wakeAll = (): void => waiting.forEach((each) => this.#options.wake(each));
    awaitStoppedPods(
      this.#state,
      () => {
        this.#awaitingSteps = undefined;
        this.#keepOnlyOwnLocks();
        wakeAll();
      },
      (pod) => {
        if (this.#livePod && !this.#isOrphaned(pod) && !this.#isOrphaned(this.#livePod)) return;
        this.#livePod = pod;
        wakeAll();
      },
    );
    return false;
  }

  #waitForLivePod(): Plan {
    const pod = this.#livePod;
    if (!pod) return OWED;
    const { name } = pod.metadata;
    return this.#isOrphaned(pod)
      ? { state: "blocked", reason: `the orphaned pod ${name} is still alive, and must end or be deleted first` }
      : { state: "owed", reason: `waiting for the pod ${name} to stop` };
  }

  /** Nothing stops such a pod, and it may never end. */
  #isOrphaned(pod: Pod): boolean {
    return isLeftBehind(pod, this.#state) && !isDeleting(pod);
  }

  /** The run's own locks stay, since the next holder may make what this run is about to remove. */
  #keepOnlyOwnLocks(): void {
    const { locks, record } = this.#state;
    locks.resume(runHolder(record.run));
    locks.release(PARALLELISM_LOCK);
    locks.releaseUnclaimed();
  }

  #begin(key: string, { run }: TeardownEntry): void {
    const { workQueue } = this.#state;
    const entry = this.#update(key, {
      run: { index: run ? run.index + 1 : 0, nodes: {}, failure: run?.failure },
    });
    if (entry) workQueue.defer(() => this.#try(key, entry));
  }

  #try(key: string, entry: TeardownEntry): void {
    const { broken, env } = this.#options;
    if (broken && this.#broken.delete(key)) {
      this.#update(key, { run: withTryEnded(entry, broken.message, env.now()).run });
      // Tries that broke together begin apart, so that only the one at fault fails again.
      return this.#fail(key, broken.message, 1 + env.random());
    }
    const workshop = this.#workshop ?? this.#equip();
    if ("phase" in workshop) return this.#fail(key, workshop.message ?? "the run's spec is invalid");
    runTry(workshop, key, entry, (node) => {
      if (node?.phase !== "Succeeded") return this.#fail(key, describeFailure(this.#entryAt(key), node));
      this.#succeeded.add(key);
      this.#options.wake(key);
    });
  }

  #fail(key: string, failure: string, stretch = 1): void {
    const { run } = this.#entryAt(key) ?? {};
    if (!run) return;
    const backoffMs = this.#skipsBackoff.delete(key) ? 0 : Math.min(FIRST_BACKOFF_MS * 2 ** run.index, MAX_BACKOFF_MS);
    const retryAt = this.#state.workQueue.now + Math.ceil(backoffMs * stretch);
    this.#update(key, { run: { ...run, failure: shorten(failure), retryAt } });
  }

  #equip(): Workshop | Outcome {
    const { garbageCollector, env } = this.#options;
    const { nodes, record, workQueue } = this.#state;
    const spec = this.#options.spec();
    if ("phase" in spec) return spec;
    return (this.#workshop = {
      ...this.#state,
      garbageCollector,
      env,
      failures: once(() => describeFailures(nodes, record.run.metadata.name)),
      spec,
      templates: new Templates(record, spec),
      podSlots: new Slots(workQueue, spec.parallelism),
      gate: new Slots(workQueue, undefined),
      ranks: new Ranks(this.#state),
    });
  }
}

/** The last error stands through the next try, so that the run's condition does not flap. */
function standingOf(entry: TeardownEntry): Plan {
  const { run } = entry;
  const held = Object.values(run?.nodes ?? {}).find((node) => !hasEnded(node) && node.waiting);
  if (run?.failure !== undefined) return { state: "blocked", reason: run.failure };
  // A `retryStrategy` with no limit never lets the try fail.
  if (held?.waiting?.for === "backoff") return { state: "owed", reason: describeFailure(entry, undefined) };
  return { state: OBSTACLES.has(held?.waiting?.for) ? "blocked" : "owed", reason: held?.message };
}

/** A template of steps only says that one of them failed. */
function describeFailure(entry: TeardownEntry | undefined, root: NodeStatus | undefined): string {
  const leaf = Object.values(entry?.run?.nodes ?? {}).findLast((node) => isTask(node) && isFailure(node.phase));
  if (!leaf || (root && isTask(root))) return root?.message ?? "it did not run";
  return leaf.boundaryID === undefined ? (leaf.message ?? leaf.phase) : `${leaf.displayName}: ${leaf.message}`;
}
