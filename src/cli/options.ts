// The flags of each command, as commander hands them over. program.ts declares them.
import type { RuntimeName } from "../local/runtimes/runtime.ts";
import type { RunChange } from "../local/store/requests.ts";

export type OutputFormat = "json" | "yaml";
export const DOING: Record<RunChange, string> = { stop: "Stopping", terminate: "Terminating", delete: "Deleting" };

export interface ClusterOptions {
  readonly kubeconfig?: string;
  /** From `--context`, or else from WAKELESS_CONTEXT. */
  readonly context?: string;
  readonly namespace?: string;
  readonly instanceId?: string;
  readonly kube?: boolean;
}

/** What the command line changes in a workflow before it is checked. */
export interface WorkflowOptions {
  /** Each is `NAME=VALUE`. */
  readonly parameter?: readonly string[];
  readonly parameterFile?: string;
  readonly entrypoint?: string;
  readonly name?: string;
  readonly generateName?: string;
}

export interface RunOptions extends WorkflowOptions {
  readonly runtime: RuntimeName | "auto";
  readonly maxPods?: number;
  /** Each is `STEP[:TIMES]`. */
  readonly disrupt?: readonly string[];
  readonly output?: OutputFormat;
}

export interface LintOptions {
  readonly output?: OutputFormat;
}

export interface SubmitOptions extends ClusterOptions, WorkflowOptions {
  readonly wait?: boolean;
  readonly log?: boolean;
  readonly dryRun?: boolean;
  readonly output?: OutputFormat;
}

export interface InstallOptions extends ClusterOptions {
  readonly crdsOnly: true;
  readonly korifi?: boolean;
  readonly dryRun?: boolean;
}

/** Without `namespace`, the controller serves all of them. */
export interface ControllerOptions extends ClusterOptions {
  readonly config?: string;
  readonly korifi?: boolean;
}

export interface ChangeOptions extends ClusterOptions {
  /** Confirms `@latest` on a cluster without asking. */
  readonly yes?: boolean;
}

export interface DeleteOptions extends ChangeOptions {
  /** In milliseconds. */
  readonly older?: number;
}
