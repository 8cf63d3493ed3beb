// What the controller needs in order to serve one kind of object as runs.
import type { Rest } from "../../../engine/cleanup/settled.ts";
import type { KubeClient } from "../../../kube/client.ts";
import type { Resource } from "../../../kube/resources.ts";
import type { EngineSettings } from "../../../model/run/settings.ts";
import type { StoredRun } from "../../../model/run/stored-run.ts";
import type { LockKeeper } from "../../../reconciler/locks/lock-manager.ts";
import type { Pacer } from "../../../reconciler/pacer.ts";
import type { Runner, RunnerOptions } from "../../../reconciler/reconciler.ts";
import type { Catalog, Plugins } from "../../../reconciler/shared-ports.ts";
import type { Clock } from "../../../util/clock.ts";
import type { Logger } from "../../../util/logger.ts";
import type { RunObserver } from "../health/observer.ts";
import type { ImageLookup } from "../images/lookup.ts";
import type { EventPublisher } from "../ports/event-publisher.ts";
import type { RunRef } from "../ports/selectors.ts";
import type { ControllerConfig } from "./config.ts";

export interface RunKind {
  /** As in an owner reference. */
  readonly name: string;
  readonly resource: Resource;
  /** Defined if a watched object needs no runner. */
  restOfObject(object: unknown): Rest | undefined;
  /** The same for the run that a runner has finished with. */
  restOfRun(run: StoredRun): Rest | undefined;
  /** Hears of each run that exists at start-up, before any runner starts. */
  recall?(object: unknown): void;
  createCrew(run: RunRef, handover: Handover): Crew;
}

/** A runner that has not been started. */
export interface Crew {
  readonly runner: Pick<
    Runner,
    "start" | "runChanged" | "childChanged" | "childGone" | "resync" | "halt" | "finished" | "current"
  >;
  /** Reads a watched object for it. Without this it loads the run itself. */
  readonly read?: (object: unknown) => StoredRun;
}

/** How a crew says that its run is not ours. Both halt the runner. */
export interface Handover {
  /** The run carries another instance's label. */
  readonly onForeign: () => void;
  /** Something else runs it, so it needs no runner until it changes. */
  readonly onLeftAlone: () => void;
}

/** What all crews share. */
export interface Supplies {
  readonly client: KubeClient;
  readonly clock: Clock;
  readonly pacer: Pacer;
  readonly log: Logger;
  readonly config: ControllerConfig;
  readonly settings: EngineSettings;
  readonly instanceId?: string | undefined;
  readonly events: EventPublisher;
  readonly images: ImageLookup;
  readonly image: string | undefined;
  readonly catalog: Catalog;
  readonly locks: LockKeeper;
  readonly plugins?: Plugins | undefined;
  readonly observer?: RunObserver | undefined;
}

export function reportsOf(run: RunRef, { observer }: Supplies): Pick<RunnerOptions, "onProgress" | "onMeasurement"> {
  return {
    onProgress: (progress) => observer?.progressed(run, progress),
    onMeasurement: (measurement) => observer?.measured(run, measurement),
  };
}

export function logWith(context: object, log: Logger): Logger {
  return {
    info: (fields, message) => log.info({ ...context, ...fields }, message),
    warn: (fields, message) => log.warn({ ...context, ...fields }, message),
    error: (fields, message) => log.error({ ...context, ...fields }, message),
  };
}
