import type { ArtifactRepository } from "../manifest/schema/artifacts.ts";
import type { Container } from "../manifest/schema/kubernetes.ts";
import type { RunStatus, StoredRun } from "./stored-run.ts";

/** What an operator, or the local backend, decides for every run. */
export interface EngineSettings {
  /** Merged beneath a run's metadata and spec when it starts. */
  readonly workflowDefaults?: {
    readonly metadata?: { labels?: Record<string, string>; annotations?: Record<string, string> };
    readonly spec?: unknown;
  };
  /** Merged beneath each container that does a step's work. */
  readonly mainContainer?: Partial<Container>;
  /** `workflowRestrictions`. */
  readonly requiresTemplateRef?: boolean;
  readonly links?: RunStatus["links"];
  /** Used when `podGC` gives no `deleteDelayDuration`. */
  readonly podDeleteDelayMs: number;
  /** Caps that delay, also where the manifest gives one. */
  readonly maxPodDeleteDelayMs?: number;
  /** How much of a failed step's log is copied into the run before its pod is deleted. Unset keeps none. */
  readonly keptLogs?: { readonly lines: number; readonly maxBytesPerRun: number };
  /** How long past its grace period a pod may go on terminating before its attempt counts as lost. */
  readonly lostPodTimeoutMs: number;
  /** Reasons for a container's wait that nothing can mend on this platform, and that get no grace period. */
  readonly lastingStartProblems?: readonly string[];
  /** Used where neither the run nor its namespace names one. */
  readonly artifactRepository?: ArtifactRepository;
  /** Whether `ttlStrategy` must leave this run, because its products would go with it. */
  readonly outlastsExpiry?: (run: StoredRun) => boolean;
  /** The run is no object in a cluster, so Kubernetes deletes nothing together with it. */
  readonly cannotOwnObjects?: boolean;
  /**
   * `promptly`: whoever takes the run over tries a failed teardown again at once, since a person is waiting. `never`:
   * they are left to whoever comes next.
   */
  readonly runsTeardowns?: "promptly" | "never";
  /** Where memoized outputs and shared artifact repositories are kept. Unset is the run's own namespace. */
  readonly controllerNamespace?: string;
  /** The most that the store takes of one run. Unset is no limit. */
  readonly maxRunBytes?: number;
  /** Whether a run in this namespace must wait for the lock `PARALLELISM_LOCK` before it starts. */
  readonly limitsParallelism?: (namespace: string) => boolean;
  /** How many seconds a run that starts now is likely to take. */
  readonly estimateDuration?: (run: StoredRun) => number | undefined;
  /** Whether a run with these labels goes into the archive. Unset if there is none. */
  readonly archives?: ((labels: StoredRun["metadata"]["labels"]) => boolean) | undefined;
  /** Whether a step that starts or succeeds gets an Event, as one that fails always does. */
  readonly emitsNodeEvents?: boolean;
}

export const DEFAULT_SETTINGS: EngineSettings = {
  podDeleteDelayMs: 5000,
  lostPodTimeoutMs: 120_000,
};
