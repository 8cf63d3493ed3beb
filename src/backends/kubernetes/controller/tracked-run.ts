// The controller's whole memory of one run: a reconciler while there is work to do, and a few bytes once there is none.
import { needsReconcile, type Settled } from "../../../engine/cleanup/settled.ts";
import { type Child, isNewerVersion } from "../../../model/children/child.ts";
import type { StoredRun } from "../../../model/run/stored-run.ts";
import { backoffMs, type BackoffPolicy } from "../../../util/backoff.ts";
import type { Clock } from "../../../util/clock.ts";
import type { Logger } from "../../../util/logger.ts";
import type { RunRef } from "../adapters/selectors.ts";
import { needsRecord } from "../record/cluster-record.ts";
import type { ActiveRun, RunDriver, RunKind } from "./run-kind.ts";

/** What all tracked runs share. */
export interface Tracking {
  readonly clock: Clock;
  readonly log: Logger;
  readonly backoff: BackoffPolicy;
  /** False until every watch has listed. A reconciler that began sooner could miss a deletion for good. */
  isReady(): boolean;
  /** A fault of ours has cost a run its reconciler. */
  crashed(): void;
  /** The run has ended and is cleaned up. */
  settled(run: RunRef): void;
  /** The run is gone, and nothing of it needs a reconciler. Without `wasHere`, only its children have been seen. */
  forget(run: RunRef, wasHere: boolean): void;
}

/** What the watch shows of the head of a run's record. */
export interface HeadNews {
  /** The run still owes something, whatever finalizers its Workflow has. */
  readonly isGuarding: boolean;
  /** It is being deleted, or has been cut loose. */
  readonly isLeft: boolean;
  readonly hasRequests: boolean;
  /** Its cleanup has begun again, perhaps under a controller that died before the status showed that. */
  readonly isReopened: boolean;
}

export class TrackedRun {
  readonly ref: RunRef;
  readonly kind: RunKind;
  readonly #tracking: Tracking;
  #reconciler: RunDriver["reconciler"] | undefined;
  #settled: Settled | undefined;
  /** The newest version that the watch has shown or a finished reconciler has known. */
  #version: string | undefined;
  /** Whether the workflow watch has shown the run, and has not shown it go. */
  #watched = false;
  /** A reconciler is needed, and waits for the watches or for the end of a pause. */
  #due = false;
  /** The events of this turn of the event loop. The reconciler may have finished before it got them. */
  #lateEvents: { children: Child[]; resync: boolean } | undefined;
  #cancelTimer: (() => void) | undefined;
  #failures = 0;
  #hasRecord = false;
  #isGuarded = false;
  #wasHere = false;
  #isDeleting = false;

  constructor(ref: RunRef, kind: RunKind, tracking: Tracking) {
    this.ref = ref;
    this.kind = kind;
    this.#tracking = tracking;
  }

  /** Undefined while it has no reconciler, or its reconciler is loading it. */
  get active(): ActiveRun | undefined {
    const current = this.#reconciler?.current;
    return current && { ref: this.ref, ...current };
  }

  get isSettled(): boolean {
    return this.#settled !== undefined;
  }

  headChanged({ isGuarding, isLeft, hasRequests, isReopened }: HeadNews): void {
    this.#hasRecord = true;
    this.#isGuarded = isGuarding;
    this.#wasHere ||= isGuarding;
    if (this.#reconciler) return hasRequests ? this.resync() : undefined;
    const isDue = isGuarding && (isLeft || this.#isDeleting || !this.#watched);
    if (this.#settled?.isUnstamped || (this.#settled && isReopened) || (isDue && !this.#due)) this.#wake();
  }

  runChanged(object: unknown, resourceVersion: string, isDeleting = false): void {
    const isFirstSight = this.#version === undefined;
    this.#watched = this.#wasHere = true;
    this.#isDeleting ||= isDeleting;
    if (this.#version !== undefined && !isNewerVersion(resourceVersion, this.#version)) return;
    this.#version = resourceVersion;
    if (this.#reconciler) return this.#notify((reconciler) => reconciler.runChanged(resourceVersion));
    if (this.#due) return;
    const settled = this.#isDeleting && this.#isGuarded ? undefined : this.kind.settledStateOfObject(object);
    if (settled && !(settled.isUnstamped && this.#hasRecord)) this.#settle(settled);
    // A later copy may trail behind what a reconciler did before it found the run gone.
    else this.#wake(isFirstSight ? object : undefined);
  }

  runGone(): void {
    this.#watched = false;
    if (this.#reconciler) return this.resync();
    if (this.#due) return;
    if (this.#isGuarded) this.#wake();
    else this.#forget();
  }

  /** Any other run is loaded again when it is deleted. */
  namespaceDeleted(): void {
    if (this.#isDeleting || !this.#watched) this.resync();
  }

  childChanged(child: Child): void {
    if (this.#reconciler) {
      this.#noteLateEvents().children.push(child);
      this.#notify((reconciler) => reconciler.childChanged(child));
    } else if (!this.#due && needsReconcile(child, this.#settled)) {
      this.#wake();
    }
  }

  childGone(child: Child): void {
    this.#notify((reconciler) => reconciler.childGone(child));
  }

  resync(): void {
    if (!this.#reconciler) return;
    this.#noteLateEvents().resync = true;
    this.#notify((reconciler) => reconciler.resync());
  }

  /** Starts the reconciler that was held back until the watches had listed. */
  proceed(): void {
    if (this.#due) this.#wake();
  }

  halt(): void {
    const reconciler = this.#reconciler;
    this.#reconciler = undefined;
    this.#setTimer(undefined);
    reconciler?.halt();
  }

  #wake(known?: unknown): void {
    this.#setTimer(undefined);
    this.#settled = undefined;
    this.#lateEvents = undefined;
    this.#due = !this.#tracking.isReady();
    if (this.#due) return;
    try {
      const { reconciler, read } = this.kind.createReconciler(this.ref, {
        onForeign: () => this.#reconciler === reconciler && this.#disown(),
        onLeftAlone: () => this.#reconciler === reconciler && this.#leaveAlone(),
      });
      this.#reconciler = reconciler;
      reconciler.finished
        .then(({ run }) => this.#reconciler === reconciler && this.#finished(run))
        .catch((error: unknown) => this.#failed(error));
      reconciler.start(known === undefined ? undefined : read?.(known));
    } catch (error) {
      this.#failed(error);
    }
  }

  #finished(run: StoredRun | undefined): void {
    const settled = run && this.kind.settledStateOfRun(run);
    // A reconciler that deletes an expired run can see its children go before the answer arrives.
    if (run && !settled) return this.#restartLater();
    this.#reconciler = undefined;
    this.#failures = 0;
    this.#isGuarded &&= run !== undefined && needsRecord(run);
    const version = run?.metadata.resourceVersion;
    const isOutdated = version !== undefined && this.#version !== undefined && isNewerVersion(this.#version, version);
    const { children = [], resync = false } = this.#lateEvents ?? {};
    if (isOutdated || resync || children.some((child) => needsReconcile(child, settled))) return this.#wake();
    this.#lateEvents = undefined;
    this.#version = version ?? this.#version;
    if (settled && (this.#watched || !run.metadata.deletionTimestamp)) this.#settle(settled);
    // While the watch lags it still has old versions to show, and they must be known for what they are.
    else if (!this.#watched) this.#forget();
  }

  #settle(settled: Settled): void {
    const { clock, backoff } = this.#tracking;
    this.#settled = settled;
    this.#tracking.settled(this.ref);
    if (settled.expiresAt === undefined) return this.#setTimer(undefined);
    // Never at once: a reconciler may just have deleted the run, and the watch is about to say so.
    this.#setTimer(Math.max(settled.expiresAt - clock.now(), backoff.initialDelayMs));
  }

  /** A fault of ours costs this run a pause and a fresh reconciler, as a crash would, and costs other runs nothing. */
  #failed(error: unknown): void {
    const { namespace, name } = this.ref;
    this.#tracking.log.error({ namespace, kind: this.kind.name, name, err: error }, "restarting the run's reconciler");
    this.#tracking.crashed();
    this.#restartLater();
  }

  #disown(): void {
    // Until the watch agrees, the label may have been changed back.
    if (this.#watched) return this.#restartLater();
    this.halt();
    this.#forget();
  }

  #leaveAlone(): void {
    this.halt();
    if (this.#watched) this.#settle({ expiresAt: undefined, keepsClaims: true });
    else this.#forget();
  }

  #restartLater(): void {
    const { clock, backoff } = this.#tracking;
    this.halt();
    this.#due = true;
    this.#setTimer(backoffMs(backoff, ++this.#failures, clock.random()));
  }

  #forget(): void {
    this.#setTimer(undefined);
    this.#tracking.forget(this.ref, this.#wasHere);
  }

  #notify(call: (reconciler: RunDriver["reconciler"]) => void): void {
    try {
      if (this.#reconciler) call(this.#reconciler);
    } catch (error) {
      this.#failed(error);
    }
  }

  #noteLateEvents(): { children: Child[]; resync: boolean } {
    if (this.#lateEvents) return this.#lateEvents;
    const events = (this.#lateEvents = { children: [], resync: false });
    this.#tracking.clock.after(0, () => {
      if (this.#lateEvents === events) this.#lateEvents = undefined;
    });
    return events;
  }

  #setTimer(wakeInMs: number | undefined): void {
    this.#cancelTimer?.();
    this.#cancelTimer = wakeInMs === undefined ? undefined : this.#tracking.clock.after(wakeInMs, () => this.#wake());
  }
}
