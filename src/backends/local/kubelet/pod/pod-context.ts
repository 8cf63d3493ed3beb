// What the workers of a pod's containers have to work with, and what the pod sees of them.
import { once } from "node:events";
import type { CapturedOutputs } from "../../../../model/children/capture.ts";
import type { Annotated } from "../../../../model/children/child.ts";
import type { PodManifest } from "../../../../model/children/manifests.ts";
import { ANNOTATION } from "../../../../model/keys.ts";
import { backoffMs, DEFAULT_BACKOFF } from "../../../../util/backoff.ts";
import { messageOf } from "../../../../util/errors.ts";
import { systemClock } from "../../../../util/system-clock.ts";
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
  /** True from the moment that nothing is left to stop, which is before its `state` says so. */
  readonly hasFinished: boolean;
  /** Of `main`, once it has ended. */
  readonly outputs?: CapturedOutputs | { lost: string } | undefined;
  /** Leaves `state` terminated, or waiting if the pod ended first. The pod reports that last state itself. */
  run(): Promise<void>;
  /** Absent where the context's signals do it all. */
  signal?(signal: "SIGTERM" | "SIGKILL"): void;
}

/** Beside the pod's own scratch folder, which a plain step then does not need. */
export function containerScratchOf({ scratch }: PodContext, container: string): string {
  return `${scratch}-${container}`;
}

export function isExecutorPod({ metadata }: Annotated): boolean {
  return metadata.annotations?.[ANNOTATION.executorTask] !== undefined;
}

export interface ExecutorContext {
  /** Undefined if the run was not given that Secret or key. */
  secret(name: string, key: string): Buffer | undefined;
  /** Aborted when the pod is to end. */
  readonly signal: AbortSignal;
  /** Adds a line to the pod's log. */
  log(line: string): void;
  /** Where the input artifact with this `path` is on this machine. Undefined if there is none. */
  inputAt(path: string): string | undefined;
  readonly artifactFolder: string | undefined;
}

export interface ExecutorResult {
  readonly exitCode: number;
  /** The container's termination message. */
  readonly message?: string | undefined;
  readonly stdout?: string | Buffer | undefined;
  /** By the paths of the pod's `CaptureRequest`. */
  readonly files?: Readonly<Record<string, string>> | undefined;
}

/** A rejection is exit code 1, with the error as the message. */
export type Execute = (pod: PodManifest, context: ExecutorContext) => Promise<ExecutorResult>;

/** Ends early, and as a success, when one of the signals is aborted. */
export function pause(delayMs: number, ...signals: AbortSignal[]): Promise<void> {
  if (signals.some((signal) => signal.aborted)) return Promise.resolve();
  return new Promise((settle) => {
    const end = (): void => {
      cancel();
      for (const signal of signals) signal.removeEventListener("abort", end);
      settle();
    };
    const cancel = systemClock.after(delayMs, end);
    for (const signal of signals) signal.addEventListener("abort", end);
  });
}

export async function aborted(signal: AbortSignal): Promise<void> {
  if (!signal.aborted) await once(signal, "abort");
}

/** A pod of which something may still be running must not be reported as ended, so this insists. */
export async function insistOnRemoval(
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
      await pause(backoffMs(DEFAULT_BACKOFF, failures, Math.random()), machine.closing);
    }
  }
}
