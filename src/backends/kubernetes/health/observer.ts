// What a controller tells those who measure it.
import type { Measurement } from "../../../model/measurement.ts";
import type { RunProgress } from "../../../reconciler/reconciler.ts";
import type { RunRef } from "../ports/selectors.ts";

/** No method throws. */
export interface RunObserver {
  /** The reconciler's `onProgress`. */
  progressed(run: RunRef, progress: RunProgress): void;
  /** The reconciler's `onMeasurement`. */
  measured(run: RunRef, measurement: Measurement): void;
  /** The run is gone, or is no longer ours. */
  forgotten(run: RunRef): void;
}

/** A run that has a reconciler. A run that only waits saves nothing, so its state has to be asked for. */
export interface ActiveRun extends Pick<RunProgress, "run" | "cleanup"> {
  readonly ref: RunRef;
}
