// What a template can say about how it is run, and a workflow about all of its templates.
import * as z from "zod";
import {
  flag,
  integerOrText,
  listOf,
  marker,
  nonEmptyText,
  nonNegative,
  object,
  objects,
  requiredInteger,
  requiredText,
  text,
} from "./fields.ts";
import { keySelector } from "./kubernetes/meta.ts";

export const retryStrategySchema = z.strictObject({
  limit: integerOrText,
  retryPolicy: z.enum(["Always", "OnFailure", "OnError", "OnTransientError"]).optional(),
  backoff: object({ duration: nonEmptyText, factor: integerOrText, maxDuration: nonEmptyText, cap: nonEmptyText }),
  affinity: object({ nodeAntiAffinity: marker }),
  expression: nonEmptyText,
});

export const podFailurePolicySchema = z.strictObject({
  rules: z.array(
    z.strictObject({
      action: z.enum(["Count", "FailIndex", "FailJob", "Ignore"]),
      onExitCodes: object({
        containerName: text,
        operator: z.enum(["In", "NotIn"]),
        values: z.array(requiredInteger),
      }),
      onPodConditions: objects({ type: requiredText, status: z.enum(["False", "True", "Unknown"]).optional() }),
    }),
  ),
});

/** Wakeless's additions to Argo's format. Each can also be written as an annotation. */
export const additionFields = {
  podFailurePolicy: podFailurePolicySchema.optional(),
  disruptionLimit: nonNegative,
  /** A duration, or `Never`. */
  startGracePeriod: integerOrText,
  minSuccesses: nonNegative,
  minSuccessRatio: z.number().min(0).max(1).optional(),
};

const mutex = z.strictObject({ name: text, namespace: text, database: flag });
const semaphore = z.strictObject({
  configMapKeyRef: keySelector,
  namespace: text,
  database: object({ key: requiredText }),
});

export const synchronization = object({
  mutexes: listOf(mutex),
  semaphores: listOf(semaphore),
  // Argo 3's spellings.
  mutex: mutex.optional(),
  semaphore: semaphore.optional(),
});

export const metrics = object({
  prometheus: objects({
    name: requiredText,
    help: text,
    when: text,
    labels: objects({ key: requiredText, value: requiredText }),
    gauge: object({ value: text, realtime: flag, operation: text }),
    counter: object({ value: text }),
    histogram: object({ value: text, buckets: listOf(z.union([z.number(), requiredText], "must be a number")) }),
  }),
});

export const executor = object({ serviceAccountName: text });
