// What the controller needs in order to serve one kind of object as runs.
import type { Settled } from "../../../engine/cleanup/settled.ts";
import type { KubeClient } from "../../../kube/client.ts";
import type { Resource } from "../../../kube/resources.ts";
import type { Measurement } from "../../../model/effects.ts";
import type { EngineSettings } from "../../../model/run/settings.ts";
import type { StoredRun } from "../../../model/run/stored-run.ts";
import type { LockManager } from "../../../reconciler/locks/lock-manager.ts";
import type { Pacer } from "../../../reconciler/pacer.ts";
import type { Archive, LoadedRun, Plugins, Resolver } from "../../../reconciler/ports.ts";
import type { Reconciler, ReconcilerOptions, RunProgress } from "../../../reconciler/reconciler.ts";
import type { Clock } from "../../../util/clock.ts";
import type { Logger } from "../../../util/logger.ts";
import type { EventRecorder } from "../adapters/event-recorder.ts";
import type { RunRef, RunScope } from "../adapters/selectors.ts";
import type { ImageLookup } from "../images/lookup.ts";
import type { ControllerConfig } from "./config.ts";
import type { Estimates } from "./estimates.ts";

export interface RunKind {
  /** As in an owner reference. */
  readonly name: string;
  readonly resource: Resource;
  /** Defined if a watched object needs no reconciler. */
  settledStateOfObject(object: unknown): Settled | undefined;
  /** The same for the run that a reconciler has finished with. */
  settledStateOfRun(run: StoredRun): Settled | undefined;
  /** Called with each run that exists at start-up, before any reconciler starts. */
  restore?(object: unknown): void;
  createReconciler(run: RunRef, ownership: OwnershipHandlers): RunDriver;
}

/** A reconciler that has not been started. */
export interface RunDriver {
  readonly reconciler: Pick<
    Reconciler,
    "start" | "runChanged" | "childChanged" | "childGone" | "resync" | "halt" | "finished" | "current"
  >;
  /** Reads a watched object for it, if that is a new run. Otherwise it loads the run itself. */
  readonly read?: (object: unknown) => LoadedRun | undefined;
}

/** How a store says that its run is not ours. Both halt the reconciler. */
export interface OwnershipHandlers {
  /** The run carries another instance's label. */
  readonly onForeign: () => void;
  /** Something else runs it, so it needs no reconciler until it changes. */
  readonly onLeftAlone: () => void;
}

/** What a controller is given, and passes on. */
export interface ControllerInputs {
  readonly client: KubeClient;
  readonly clock: Clock;
  readonly log: Logger;
  readonly config: ControllerConfig;
  readonly instanceId?: string | undefined;
  readonly plugins?: Plugins | undefined;
  /** Without it nothing is archived, whatever the configuration says. */
  readonly archive?: Archive | undefined;
  readonly observer?: RunObserver | undefined;
}

/** What the reconcilers of all runs share. */
export interface Dependencies extends ControllerInputs {
  readonly pacer: Pacer;
  readonly settings: EngineSettings;
  readonly estimates: Estimates;
  readonly events: EventRecorder;
  readonly images: ImageLookup;
  readonly image: string | undefined;
  readonly resolver: Resolver;
  readonly locks: LockManager;
}

/** `noun` is the field under which the log names the run. */
export function scopeOf(run: RunRef, noun: string, dependencies: Dependencies): RunScope & Partial<ReconcilerOptions> {
  const { client, clock, log, instanceId, config, observer } = dependencies;
  const context = { namespace: run.namespace, [noun]: run.name };
  return {
    client,
    clock,
    run,
    instanceId,
    log: {
      info: (fields, message) => log.info({ ...context, ...fields }, message),
      warn: (fields, message) => log.warn({ ...context, ...fields }, message),
      error: (fields, message) => log.error({ ...context, ...fields }, message),
    },
    backoff: config.api.backoff,
    onProgress: (progress) => observer?.progressed(run, progress),
    onMeasurement: (measurement) => observer?.measured(run, measurement),
  };
}

/** Only the first call counts: abandoning makes the reconciler load the run again, and find the same reason. */
export function abandoner(reconciler: () => Reconciler): (message: string) => void {
  let isAbandoned = false;
  return (message) => {
    if (!isAbandoned) reconciler().abandon(message);
    isAbandoned = true;
  };
}

/** What a controller reports to its metrics. No method throws. */
export interface RunObserver {
  /** The reconciler's `onProgress`. */
  progressed(run: RunRef, progress: RunProgress): void;
  /** The reconciler's `onMeasurement`. */
  measured(run: RunRef, measurement: Measurement): void;
  /** How many things of each kind a run that was settled before this controller started retains. */
  retains?(run: RunRef, counts: Record<string, number> | undefined): void;
  /** The run is gone, or is no longer ours. */
  forgotten(run: RunRef): void;
  /** A run or schedule has had the thread. */
  turned?(lateMs: number, tookMs: number): void;
  failed?(cause: ErrorCause): void;
}

/** In Argo's words. */
export type ErrorCause = "OperationPanic" | "CronWorkflowSubmissionError" | "CronWorkflowSpecError";

/** What a controller has in hand. */
export interface Survey {
  readonly activeRuns: readonly ActiveRun[];
  /** Of every Workflow, also of those that have ended. */
  readonly phases: Iterable<string>;
  /** How many runs the pacer is holding back. */
  readonly waitingTurns: number;
}

/** A run that has a reconciler. A run that only waits saves nothing, so its state has to be asked for. */
export interface ActiveRun extends Pick<RunProgress, "run"> {
  readonly ref: RunRef;
}
