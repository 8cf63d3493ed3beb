import * as z from "zod";
import { flag, object, requiredText } from "./fields.ts";
import { objectMetaSchema } from "./kubernetes/meta.ts";
import { argumentsField } from "./parameters.ts";
import { objectFields } from "./workflow.ts";

export const eventBindingSchema = z.strictObject({
  ...objectFields,
  kind: z.literal("WorkflowEventBinding"),
  spec: z.strictObject({
    event: z.strictObject({ selector: requiredText }),
    submit: object({
      workflowTemplateRef: z.strictObject({ name: requiredText, clusterScope: flag }),
      /** Its names, labels and annotations are expressions. */
      metadata: objectMetaSchema.optional(),
      arguments: argumentsField,
    }),
  }),
});

export type EventBinding = z.infer<typeof eventBindingSchema>;
