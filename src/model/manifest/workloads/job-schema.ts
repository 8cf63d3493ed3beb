// A `batch/v1` Job, with the fields that are refused too: they are no misspellings, and get a message of their own.
import * as z from "zod";
import { flag, nonEmptyText } from "../schema/fields.ts";
import { labelSelector, objectMetaSchema } from "../schema/kubernetes/meta.ts";
import { podSpecSchema } from "../schema/kubernetes/pod.ts";
import { podFailurePolicySchema } from "../schema/policies.ts";

const MAX_INT32 = 2 ** 31 - 1;
const count = z.int().min(0).max(MAX_INT32).optional();

const successRuleSchema = z.strictObject({
  succeededIndexes: z
    .string()
    .max(64 * 1024)
    .optional(),
  succeededCount: count,
});

export const jobSpecSchema = z.strictObject({
  template: z.strictObject({ metadata: objectMetaSchema.optional(), spec: podSpecSchema }),
  completions: count,
  parallelism: count,
  completionMode: z.enum(["NonIndexed", "Indexed"]).optional(),
  backoffLimit: count,
  backoffLimitPerIndex: count,
  maxFailedIndexes: count,
  activeDeadlineSeconds: z.int().min(0).optional(),
  podFailurePolicy: podFailurePolicySchema.optional(),
  podReplacementPolicy: z.enum(["TerminatingOrFailed", "Failed"]).optional(),
  selector: labelSelector,
  manualSelector: flag,
  suspend: flag,
  successPolicy: z.strictObject({ rules: z.array(successRuleSchema).min(1).max(20) }).optional(),
  ttlSecondsAfterFinished: count,
  managedBy: nonEmptyText,
});

export const jobSchema = z.strictObject({
  apiVersion: z.literal("batch/v1"),
  kind: z.literal("Job"),
  metadata: objectMetaSchema,
  spec: jobSpecSchema,
  /** Accepted so that the output of `kubectl get` can be read back. */
  status: z.unknown().optional(),
});

export type JobSpec = z.infer<typeof jobSpecSchema>;

/** A Job's spec as the API server would store it. Without `completions` it is a work queue. */
export type DefaultedJobSpec = JobSpec &
  Required<Pick<JobSpec, "parallelism" | "completionMode" | "backoffLimit" | "podReplacementPolicy">>;

const DEFAULT_BACKOFF_LIMIT = 6;

export function withJobDefaults(spec: JobSpec): DefaultedJobSpec {
  return {
    ...spec,
    completions: spec.completions ?? (spec.parallelism === undefined ? 1 : undefined),
    parallelism: spec.parallelism ?? 1,
    completionMode: spec.completionMode ?? "NonIndexed",
    backoffLimit: spec.backoffLimit ?? (spec.backoffLimitPerIndex === undefined ? DEFAULT_BACKOFF_LIMIT : MAX_INT32),
    podReplacementPolicy: spec.podReplacementPolicy ?? (spec.podFailurePolicy ? "Failed" : "TerminatingOrFailed"),
  };
}

export interface IndexRange {
  readonly first: number;
  readonly last: number;
}

/** Reads a list such as `1,3-5`. Undefined unless it is one, in increasing order. */
export function indexRangesOf(list: string): IndexRange[] | undefined {
  const ranges: IndexRange[] = [];
  for (const part of list === "" ? [] : list.split(",")) {
    const [, first, last] = /^(\d+)(?:-(\d+))?$/.exec(part) ?? [];
    const range = { first: Number(first), last: Number(last ?? first) };
    if (!(range.first > (ranges.at(-1)?.last ?? -1)) || (last !== undefined && range.last <= range.first))
      return undefined;
    ranges.push(range);
  }
  return ranges;
}

export function indexCountOf(ranges: readonly IndexRange[]): number {
  return ranges.reduce((sum, { first, last }) => sum + last - first + 1, 0);
}
