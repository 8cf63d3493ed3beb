import * as z from "zod";
import type { Problem } from "../problem.ts";
import { artifactLocationFields, artifactSchema } from "./artifacts.ts";
import {
  anyObject,
  flag,
  integer,
  integerOrText,
  listOf,
  nonEmptyText,
  nonNegative,
  object,
  objects,
  requiredText,
  text,
  textMap,
  texts,
} from "./fields.ts";
import { containerSchema, resources } from "./kubernetes/container.ts";
import { keySelector, labelsAndAnnotations } from "./kubernetes/meta.ts";
import { podSettingFields } from "./kubernetes/pod.ts";
import { mapOf } from "./map.ts";
import { argumentsField, loopItem, outputsField } from "./parameters.ts";
import {
  additionFields,
  executor,
  metrics,
  type podFailurePolicySchema,
  retryStrategySchema,
  synchronization,
} from "./policies.ts";

export const templateRef = object({ name: text, template: text, clusterScope: flag });

const hookSchema = z.strictObject({
  template: nonEmptyText,
  templateRef,
  arguments: argumentsField,
  expression: nonEmptyText,
});
export const hooks = mapOf(hookSchema).optional();

export const teardownStrategySchema = z.enum([
  "OnWorkflowCompletion",
  "OnWorkflowSuccess",
  "OnWorkflowFailure",
  "OnWorkflowDeletion",
]);

/** What removes the things that a template makes outside its run. `Delete` is for a resource template. */
const teardownSchema = z.union(
  [
    z.literal("Delete"),
    z.strictObject({
      template: nonEmptyText,
      templateRef,
      arguments: argumentsField,
      strategy: teardownStrategySchema.optional(),
    }),
  ],
  "must be the word Delete, or a map such as { template: NAME }",
);

/** The additions that a template can have as annotations. An empty one is no teardown, and so is a mistake. */
export const templateAdditionFields = { ...additionFields, teardown: teardownSchema };

const stepWithoutInline = z.strictObject({
  name: requiredText,
  template: nonEmptyText,
  templateRef,
  arguments: argumentsField,
  withItems: listOf(loopItem),
  withParam: nonEmptyText,
  withSequence: object({ count: integerOrText, start: integerOrText, end: integerOrText, format: nonEmptyText }),
  when: nonEmptyText,
  continueOn: object({ error: flag, failed: flag }),
  onExit: nonEmptyText,
  hooks,
});

const inline: z.ZodOptional<z.ZodType<Template>> = z.lazy(() => templateSchema).optional();
const stepFields = { ...stepWithoutInline.shape, inline };

/** The main container is always named `main`, so it needs no name. */
const mainContainerFields = { ...containerSchema.shape, name: text };
const companions = objects({ ...containerSchema.shape, mirrorVolumeMounts: flag });

const leafTypeFields = {
  container: object(mainContainerFields),
  script: object({ ...mainContainerFields, source: text }),
  containerSet: object({
    containers: objects({ ...containerSchema.shape, dependencies: texts }),
    volumeMounts: containerSchema.shape.volumeMounts,
    retryStrategy: object({ duration: text, retries: integerOrText }),
  }),
  resource: object({
    action: requiredText,
    mergeStrategy: text,
    manifest: text,
    manifestFrom: object({ artifact: artifactSchema }),
    setOwnerReference: flag,
    successCondition: text,
    failureCondition: text,
    flags: texts,
  }),
  data: object({
    source: object({ artifactPaths: artifactSchema.optional() }),
    transformation: objects({ expression: requiredText }),
  }),
  suspend: object({ duration: text }),
  http: object({
    url: requiredText,
    method: text,
    headers: objects({ name: requiredText, value: text, valueFrom: object({ secretKeyRef: keySelector }) }),
    body: text,
    bodyFrom: object({ bytes: text }),
    timeoutSeconds: integer,
    insecureSkipVerify: flag,
    successCondition: text,
  }),
  plugin: anyObject,
};

/** What a workflow's `spec` and a template both have. */
export const inheritedFields = {
  ...podSettingFields,
  ...additionFields,
  podResources: resources,
  podSpecPatch: nonEmptyText,
  parallelism: nonNegative,
  retryStrategy: retryStrategySchema.optional(),
  synchronization,
  metrics,
  executor,
};

/** Argo 3 took a whole key selector, and read only its name. */
const cacheReference = object({ name: text, key: text, optional: flag });

const templateWithoutChildren = z.strictObject({
  ...leafTypeFields,
  ...inheritedFields,
  /** An inline template has none. */
  name: nonEmptyText,
  inputs: argumentsField,
  outputs: outputsField,
  metadata: labelsAndAnnotations,
  annotations: textMap,
  initContainers: companions,
  sidecars: companions,
  daemon: flag,
  priorityClassName: text,
  /** Argo 3 only. */
  priority: integer,
  activeDeadlineSeconds: integerOrText,
  timeout: nonEmptyText,
  pendingTimeout: nonEmptyText,
  teardown: teardownSchema.optional(),
  failFast: flag,
  progress: nonEmptyText,
  archiveLocation: object(artifactLocationFields),
  memoize: object({ key: requiredText, maxAge: text, cache: object({ configMap: cacheReference }) }),
});

export const templateSchema = z.strictObject({
  ...templateWithoutChildren.shape,
  steps: listOf(z.array(z.strictObject(stepFields))),
  dag: object({
    tasks: z.array(z.strictObject({ ...stepFields, depends: nonEmptyText, dependencies: texts })),
    target: nonEmptyText,
    failFast: flag,
  }),
});

// The types that refer to each other are written out, because a recursive type cannot be inferred.
export interface Template extends z.infer<typeof templateWithoutChildren> {
  steps?: Step[][];
  dag?: Dag;
  /** No field of a manifest, but the errors that a check has found in it. It cannot be called. */
  faults?: readonly Problem[];
}

export interface Step extends z.infer<typeof stepWithoutInline> {
  inline?: Template;
}

export interface DagTask extends Step {
  depends?: string;
  dependencies?: string[];
}

export interface Dag {
  tasks: DagTask[];
  target?: string;
  failFast?: boolean;
}

export type Hook = z.infer<typeof hookSchema>;
export type RetryStrategy = z.infer<typeof retryStrategySchema>;
export type PodFailurePolicy = z.infer<typeof podFailurePolicySchema>;
export type Teardown = z.infer<typeof teardownSchema>;
