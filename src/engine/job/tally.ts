// What a Job's ended attempts add up to, by Kubernetes' counting rules.
import {
  type DefaultedJobSpec,
  indexCountOf,
  type IndexRange,
  indexRangesOf,
} from "../../model/manifest/workloads/job-schema.ts";
import type { NodeStatus, RunStatus } from "../../model/run/stored-run.ts";
import { evidenceOf, verdictOf } from "../../model/run/verdict.ts";

export const COMPLETE_MESSAGE = "CompletionsReached: Reached expected number of succeeded pods";

export type JobFailure = NonNullable<RunStatus["jobFailure"]>;

export function jobFailure(reason: string, detail: string): JobFailure {
  return { reason, message: `${reason}: ${detail}` };
}

/** The attempts of one index so far, by their result. */
export interface IndexHistory {
  readonly index: number;
  readonly counted: number;
  readonly ignored: number;
  readonly stopped: number;
}

/** A rule of `successPolicy`. With no ranges, every index counts. */
interface SuccessRule {
  readonly ranges: readonly IndexRange[] | undefined;
  readonly needed: number;
  succeeded: number;
}

/** `stopped` is our own doing, once the Job has its outcome or is suspended, or its run is told to stop. */
type AttemptResult = "succeeded" | "counted" | "ignored" | "stopped";

export function resultOfAttempt(attempt: NodeStatus): AttemptResult {
  if (attempt.phase === "Succeeded") return "succeeded";
  const verdict = verdictOf(attempt);
  if (verdict?.reason === "Stopped") return "stopped";
  return verdict?.rule === "Ignore" ? "ignored" : "counted";
}

export class Tally {
  readonly #job: DefaultedJobSpec;
  readonly #counts: Record<AttemptResult, number> = { succeeded: 0, counted: 0, ignored: 0, stopped: 0 };
  readonly #failedIndexes: number[] = [];
  readonly #successRules: SuccessRule[];
  /** Of the containers of each pod that has not ended. */
  readonly #restarts = new Map<NodeStatus, number>();
  #policyFailure: string | undefined;
  #obstacle: JobFailure | undefined;
  #active = 0;

  constructor(job: DefaultedJobSpec) {
    this.#job = job;
    this.#successRules = (job.successPolicy?.rules ?? []).map(({ succeededIndexes, succeededCount }) => {
      const ranges = succeededIndexes === undefined ? undefined : indexRangesOf(succeededIndexes);
      const needed = ranges?.length === 0 ? Infinity : (succeededCount ?? indexCountOf(ranges ?? []));
      return { ranges, needed, succeeded: 0 };
    });
  }

  get active(): number {
    return this.#active;
  }

  /** How many more pods a Job without indexes should have running. A work queue starts none after a success. */
  get vacancies(): number {
    const { completions, parallelism } = this.#job;
    const { succeeded } = this.#counts;
    const remaining = completions === undefined ? (succeeded > 0 ? 0 : Infinity) : completions - succeeded;
    return Math.max(0, Math.min(parallelism, remaining) - this.#active);
  }

  /** In a run that is told to stop, a pod that was cut short leaves work undone. */
  isComplete(isStopping: boolean): boolean {
    const { succeeded, stopped } = this.#counts;
    return succeeded >= (this.#job.completions ?? 1) && this.#active === 0 && !(isStopping && stopped > 0);
  }

  /** The message of a `successPolicy` that is met. */
  get earlySuccess(): string | undefined {
    const index = this.#successRules.findIndex(({ succeeded, needed }) => succeeded >= needed);
    return index >= 0 && this.#counts.succeeded > 0 ? `SuccessPolicy: Matched rules at index ${index}` : undefined;
  }

  started(): void {
    this.#active++;
  }

  ended(attempt: NodeStatus): void {
    const verdict = verdictOf(attempt);
    this.#active--;
    this.#restarts.delete(attempt);
    this.#counts[resultOfAttempt(attempt)]++;
    if (verdict?.rule === "FailJob") this.#policyFailure ??= evidenceOf(attempt);
    if (verdict?.reason === "Denied") this.#obstacle ??= jobFailure("FailedCreate", evidenceOf(attempt));
    // Written off for a start problem, whose reason leads its evidence.
    if (verdict?.cleanupOnFailure && verdict.fault === "User") {
      this.#obstacle ??= { reason: verdict.reason, message: evidenceOf(attempt) };
    }
  }

  /** Says whether the count is news. */
  restarted(attempt: NodeStatus, count: number): boolean {
    const isNews = count !== (this.#restarts.get(attempt) ?? 0);
    if (isNews) this.#restarts.set(attempt, count);
    return isNews;
  }

  indexSucceeded(index: number): void {
    for (const rule of this.#successRules) {
      if (rule.ranges?.some(({ first, last }) => first <= index && index <= last) ?? true) rule.succeeded++;
    }
  }

  indexFailed(index: number): void {
    this.#failedIndexes.push(index);
  }

  /** Why the Job has failed, if it has: Kubernetes' reason and message, in its order of precedence. */
  failure(isPastDeadline: boolean): JobFailure | undefined {
    const { backoffLimit, completions = 0, maxFailedIndexes = Infinity } = this.#job;
    const failedCount = this.#failedIndexes.length;
    // Kubernetes would wait for someone to fix this. Nobody can here, and every further pod would fail the same way.
    if (this.#obstacle !== undefined) return this.#obstacle;
    if (this.#policyFailure !== undefined) return jobFailure("PodFailurePolicy", this.#policyFailure);
    // Failed pods must pass the limit, while restarts need only reach it.
    const restarts = [...this.#restarts.values()].reduce((sum, count) => sum + count, 0);
    if (this.#counts.counted > backoffLimit || restarts >= Math.max(backoffLimit, 1))
      return jobFailure("BackoffLimitExceeded", "Job has reached the specified backoff limit");
    if (isPastDeadline) return jobFailure("DeadlineExceeded", "Job was active longer than specified deadline");
    if (failedCount > maxFailedIndexes) {
      return jobFailure(
        "MaxFailedIndexesExceeded",
        `Job has exceeded the specified maximal number of failed indexes (${listOf(this.#failedIndexes)})`,
      );
    }
    if (failedCount > 0 && failedCount + this.#counts.succeeded >= completions) {
      return jobFailure("FailedIndexes", `Job has failed indexes (${listOf(this.#failedIndexes)})`);
    }
    return undefined;
  }
}

/** As a Job's `status.failedIndexes` has them: `1,3-5,7,8`. */
function listOf(indexes: readonly number[]): string {
  const runs: { first: number; last: number }[] = [];
  for (const index of indexes.toSorted((a, b) => a - b)) {
    const run = runs.at(-1);
    if (run?.last === index - 1) run.last = index;
    else runs.push({ first: index, last: index });
  }
  return runs
    .map(({ first, last }) => (first === last ? first : `${first}${last - first > 1 ? "-" : ","}${last}`))
    .join(",");
}
