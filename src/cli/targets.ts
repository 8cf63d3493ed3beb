// Which runs a command means, and how it speaks of them.
import { EditRefusal } from "../engine/edits/refusal.ts";
import { findRun, LATEST } from "../local/change.ts";
import { findHome, type RunEntry } from "../local/store/home.ts";
import { commandLine } from "../reading/words.ts";
import { UsageError } from "./errors.ts";
import type { ClusterOptions } from "./options.ts";

export function meansCluster({ kube, kubeconfig, context, namespace, instanceId }: ClusterOptions): boolean {
  return [kube, kubeconfig, context, namespace, instanceId].some((value) => value !== undefined);
}

export function findLocalRun(runs: readonly RunEntry[], reference: string): RunEntry {
  const entry = findRun(runs, reference);
  if (entry !== undefined) return entry;
  const missing = reference === LATEST ? "there is no local run" : `there is no local run named "${reference}"`;
  throw new UsageError(`${missing} in ${findHome()}. For a run on a cluster, add -k or -n NAMESPACE.`);
}

/** A command line for a local run, which stays local whatever the environment says. */
export function localCommand(...words: string[]): string {
  return `${process.env["WAKELESS_CONTEXT"] ? "WAKELESS_CONTEXT= " : ""}wakeless ${commandLine(words)}`;
}

/** `what` completes "cannot ...". */
export async function explainRefusal<T>(what: string, work: () => Promise<T>): Promise<T> {
  try {
    return await work();
  } catch (error) {
    throw error instanceof EditRefusal ? new UsageError(`cannot ${what}: ${error.message}`, { cause: error }) : error;
  }
}
