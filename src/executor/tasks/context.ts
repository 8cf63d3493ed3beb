import type { KubeClient } from "../../kube/client.ts";
import type { TransferContext } from "../../locations/context.ts";

export interface ClusterConnection {
  readonly client: KubeClient;
  /** For objects that name none. */
  readonly namespace: string;
}

/** What an executor task needs from the place where it runs. */
export interface ExecutorContext extends TransferContext {
  /** Aborted when the executor task is to end. It may still take a moment to stop what it started. */
  readonly signal: AbortSignal;
  /** Whether the run is an object in the cluster, and so can own others. */
  readonly isInCluster: boolean;
  log(line: string): void;
  readInput(path: string): Promise<string>;
  connect(): Promise<ClusterConnection>;
}

export interface TaskResult {
  /** The step's `outputs.result`: bytes, if it is not text. */
  readonly result?: string | Buffer | undefined;
  /** By the paths that the executor task gave. */
  readonly files?: Readonly<Record<string, string>>;
  /** Set if the executor task failed, and has outputs all the same. */
  readonly failure?: string | undefined;
}
