// A run as it is stored: an Argo Workflow object. Other clients edit its status and drop fields that Argo does not
// have, so these schemas add none, and keep the ones that they do not know.
import { z } from "zod";
import { storedMetadataSchema } from "../children/child.ts";

const text = z.string().optional();
const time = z.string().nullish();
const ids = z.array(z.string()).optional();

const valuesSchema = z.looseObject({
  parameters: z.array(z.looseObject({ name: z.string(), value: text, globalName: text })).optional(),
  artifacts: z.array(z.looseObject({ name: z.string(), raw: z.object({ data: z.string() }).optional() })).optional(),
  result: text,
  exitCode: text,
});

const nodePhaseSchema = z.enum(["Pending", "Running", "Succeeded", "Skipped", "Failed", "Error", "Omitted"]);

export const nodeSchema = z.looseObject({
  id: z.string(),
  name: z.string(),
  displayName: text,
  type: z.enum([
    "Pod",
    "Container",
    "Steps",
    "StepGroup",
    "DAG",
    "TaskGroup",
    "Retry",
    "Skipped",
    "Suspend",
    "HTTP",
    "Plugin",
  ]),
  phase: nodePhaseSchema,
  message: text,
  templateName: text,
  templateScope: text,
  boundaryID: text,
  /** The nodes that come next, not the ones that this one contains. */
  children: ids,
  outboundNodes: ids,
  startedAt: time,
  finishedAt: time,
  progress: text,
  inputs: valuesSchema.optional(),
  outputs: valuesSchema.optional(),
  hostNodeName: text,
  nodeFlag: z.looseObject({ hooked: z.boolean().optional(), retried: z.boolean().optional() }).optional(),
});

const conditionSchema = z.looseObject({ type: z.string(), status: z.string(), message: text });

export const runStatusSchema = z.looseObject({
  phase: z.enum(["", "Pending", "Running", "Succeeded", "Failed", "Error"]).optional(),
  message: text,
  startedAt: time,
  finishedAt: time,
  progress: text,
  conditions: z.array(conditionSchema).optional(),
  outputs: valuesSchema.optional(),
  /** By node ID. */
  nodes: z.record(z.string(), nodeSchema).optional(),
  persistentVolumeClaims: z
    .array(z.looseObject({ name: z.string(), persistentVolumeClaim: z.looseObject({ claimName: z.string() }) }))
    .optional(),
});

export const storedRunSchema = z.object({
  apiVersion: z.literal("argoproj.io/v1alpha1"),
  kind: z.literal("Workflow"),
  metadata: storedMetadataSchema.loose(),
  /** As the user wrote it. The engine validates it, because an invalid run must still end and be cleaned up. */
  spec: z.unknown().optional(),
  status: runStatusSchema.optional(),
});

export type NodeValues = z.infer<typeof valuesSchema>;
export type NodePhase = z.infer<typeof nodePhaseSchema>;
export type NodeStatus = z.infer<typeof nodeSchema>;
export type NodeType = NodeStatus["type"];
export type Condition = z.infer<typeof conditionSchema>;
export type RunStatus = z.infer<typeof runStatusSchema>;
export type StoredRun = z.infer<typeof storedRunSchema>;
export type FinalPhase = "Succeeded" | "Failed" | "Error";

export function isFinal(phase: string | undefined): phase is FinalPhase {
  return phase === "Succeeded" || phase === "Failed" || phase === "Error";
}

export function isFailure(phase: string | undefined): phase is "Failed" | "Error" {
  return phase === "Failed" || phase === "Error";
}

export function hasEnded(node: NodeStatus): boolean {
  return node.phase !== "Pending" && node.phase !== "Running";
}
