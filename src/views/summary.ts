import * as z from "zod";
import { isSuspendedNode } from "../engine/edits/suspension.ts";
import { FINALIZERS, hasFinalizer } from "../model/keys.ts";
import { isDataMap } from "../model/manifest/data.ts";
import { CLEANED_UP } from "../model/run/cleanup-report.ts";
import { executedSpec, isFinal, type StoredRun } from "../model/run/stored-run.ts";
import type { RunSummary } from "./run-reader.ts";

const BLOCKED = "Blocked: ";

const argumentsSchema = z.object({
  arguments: z.object({ parameters: z.array(z.object({ name: z.string(), value: z.unknown().optional() })) }),
});

export function cleanupMessageOf({ status }: StoredRun): string | undefined {
  return status?.conditions?.find(({ type }) => type === CLEANED_UP)?.message;
}

/** What blocks the cleanup, in the run's own words. */
export function blockageOf(run: StoredRun): string | undefined {
  const message = cleanupMessageOf(run);
  return message?.startsWith(BLOCKED) ? message.slice(BLOCKED.length) : undefined;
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
    labels: metadata.labels ?? {},
    createdAt: metadata.creationTimestamp,
    startedAt: status.startedAt ?? undefined,
    finishedAt: status.finishedAt ?? undefined,
    progress: status.progress,
    isSuspended: !isFinal(status.phase) && (isPaused(run) || Object.values(status.nodes ?? {}).some(isSuspendedNode)),
    cleanup: cleanupOf(run),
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
