// A run in brief, as a list has it.
import * as z from "zod";
import { FINALIZERS, hasFinalizer } from "../keys.ts";
import { isDataMap } from "../manifest/data.ts";
import { CLEANED_UP } from "./cleanup-report.ts";
import type { EndReason } from "./node-state.ts";
import { executedSpec } from "./spec.ts";
import { isFinal, runConditionOf, type StoredRun } from "./stored-run.ts";
import { isSuspendedNode } from "./suspension.ts";

export interface RunName {
  /** A local run has one too. */
  readonly namespace: string;
  /** Any run is also found as `NAME@UID`. Local runs that share a name are listed, and found, as `NAME@ID`. */
  readonly name: string;
}

/** Small, since thousands are listed. Times are RFC 3339. */
export interface RunSummary extends RunName {
  readonly uid: string;
  readonly phase: "Pending" | "Running" | "Succeeded" | "Failed" | "Error";
  readonly message: string | undefined;
  readonly endReason?: EndReason | undefined;
  readonly labels: Readonly<Record<string, string>>;
  readonly createdAt: string;
  readonly startedAt: string | undefined;
  readonly finishedAt: string | undefined;
  readonly progress: string | undefined;
  readonly isSuspended: boolean;
  /** Unset while it runs. */
  readonly cleanup: "done" | "under way" | "blocked" | undefined;
  /** What blocks its cleanup, since when, and the last error. */
  readonly blockage?: string | undefined;
}

const argumentsSchema = z.object({
  arguments: z.object({ parameters: z.array(z.object({ name: z.string(), value: z.unknown().optional() })) }),
});

export function cleanupMessageOf({ status }: StoredRun): string | undefined {
  return runConditionOf(status, CLEANED_UP)?.message;
}

/** What blocks the cleanup, in the words of its condition. A list has no more than that of a cluster's runs. */
export function blockageOf(run: StoredRun): string | undefined {
  return /^Blocked: (.*)$/s.exec(cleanupMessageOf(run) ?? "")?.[1];
}

export function cleanupOf(run: StoredRun): RunSummary["cleanup"] {
  if (blockageOf(run) !== undefined) return "blocked";
  if (!isFinal(run.status?.phase)) return undefined;
  return run.metadata.deletionTimestamp || hasFinalizer(run.metadata, FINALIZERS.cleanup) ? "under way" : "done";
}

export function isPaused({ spec }: StoredRun): boolean {
  return isDataMap(spec) && spec.suspend === true;
}

export function summarize(run: StoredRun): RunSummary {
  const { metadata, status = {} } = run;
  return {
    namespace: metadata.namespace,
    name: metadata.name,
    uid: metadata.uid,
    phase: status.phase || "Pending",
    message: status.message,
    endReason: status.endReason,
    labels: metadata.labels ?? {},
    createdAt: metadata.creationTimestamp,
    startedAt: status.startedAt ?? undefined,
    finishedAt: status.finishedAt ?? undefined,
    progress: status.progress,
    isSuspended: !isFinal(status.phase) && (isPaused(run) || Object.values(status.nodes ?? {}).some(isSuspendedNode)),
    cleanup: cleanupOf(run),
    blockage: blockageOf(run),
  };
}

/** The run's arguments. Another client may have stored a value that is not text. */
export function parametersOf(run: StoredRun): { name: string; value: string }[] {
  const parameters = argumentsSchema.safeParse(executedSpec(run)).data?.arguments.parameters ?? [];
  return parameters.map(({ name, value = "" }) => ({
    name,
    value: typeof value === "string" ? value : JSON.stringify(value),
  }));
}

export function entrypointOf(run: StoredRun): string {
  const spec = executedSpec(run);
  return isDataMap(spec) && typeof spec.entrypoint === "string" ? spec.entrypoint : run.metadata.name;
}
