// What the workers of a pod's containers have to work with, and what the pod sees of them.
import type { CapturedOutputs } from "../../../../model/children/capture.ts";
import type { Runtime } from "../../runtimes/runtime.ts";
import type { Traces } from "../../runtimes/traces.ts";
import type { AdmittedPod } from "../configuration/downward.ts";
import type { VolumeSources } from "../configuration/volumes.ts";
import type { Execute } from "../executor.ts";
import type { RunFolders } from "../folders.ts";
import type { Pipes } from "../pipes.ts";
import type { ContainerState } from "../pod-status.ts";

export type Stream = "stdout" | "stderr";

/** What all of a run's pods share. */
export interface Machine extends VolumeSources {
  readonly runtime: Runtime;
  readonly folders: RunFolders;
  readonly traces: Traces;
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
