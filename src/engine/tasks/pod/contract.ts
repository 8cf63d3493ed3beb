// What differs between a workflow's pod and a Job's. Both are started, stopped and cleaned up in the same way.
import type { Capture } from "../../../model/children/capture.ts";
import type { EventReason, Pod, PodEvents } from "../../../model/children/child.ts";
import type { PodManifest } from "../../../model/children/manifests.ts";
import type { ObservedDeletion } from "../../../model/children/pod-facts.ts";
import type { Failure, Stop } from "../../../model/run/verdict.ts";
import type { RunningState, TaskEnd } from "../task.ts";
import type { TimeLimits } from "../time-limits.ts";

export interface Evidence {
  readonly pod: Pod;
  readonly capture: Capture | undefined;
  readonly deletion: ObservedDeletion | undefined;
  readonly podEvents?: PodEvents | undefined;
  /** Set if we meant to end it. */
  readonly stopReason: Stop | undefined;
}

/** For one attempt. Each operation may throw a `TemplateError`. */
export interface PodContract {
  limits(): TimeLimits;
  manifest(): PodManifest;
  /** Whether there are outputs to read before the pod is judged. */
  hasOutputs(pod: Pod): boolean;
  /** Which of the pod's Events to read before it is judged, if any. */
  eventsToRead?(evidence: Evidence): EventReason | undefined;
  /** How the attempt ends. Undefined while the pod has more to do or to tell. */
  conclude(evidence: Evidence): TaskEnd | undefined;
  /** The failure of a pod whose end will never be known, as the failure policy sees it. */
  judgeLoss(pod: Pod, failure: Failure): Failure;
  /** Whether it is time to read the pod's outputs and to judge it. */
  isOver(pod: Pod): boolean;
  runningState?(pod: Pod): RunningState | undefined;
  /** Sees the pod before anything is decided from it. */
  observe?(pod: Pod): void;
  /** Follows the end of the attempt's node, also in a replay. */
  close?(): void;
}
