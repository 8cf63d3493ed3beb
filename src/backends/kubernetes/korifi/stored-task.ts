// A TaskWorkload as the API holds it. Its status has room only for conditions, so our record of it is an annotation.
import * as z from "zod";
import { readAnnotation, storedMetadataSchema } from "../../../model/children/child.ts";
import { OUR_PREFIX } from "../../../model/keys.ts";
import { importTaskStatus } from "../../../model/record/import-status.ts";
import { runStatusSchema } from "../../../model/run/stored-run.ts";

export const RECORD_ANNOTATION = `${OUR_PREFIX}task`;

const conditionSchema = z.looseObject({
  type: z.string(),
  status: z.string(),
  reason: z.string().optional(),
  message: z.string().optional(),
  lastTransitionTime: z.string().optional(),
  observedGeneration: z.number().optional(),
});

export const storedTaskSchema = z.object({
  metadata: storedMetadataSchema,
  spec: z.unknown().optional(),
  status: z
    .object({ conditions: z.array(conditionSchema).nullish(), observedGeneration: z.number().optional() })
    .nullish(),
});

const recordSchema = z.object({
  /** Unset in format 1, whose status is in Argo's shape. */
  format: z.int().optional(),
  /** Of the task that it was written for. A copy of the manifest is another task. */
  uid: z.string(),
  /** The task's spec at its first launch, not a workflow's, so editing it gives no more than a task may ask for. */
  spec: z.unknown().optional(),
  status: runStatusSchema,
  /** Korifi's own runner took the task too, and the conditions are that runner's to write. */
  ceded: z.boolean().optional(),
});

export type TaskCondition = z.infer<typeof conditionSchema>;
export type StoredTask = z.infer<typeof storedTaskSchema>;
export type TaskRecord = z.infer<typeof recordSchema>;

/** A damaged record counts as lost. The conditions still say whether the task was launched. */
export function recordOf(task: StoredTask): TaskRecord | undefined {
  const record = readAnnotation(task, RECORD_ANNOTATION, recordSchema);
  if (record?.uid !== task.metadata.uid) return undefined;
  return record.format ? record : { ...record, status: importTaskStatus(record.status, task.metadata.name) };
}

export function trueCondition({ status }: StoredTask, type: string): TaskCondition | undefined {
  return status?.conditions?.find((condition) => condition.type === type && condition.status === "True");
}

/** The condition that says how the task ended. As in Korifi's API, success is looked for first. */
export function endingOf(task: StoredTask): TaskCondition | undefined {
  return trueCondition(task, "Succeeded") ?? trueCondition(task, "Failed");
}
