// The one loop that drives a run, on a cluster and on a laptop alike: observe, decide, store, act.
//
// Whenever the stored run is not what we last wrote, the engine is thrown away and a new one is made from the store.
// So an edit by another client, a conflict, a bug and a restart all take the same path.
import { Engine } from "../engine/engine.ts";
import { ChildCache } from "../engine/state/child-cache.ts";
import type { Reply } from "../engine/state/lookups.ts";
import { formatTime } from "../expression/time.ts";
import { type Child, isNewerVersion, keyOf } from "../model/children/child.ts";
import { hasFinished } from "../model/children/pod-facts.ts";
import {
  type Action,
  type ActionErrorKind,
  isLookup,
  type Lookup,
  type Measurement,
  type Subject,
} from "../model/effects.ts";
import { RunLimitError } from "../model/errors.ts";
import { type CleanupReport, cleanupReportOf } from "../model/run/cleanup-report.ts";
import type { EngineSettings } from "../model/run/settings.ts";
import type { StoredRun } from "../model/run/stored-run.ts";
import type { Stop } from "../model/run/verdict.ts";
import { backoffMs, type BackoffPolicy, DEFAULT_BACKOFF } from "../util/backoff.ts";
import { type Clock, EarliestTimer } from "../util/clock.ts";
import { messageOf } from "../util/errors.ts";
import type { Logger } from "../util/logger.ts";
import { ChildLister } from "./child-lister.ts";
import { Dispatcher } from "./dispatcher.ts";
import { ForcedEnding } from "./forced-ending.ts";
import { LockClient } from "./locks/lock-client.ts";
import { type Fact, keyOfAction, lookUp, perform } from "./perform.ts";
import {
  type Archive,
  describeFailure,
  type LoadedRun,
  type OpenLockSession,
  type Platform,
  type Plugins,
  type Resolver,
  type RunStore,
} from "./ports.ts";
import { Projector } from "./projector.ts";
import { RecordWriter } from "./record-writer.ts";

/** How long one reconcile may take before it yields to other runs and to signals. */
const TIME_SLICE_MS = 50;

export interface RunProgress {
  /** Not to be changed. */
  readonly run: StoredRun;
  readonly changedKeys: ReadonlySet<string>;
  readonly cleanup: () => CleanupReport;
}

export interface RunResult {
  /** Unset if the run is gone. */
  readonly run: StoredRun | undefined;
  readonly cleanup: CleanupReport;
}

export interface ReconcilerOptions {
  readonly store: RunStore;
  readonly platform: Platform;
  readonly clock: Clock;
  readonly log: Logger;
  readonly settings: EngineSettings;
  readonly backoff?: BackoffPolicy;
  /** Without these, no other object is found, and a lock or a plugin that is asked for is an error. */
  readonly resolver?: Resolver;
  readonly locks?: OpenLockSession;
  readonly plugins?: Plugins;
  readonly archive?: Archive;
  /** Called once the change that it tells of is stored. */
  readonly onMeasurement?: (measurement: Measurement) => void;
  /** Called after each save. */
  readonly onProgress?: (progress: RunProgress) => void;
}

/** An engine and what belongs to it. A run that is gone has no writer. */
interface EngineSession {
  readonly engine: Engine;
  readonly writer: RecordWriter | undefined;
  /** Unset where clients read the record itself. */
  readonly projector: Projector | undefined;
  readonly locks: LockClient;
}

export class Reconciler {
  /** Resolves when the run is settled or gone, or the reconciler is halted. Never rejects. */
  readonly finished: Promise<RunResult>;
  readonly #options: ReconcilerOptions & { readonly backoff: BackoffPolicy };
  readonly #cache = new ChildCache();
  readonly #forcedEnding = new ForcedEnding();
  readonly #lister: ChildLister;
  readonly #dispatcher: Dispatcher;
  /** The next reconcile or load. */
  readonly #timer: EarliestTimer;
  #resolve: (result: RunResult) => void = () => undefined;
  #session: EngineSession | undefined;
  #lastWrite: Promise<unknown> = Promise.resolve();
  /** Counts loads, so that a slow one knows when it has been overtaken. */
  #loadCount = 0;
  /** Engines thrown away since the last save that went through. */
  #failedSessions = 0;
  /** Counted apart, so that an outage that is over does not delay the answer to a conflict. */
  #failedLoads = 0;
  #newestVersion = "";
  #lastDenial: string | undefined;
  #state: "new" | "started" | "finished" = "new";

  constructor(options: ReconcilerOptions) {
    this.#options = { ...options, backoff: options.backoff ?? DEFAULT_BACKOFF };
    this.#lister = new ChildLister({
      ...this.#options,
      cache: this.#cache,
      onChanged: (child) => this.childChanged(child),
      onGone: (child) => this.#gone(child),
    });
    this.#dispatcher = new Dispatcher(options.clock, this.#options.backoff, (subject, action) =>
      isLookup(action) ? this.#lookUp(subject, action) : this.#act(subject, action),
    );
    this.#timer = new EarliestTimer(options.clock);
    this.finished = new Promise((resolve) => (this.#resolve = resolve));
  }

  /** The run as it stands, stored or not. Unset between engines. */
  get current(): Pick<RunProgress, "run" | "cleanup"> | undefined {
    const { engine, writer } = this.#session ?? {};
    return engine && writer && { run: engine.record.run, cleanup: () => cleanupReportOf(engine.record.status.ledger) };
  }

  /** `known` saves a read if the run is new. It may be stale, since nothing is done before a new run's first save. */
  start(known?: LoadedRun): void {
    if (this.#state !== "new") return;
    this.#state = "started";
    if (known) this.#install(known);
    else this.#reload();
  }

  runChanged(resourceVersion: string): void {
    if (isNewerVersion(resourceVersion, this.#newestVersion)) this.#newestVersion = resourceVersion;
    if (this.#isOutdated()) this.#reload();
  }

  childChanged(child: Child): void {
    const displaced = this.#cache.get(keyOf(child));
    if (!this.#cache.put(child)) return;
    if (displaced && displaced.metadata.uid !== child.metadata.uid) this.#session?.engine.childGone(displaced);
    this.#session?.engine.childChanged(keyOf(child));
    if (child.kind === "Pod" && hasFinished(child)) this.#dispatcher.quotaFreed();
    this.#requeue();
  }

  /** It is no longer watched, which is no proof that it is gone. */
  childGone(child: Child): void {
    this.#lister.missed(child);
  }

  /** Watch events may have been missed, or the run has been deleted. */
  resync(): void {
    this.#reload();
  }

  /** Ends the run as Error with this message, unless it has ended, and cleans up as after any other ending. */
  abandon(message: string, reason?: Stop["reason"]): void {
    this.#forcedEnding.abandon({ message, reason });
    this.#reload();
  }

  /** Stops at once, as a crash would. */
  halt(): void {
    this.#finish();
  }

  #gone(child: Child): void {
    if (!this.#cache.remove(child)) return;
    this.#session?.engine.childGone(child);
    this.#dispatcher.quotaFreed();
    this.#requeue();
  }

  /** While a write is under way, a newer version may be our own. */
  #isOutdated(): boolean {
    const session = this.#session;
    if (!session?.writer || (session.projector?.isProjecting ?? session.writer.isWriting)) return false;
    return isNewerVersion(this.#newestVersion, session.engine.record.run.metadata.resourceVersion);
  }

  #endSession(): void {
    const { writer, projector } = this.#session ?? {};
    if (writer) this.#lastWrite = Promise.all([writer.close(), projector?.close()]);
    this.#session?.locks.close();
    this.#session = undefined;
    this.#loadCount++;
    this.#lister.cancel();
    this.#dispatcher.reset();
    this.#timer.cancel();
  }

  #reload(failures = 0): void {
    if (this.#state !== "started") return;
    const { backoff, clock } = this.#options;
    this.#endSession();
    const delayMs = failures > 1 ? backoffMs(backoff, failures - 1, clock.random()) : 0;
    this.#timer.schedule(clock.now() + delayMs, () => void this.#load());
  }

  async #load(): Promise<void> {
    const { store, log } = this.#options;
    const loadCount = this.#loadCount;
    try {
      await this.#lastWrite;
      if (loadCount !== this.#loadCount) return;
      const loaded = await store.load();
      if (loadCount !== this.#loadCount) return;
      const mayGoOn = !this.#forcedEnding.isDue;
      const isPartial = (!loaded || !isUntouched(loaded.run)) && (await this.#lister.listNeeded(loaded?.run, mayGoOn));
      if (loadCount !== this.#loadCount) return;
      this.#install(loaded, isPartial);
      if (isPartial && this.#session && (await this.#lister.listAll(loaded?.run))) {
        if (loadCount === this.#loadCount) this.#session.engine.allChildrenListed();
        this.#requeue();
      }
      this.#failedLoads = 0;
    } catch (error) {
      if (loadCount !== this.#loadCount) return;
      log.warn({ error: messageOf(error) }, "could not read the run; trying again");
      this.#reload(++this.#failedLoads);
    }
  }

  #install(loaded: LoadedRun | undefined, isCachePartial = false): void {
    const { store, clock, log, backoff, settings } = this.#options;
    const orders = this.#forcedEnding.takeOrders(loaded);
    const run = loaded?.run ?? vanishedRun(clock.now());
    const project = loaded && store.project;
    const locks = new LockClient(this.#options.locks, run, (holder, answer) => {
      this.#guarded(() => engine?.lockAnswered(holder, answer));
      this.#requeue();
    });
    const engine: Engine | undefined = this.#guarded(
      () =>
        new Engine({
          run,
          requests: loaded?.requests,
          isProjected: project !== undefined,
          cache: this.#cache,
          isCachePartial,
          settings,
          now: clock.now(),
          random: () => clock.random(),
          lockHolders: locks.holders,
          ...orders,
        }),
    );
    this.#forcedEnding.noteRetries(engine?.record.status.retries);
    if (!engine) return locks.close();
    const writer =
      loaded &&
      new RecordWriter({
        record: engine.record,
        store,
        clock,
        log,
        backoff,
        onStored: (revision, changedKeys, tookMs) => {
          projector?.stored(revision, tookMs);
          this.#stored(engine, revision, changedKeys);
        },
        onStoredLate: (revision) => this.#publish(engine, revision),
        onRefused: (kind, message) => this.#writeFailed(kind, message),
      });
    const projector =
      project &&
      new Projector({
        record: engine.record,
        project,
        clock,
        log,
        backoff,
        onShown: () => this.#proceed(),
        onRefused: (kind, message) => this.#writeFailed(kind === "too-large" ? "denied" : kind, message),
      });
    this.#session = { engine, writer, projector, locks };
    if (!writer) this.#dispatcher.stored(Infinity);
    this.#requeue();
  }

  /** A bug of ours, or a limit, ends this run through the same cleanup as any other ending, and disturbs no other. */
  #guarded<T>(decide: () => T): T | undefined {
    try {
      return decide();
    } catch (error) {
      if (!(error instanceof RunLimitError)) this.#options.log.error({ err: error }, "internal error");
      this.#forcedEnding.noteError(error, this.#session?.engine.teardownsAtFault ?? []);
      this.#reload(++this.#failedSessions);
      return undefined;
    }
  }

  /** Changes that arrive together are reconciled together. */
  #requeue(): void {
    if (this.#session) this.#timer.schedule(this.#options.clock.now(), () => this.#reconcile());
  }

  #reconcile(): void {
    if (!this.#session) return;
    if (this.#isOutdated()) return this.#reload();
    const { engine, writer, projector, locks } = this.#session;
    const { clock } = this.#options;
    const now = clock.now();
    const result = this.#guarded(() => engine.advance(now, () => clock.now() - now > TIME_SLICE_MS));
    if (!result) return;
    if (writer) this.#publish(engine, writer.storedRevision);
    locks.carryOut(result.lockOrders, writer?.storedRevision ?? Infinity);
    if (result.isSettled && (projector ?? writer)?.isUpToDate !== false) return this.#finish();
    if (result.wakeAt !== undefined) this.#timer.schedule(result.wakeAt, () => this.#reconcile());

    this.#dispatcher.update(result.effects);
    projector?.request();
    const isAwaited =
      result.isSettled || this.#dispatcher.isAwaitingStore || locks.isAwaitingStore || projector?.isAwaited;
    if (!isAwaited || this.#dispatcher.hasBacklog) writer?.request("idle");
    else writer?.request(this.#dispatcher.isCreating ? "soon" : "urgent");
  }

  #stored(engine: Engine, revision: number, changedKeys: ReadonlySet<string>): void {
    this.#publish(engine, revision);
    this.#proceed();
    const progress = {
      run: engine.record.run,
      changedKeys,
      cleanup: () => cleanupReportOf(engine.record.status.ledger),
    };
    this.#guarded(() => this.#options.onProgress?.(progress));
  }

  /** Lets go the actions whose grounds are now stored, and shown if they must be. */
  #proceed(): void {
    const { writer, projector } = this.#session ?? {};
    const revision = projector?.usableRevision ?? writer?.storedRevision ?? 0;
    if (revision > 0) this.#failedSessions = 0;
    this.#requeue();
    if (!this.#isOutdated()) this.#dispatcher.stored(revision);
  }

  /** Publishes the events of what is stored. No later engine would, also after a write that removed the run. */
  #publish({ record }: Engine, storedRevision: number): void {
    if (this.#state === "finished") return;
    for (const pending of record.takeStoredEvents(storedRevision)) {
      if ("event" in pending) this.#options.platform.emitEvent(pending.event);
      else this.#options.onMeasurement?.(pending.measurement);
    }
  }

  #writeFailed(kind: ActionErrorKind, message: string): void {
    if (kind === "too-large")
      this.#forcedEnding.abandon({ message: `the run has grown too large to store: ${message}` });
    // The status is what cannot be written, so only an event can tell.
    if (kind === "denied" && message !== this.#lastDenial) {
      this.#lastDenial = message;
      this.#options.platform.emitEvent({ type: "Warning", reason: "StatusWriteRefused", message });
    }
    if (kind === "conflict" || kind === "too-large") this.#reload(++this.#failedSessions);
    else this.#requeue();
  }

  async #lookUp(subject: Subject, lookup: Lookup): Promise<ActionErrorKind | undefined> {
    const reply = await lookUp(lookup, this.#options).then(
      (answer): Reply => ({ answer }),
      (error: unknown): Reply => ({ error: { action: lookup.type, ...describeFailure(error) } }),
    );
    const error = "error" in reply ? reply.error : undefined;
    if (error) this.#options.log.warn({ action: lookup.type, error: error.message }, "an action was refused");
    this.#guarded(() => this.#session?.engine.replied(subject, lookup, reply));
    this.#session?.engine.attempted(subject, undefined, undefined);
    this.#requeue();
    return error?.kind;
  }

  async #act(subject: Subject, action: Exclude<Action, Lookup>): Promise<ActionErrorKind | undefined> {
    const { platform, store, log } = this.#options;
    const result = await perform(action, platform, store).catch(describeFailure);
    if (this.#state === "finished") return undefined;
    const error = "kind" in result ? { action: action.type, ...result } : undefined;
    const key = keyOfAction(action);
    if ("type" in result) this.#observe(result);
    else log.warn({ action: action.type, child: key, error: result.message }, "an action was refused");
    this.#session?.engine.attempted(subject, key, error);
    this.#requeue();
    return error?.kind;
  }

  #observe(fact: Fact): void {
    switch (fact.type) {
      case "seen":
        return this.childChanged(fact.child);
      case "gone":
        return this.#gone(fact.child);
      case "inspected":
        this.#session?.engine.inspected(fact.pod, fact.askedAt);
        return this.#observe(fact.state);
      case "collected":
        return this.#session?.engine.collected(fact.pod, fact.capture);
      case "log-tailed":
        return this.#session?.engine.logTailed(fact.pod, fact.tail);
      case "relisted":
        for (const child of fact.children) this.childChanged(child);
        return this.#cache.clearExpectations();
      case "run-deleted":
        // It may stay for a while, to have its artifacts collected. If the watch was quicker, it is being loaded anew.
        if (!this.#session) return;
        return this.#session.engine.record.run.metadata.finalizers?.length ? this.#reload() : this.#finish();
    }
  }

  #finish(): void {
    if (this.#state === "finished") return;
    const session = this.#session;
    this.#state = "finished";
    this.#lister.close();
    this.#endSession();
    this.#resolve({
      run: session?.writer && session.engine.record.run,
      cleanup: cleanupReportOf(session?.engine.record.status.ledger),
    });
  }
}

/** A run with no finalizer and no status has no children, since the finalizer is stored first. */
function isUntouched({ metadata, status }: StoredRun): boolean {
  return !status?.phase && !status?.startedAt && !status?.nodes && !metadata.finalizers?.length;
}

/** Stands in for a run that is gone. Its children are cleaned up like those of any run that is being deleted. */
function vanishedRun(now: number): StoredRun {
  const timestamp = formatTime(now);
  return {
    apiVersion: "argoproj.io/v1alpha1",
    kind: "Workflow",
    metadata: {
      name: "",
      namespace: "",
      uid: "",
      resourceVersion: "",
      creationTimestamp: timestamp,
      deletionTimestamp: timestamp,
    },
    status: { phase: "Error" },
  };
}
