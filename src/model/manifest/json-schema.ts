// A JSON Schema for editors, generated from the schemas. It checks the shape; `lint` checks the rest.
import * as z from "zod";
import { eventBindingSchema } from "./schema/event-binding.ts";
import { suppliedObjectSchema } from "./schema/supplied.ts";
import { cronWorkflowSchema, workflowSchema, workflowTemplateSchema } from "./schema/workflow.ts";
import { jobSchema } from "./workloads/job-schema.ts";
import { TASK_WORKLOAD, taskSpecSchema } from "./workloads/task-workload.ts";

const taskSchema = z.looseObject({
  apiVersion: z.literal(TASK_WORKLOAD.apiVersion),
  kind: z.literal(TASK_WORKLOAD.kind),
  spec: taskSpecSchema,
});

const DOCUMENTS = [
  workflowSchema,
  workflowTemplateSchema,
  cronWorkflowSchema,
  eventBindingSchema,
  jobSchema,
  taskSchema,
  ...suppliedObjectSchema.options,
];

/** An editor that knows the kind reports the one mistake, and not why each other kind does not fit. */
export function manifestJsonSchema(): object {
  const { anyOf = [], ...rest } = z.toJSONSchema(z.union(DOCUMENTS), { target: "draft-7", io: "input", reused: "ref" });
  const kinds = DOCUMENTS.map(({ shape: { kind } }) => ("options" in kind ? kind.options : [...kind.values]));
  return {
    title: "Wakeless manifests",
    type: "object",
    required: ["apiVersion", "kind"],
    properties: { kind: { enum: kinds.flat() } },
    allOf: anyOf.map((schema, index) => ({
      if: { required: ["kind"], properties: { kind: { enum: kinds[index] } } },
      // oxlint-disable-next-line unicorn/no-thenable -- JSON Schema's own word
      then: schema,
    })),
    ...rest,
  };
}
