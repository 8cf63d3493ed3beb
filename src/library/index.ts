// The package's entry point. Each function loads its code when it is first called.
import type { Finding, Manifests, RunOptions, RunResult, ServeOptions } from "./types.ts";

export type {
  Finding,
  Manifests,
  PluginStatus,
  PluginTask,
  RunOptions,
  RunResult,
  ServeOptions,
  TaskPlugin,
} from "./types.ts";

/** Checks manifests offline, as one collection. They can run if no finding is an error. */
export async function lint(manifests: Manifests): Promise<Finding[]> {
  return (await import("./manifests.ts")).lintManifests(manifests);
}

/**
 * Runs a workflow on this machine, and resolves when it has ended, whether it succeeded or not. Further manifests supply
 * templates, ConfigMaps, Secrets and claims. It rejects, with nothing started, if the run cannot begin.
 */
export async function run(manifests: Manifests, options: RunOptions = {}): Promise<RunResult> {
  return (await import("./run.ts")).runManifests(manifests, options);
}

/** Runs a controller, with leader election, until `options.signal` is aborted. It rejects if it cannot begin. */
export async function serve(options: ServeOptions): Promise<void> {
  return (await import("./serve.ts")).serveCluster(options);
}
