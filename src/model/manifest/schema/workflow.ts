import * as z from "zod";
import { artifactGCFields } from "./artifacts.ts";
import {
  anyObject,
  flag,
  integer,
  listOf,
  nonEmptyText,
  nonNegative,
  object,
  requiredText,
  text,
  textMap,
  texts,
} from "./fields.ts";
import { labelsAndAnnotations, labelSelector, objectMetaSchema } from "./kubernetes/meta.ts";
import { disruptionBudgetSpec, podNetworkAndPullFields } from "./kubernetes/pod.ts";
import { persistentVolumeClaimSchema } from "./kubernetes/volume.ts";
import { mapOf } from "./map.ts";
import { argumentsField } from "./parameters.ts";
import { hooks, inheritedFields, type Template, templateSchema } from "./template.ts";

export const API_GROUP = "argoproj.io";
export const API_VERSION = "v1alpha1";

const template: z.ZodType<Template> = templateSchema;

export const workflowSpecSchema = z.strictObject({
  ...inheritedFields,
  ...podNetworkAndPullFields,
  entrypoint: nonEmptyText,
  arguments: argumentsField,
  templates: listOf(template),
  onExit: nonEmptyText,
  hooks,
  shutdown: z.enum(["Stop", "Terminate"]).optional(),
  suspend: flag,
  priority: integer,
  activeDeadlineSeconds: nonNegative,
  podMetadata: labelsAndAnnotations,
  podPriorityClassName: text,
  /** Argo 3 only. */
  podPriority: integer,
  podDisruptionBudget: disruptionBudgetSpec,
  podGC: object({
    strategy: z.enum(["OnPodCompletion", "OnPodSuccess", "OnWorkflowCompletion", "OnWorkflowSuccess"]).optional(),
    labelSelector,
    deleteDelayDuration: nonEmptyText,
  }),
  volumeClaimTemplates: listOf(persistentVolumeClaimSchema),
  volumeClaimGC: object({ strategy: z.enum(["OnWorkflowCompletion", "OnWorkflowSuccess"]).optional() }),
  ttlStrategy: object({
    secondsAfterCompletion: nonNegative,
    secondsAfterSuccess: nonNegative,
    secondsAfterFailure: nonNegative,
  }),
  workflowTemplateRef: object({ name: text, clusterScope: flag }),
  templateDefaults: template.optional(),
  workflowMetadata: object({
    labels: textMap,
    annotations: textMap,
    labelsFrom: mapOf(z.strictObject({ expression: requiredText })).optional(),
  }),
  archiveLogs: flag,
  artifactRepositoryRef: object({ configMap: text, key: text }),
  artifactGC: object({ ...artifactGCFields, forceFinalizerRemoval: flag, podSpecPatch: text }),
  executorPlugins: listOf(anyObject.unwrap()),
});

export const objectFields = {
  apiVersion: z.literal(`${API_GROUP}/${API_VERSION}`),
  metadata: objectMetaSchema,
  /** Accepted so that a stored object can be read back. It is never part of the input. */
  status: z.unknown().optional(),
};

export const workflowSchema = z.strictObject({
  ...objectFields,
  kind: z.literal("Workflow"),
  spec: workflowSpecSchema,
});

export const workflowTemplateSchema = z.strictObject({
  ...objectFields,
  kind: z.enum(["WorkflowTemplate", "ClusterWorkflowTemplate"]),
  spec: workflowSpecSchema,
});

export const cronWorkflowSchema = z.strictObject({
  ...objectFields,
  kind: z.literal("CronWorkflow"),
  spec: z.strictObject({
    workflowSpec: workflowSpecSchema,
    workflowMetadata: objectMetaSchema.optional(),
    schedules: texts,
    /** Argo 3's spelling. */
    schedule: nonEmptyText,
    timezone: nonEmptyText,
    concurrencyPolicy: z.enum(["Allow", "Forbid", "Replace"]).optional(),
    suspend: flag,
    startingDeadlineSeconds: nonNegative,
    successfulJobsHistoryLimit: nonNegative,
    failedJobsHistoryLimit: nonNegative,
    when: nonEmptyText,
    stopStrategy: object({ expression: requiredText }),
  }),
});

export type WorkflowSpec = z.infer<typeof workflowSpecSchema>;
export type Workflow = z.infer<typeof workflowSchema>;
export type CronWorkflow = z.infer<typeof cronWorkflowSchema>;
