// A pod that does Wakeless's own work needs no runtime: a function of this process stands in for its container.
import type { Annotated } from "../../../model/children/annotation.ts";
import type { PodManifest } from "../../../model/children/manifests.ts";
import { ANNOTATION } from "../../../model/keys.ts";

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
