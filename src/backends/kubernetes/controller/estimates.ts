// `estimatedDuration`: how long the newest run of the same schedule or template took, of those that succeeded.
import { LABEL } from "../../../model/keys.ts";
import type { StoredRun } from "../../../model/run/stored-run.ts";
import { timeOf } from "../../../model/time.ts";

/** The most particular comes first. */
const ORIGINS = [LABEL.cronWorkflow, LABEL.workflowTemplate, LABEL.clusterWorkflowTemplate];
/** Templates with generated names would otherwise add up without end. */
const MAX_ORIGINS = 10_000;

/** It learns from the runs that the controller reads anyway, and so costs no request. */
export class Estimates {
  /** Those that were noted longest ago come first. */
  readonly #newest = new Map<string, { readonly createdAt: string; readonly seconds: number }>();

  note({ metadata, status }: StoredRun): void {
    const [startedAt, finishedAt] = [timeOf(status?.startedAt), timeOf(status?.finishedAt)];
    if (status?.phase !== "Succeeded" || startedAt === undefined || finishedAt === undefined) return;
    const run = { createdAt: metadata.creationTimestamp, seconds: Math.round((finishedAt - startedAt) / 1000) };
    for (const origin of originsOf(metadata)) {
      if ((this.#newest.get(origin)?.createdAt ?? "") > run.createdAt) continue;
      this.#newest.delete(origin);
      this.#newest.set(origin, run);
    }
    for (const origin of this.#newest.keys()) {
      if (this.#newest.size <= MAX_ORIGINS) break;
      this.#newest.delete(origin);
    }
  }

  secondsFor({ metadata }: StoredRun): number | undefined {
    return originsOf(metadata).flatMap((origin) => this.#newest.get(origin) ?? [])[0]?.seconds;
  }
}

function originsOf({ namespace, labels = {} }: StoredRun["metadata"]): string[] {
  return ORIGINS.flatMap((label) => (labels[label] ? `${namespace}/${label}=${labels[label]}` : []));
}
