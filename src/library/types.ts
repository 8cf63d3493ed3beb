// All that the library shows of itself. It imports nothing, so no inner type can become part of the promise.

/** The text of a YAML or JSON file, one object, or a list of either. */
export type Manifests = string | object | readonly (string | object)[];

/** Something that a person should know. */
export interface Finding {
  readonly severity: "error" | "warning" | "notice";
  readonly message: string;
  /** Where it is. `manifest` is an index into the list that was given. Lines and columns count from 1. */
  readonly at?: { readonly manifest: number; readonly line: number; readonly column: number };
}

/** One attempt at a `plugin:` template. */
export interface PluginTask {
  /** The same in every call about this attempt, also after a restart, and in no call about another. */
  readonly id: string;
  readonly workflow: { readonly name: string; readonly namespace: string; readonly uid: string };
  readonly nodeName: string;
  /** What the template has under the plugin's name, with its tags replaced. Nothing has validated it. */
  readonly config: unknown;
  /** The template's input parameters. */
  readonly inputs: Readonly<Record<string, string>>;
  /** Aborted when this call has taken too long. It then counts as having thrown. */
  readonly signal: AbortSignal;
}

export type PluginStatus =
  | {
      readonly phase: "Running";
      readonly message?: string;
      /** When `handle` is called next. The default is 5 seconds. */
      readonly recheckAfterMs?: number;
    }
  | {
      readonly phase: "Succeeded" | "Failed";
      readonly message?: string;
      readonly result?: string;
      /** Output parameters. */
      readonly parameters?: Readonly<Record<string, string>>;
      /** Of a failure. `System` is charged to `disruptionLimit`, and the default, `User`, to `retryStrategy`. */
      readonly fault?: "User" | "System";
      /** Of a failure. False rules out another attempt. */
      readonly retryable?: boolean;
    };

/** Each method may be called again for the same task at any time. A call that throws is repeated, with backoff. */
export interface TaskPlugin {
  /** Starts the work unless it has been started, and says how it stands. It must not wait for the work. */
  handle(task: PluginTask): PluginStatus | Promise<PluginStatus>;
  /** Stops the work, and returns once it has stopped. The work may never have begun. */
  abort?(task: PluginTask): void | Promise<void>;
  /** Releases what the task holds. It follows every ending. */
  finalize?(task: PluginTask): void | Promise<void>;
}

export interface RunOptions {
  readonly parameters?: Readonly<Record<string, string>>;
  readonly entrypoint?: string;
  /** The default, `auto`, tries `container`, then `sandbox`. */
  readonly runtime?: "auto" | "container" | "sandbox" | "host";
  /** Where runs are kept. The default is the command line's. */
  readonly home?: string;
  /** The kubeconfig context whose cluster `resource` templates may touch. Without it they are refused. */
  readonly context?: string;
  readonly kubeconfig?: string;
  /** By the name that templates give under `plugin`. */
  readonly plugins?: Readonly<Record<string, TaskPlugin>>;
  /** Stops the run, as `wakeless stop` does. */
  readonly signal?: AbortSignal;
  /** What a step prints, as it comes. */
  readonly onOutput?: (nodeName: string, chunk: Uint8Array, stream: "stdout" | "stderr") => void;
  /** Warnings and notices. The library itself prints nothing. */
  readonly onFinding?: (finding: Finding) => void;
}

export interface RunResult {
  /** Names the run in `wakeless` commands. */
  readonly id: string;
  readonly phase: "Succeeded" | "Failed" | "Error";
  readonly message: string | undefined;
  /** The entry template's output parameters, and the global ones. */
  readonly outputs: Readonly<Record<string, string>>;
  /** False if something is still to be removed. The next run or command carries on with it. */
  readonly isCleanedUp: boolean;
  /** The final Workflow object, in Argo's format. */
  readonly workflow: Readonly<Record<string, unknown>>;
}

export interface ServeOptions {
  /** Stops the controller. Its runs go on under the next one. */
  readonly signal: AbortSignal;
  readonly plugins?: Readonly<Record<string, TaskPlugin>>;
  readonly kubeconfig?: string;
  readonly context?: string;
  /** The default is every namespace. */
  readonly namespace?: string;
  readonly instanceId?: string;
  /** What the file of `wakeless controller --config` holds. */
  readonly config?: object;
  /** Serves health and metrics there. */
  readonly listen?: { readonly host?: string; readonly port: number };
  /** The library itself prints nothing. */
  readonly onLog?: (level: "info" | "warn" | "error", message: string, fields: object) => void;
}
