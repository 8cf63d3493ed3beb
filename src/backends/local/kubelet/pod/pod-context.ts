// What the workers of a pod's containers have to work with, and what the pod sees of them.
import { once } from "node:events";
import type { ExecutorOutcome } from "../../../../executor/tasks/execute.ts";
import type { LocalExecutorContext } from "../../../../executor/tasks/local.ts";
import type { CapturedOutputs } from "../../../../model/children/capture.ts";
import type { Annotated } from "../../../../model/children/child.ts";
import type { PodManifest } from "../../../../model/children/manifests.ts";
import { ANNOTATION } from "../../../../model/keys.ts";
import { backoffMs, DEFAULT_BACKOFF } from "../../../../util/backoff.ts";
import { messageOf } from "../../../../util/errors.ts";
import { sleep } from "../../../../util/waiting.ts";
import type { Runtime } from "../../runtimes/runtime.ts";
import type { Tracker } from "../../runtimes/tracker.ts";
import type { AdmittedPod } from "../configuration/downward.ts";
import type { VolumeSources } from "../configuration/volumes.ts";
import type { RunFolders } from "../folders.ts";
import type { Pipes } from "../pipes.ts";
import type { ContainerState } from "../pod-status.ts";

export type Stream = "stdout" | "stderr";

/** What all of a run's pods share. */
export interface Machine extends VolumeSources {
  readonly runtime: Runtime;
  readonly folders: RunFolders;
  readonly tracker: Tracker;
  readonly pipes: Pipes;
  readonly artifactFolder: string | undefined;
  readonly execute: Execute | undefined;
  readonly tunnelTo: LocalExecutorContext["tunnelTo"];
  /** Aborted when the kubelet closes. */
  readonly closing: AbortSignal;
  warn(reason: string, message: string): void;
}

export interface PodContext {
  readonly pod: AdmittedPod;
  readonly machine: Machine;
  /** Made by whoever first needs it. */
  readonly scratch: string;
  /** Aborted when the pod is to end. Nothing starts after that. */
  readonly ending: AbortSignal;
  /** Aborted when its grace period is over. */
  readonly killed: AbortSignal;
  onOutput(stream: Stream, chunk: Buffer): void;
  onState(): void;
  /** Evicts the pod if that was asked for, and says whether it did. */
  offerEviction(): boolean;
}

/** Whatever shows as a container in the pod's status. */
export interface Worker {
  readonly name: string;
  state: ContainerState;
  readonly isReady: boolean;
  /** How often it has been started afresh, if at all. */
  readonly restartCount?: number | undefined;
  /** True from the moment that nothing is left to stop, which is before its `state` says so. */
  readonly hasFinished: boolean;
  /** Set for `main`, once it has ended. */
  readonly outputs?: CapturedOutputs | { lost: string } | undefined;
  /** Leaves `state` terminated, or waiting if the pod ended first. The pod reports that last state itself. */
  run(): Promise<void>;
  /** A worker that only follows the context's abort signals has none. */
  signal?(signal: "SIGTERM" | "SIGKILL"): void;
}

/** It is next to the pod's scratch folder, so that a plain step does not need that one. */
export function containerScratchOf({ scratch }: PodContext, container: string): string {
  return `${scratch}-${container}`;
}

/** Such a pod needs no runtime: a function of this process stands in for its container. */
export function isExecutorPod({ metadata }: Annotated): boolean {
  return metadata.annotations?.[ANNOTATION.executorTask] !== undefined;
}

/** A rejection is exit code 1, with the error as the message. */
export type Execute = (pod: PodManifest, context: LocalExecutorContext) => Promise<ExecutorOutcome>;

export async function aborted(signal: AbortSignal): Promise<void> {
  if (!signal.aborted) await once(signal, "abort");
}

/** A pod of which something may still be running must not be reported as ended, so this retries until it works. */
export async function removeWithRetries(
  { pod, machine }: PodContext,
  remove: () => Promise<void> | undefined,
): Promise<void> {
  for (let failures = 1; ; failures += 1) {
    try {
      return await remove();
    } catch (error) {
      if (machine.closing.aborted) return;
      const message = `cannot remove the container of ${pod.metadata.name}, and will keep trying: ${messageOf(error)}`;
      if (failures === 1) machine.warn("FailedKillPod", message);
      await sleep(backoffMs(DEFAULT_BACKOFF, failures, Math.random()), machine.closing);
    }
  }
}
