// A run as its record has it: an Argo Workflow, whose status and nodes have fields of our own beside Argo's.
import * as z from "zod";
import { storedMetadataSchema, time } from "../children/child.ts";
import { artifactRepositorySchema } from "../manifest/schema/artifacts.ts";
import { flag, text, texts } from "../manifest/schema/fields.ts";
import type { Step } from "../manifest/schema/template.ts";
import { evaluatedRunFields } from "./evaluated.ts";
import { ledgerFields } from "./ledger.ts";
import { nodeSchema, resourcesDurationSchema, valuesSchema } from "./node-schema.ts";
import { type EndReason, runStateFields } from "./node-state.ts";
import { requestFields } from "./requests.ts";

/** No Workflow object has these. */
export const OWN_RUN_FIELDS = { ...runStateFields, ...evaluatedRunFields, ...requestFields, ...ledgerFields };

const mutexEntries = z.array(z.looseObject({ mutex: text, holder: text })).optional();
const semaphoreEntries = z.array(z.looseObject({ semaphore: text, holders: texts })).optional();

const conditionSchema = z.looseObject({ type: z.string(), status: z.string(), message: text });

export const runStatusSchema = z.looseObject({
  ...OWN_RUN_FIELDS,
  phase: z.enum(["", "Pending", "Running", "Succeeded", "Failed", "Error"]).optional(),
  message: text,
  startedAt: time,
  finishedAt: time,
  progress: text,
  /** In seconds. */
  estimatedDuration: z.number().optional(),
  resourcesDuration: resourcesDurationSchema,
  conditions: z.array(conditionSchema).optional(),
  outputs: valuesSchema.optional(),
  /** By node ID. */
  nodes: z.record(z.string(), nodeSchema).optional(),
  persistentVolumeClaims: z
    .array(z.looseObject({ name: z.string(), persistentVolumeClaim: z.looseObject({ claimName: z.string() }) }))
    .optional(),
  /** Templates from other objects, as they were on first use. The engine validates them. */
  storedTemplates: z.record(z.string(), z.unknown()).optional(),
  /** The spec with what it refers to merged in. Read it through `executedSpec`. */
  storedWorkflowTemplateSpec: z.unknown().optional(),
  synchronization: z
    .looseObject({
      mutex: z.looseObject({ holding: mutexEntries, waiting: mutexEntries }).optional(),
      semaphore: z.looseObject({ holding: semaphoreEntries, waiting: semaphoreEntries }).optional(),
    })
    .optional(),
  artifactRepositoryRef: z
    .looseObject({
      configMap: text,
      key: text,
      namespace: text,
      default: flag,
      artifactRepository: artifactRepositorySchema.loose().optional(),
    })
    .optional(),
  artifactGCStatus: z
    .looseObject({
      strategiesProcessed: z.record(z.string(), z.boolean()).optional(),
      podsRecouped: z.record(z.string(), z.boolean()).optional(),
      notSpecified: flag,
    })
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
export type StoredArtifact = NonNullable<NodeValues["artifacts"]>[number];
export type NodeStatus = z.infer<typeof nodeSchema>;
export type NodePhase = NodeStatus["phase"];
export type NodeType = NodeStatus["type"];
export type Condition = z.infer<typeof conditionSchema>;
export type RunStatus = z.infer<typeof runStatusSchema>;
export type StoredRun = z.infer<typeof storedRunSchema>;
export type FinalPhase = "Succeeded" | "Failed" | "Error";

/** How a run ends. */
export interface Outcome {
  readonly phase: FinalPhase;
  readonly message?: string | undefined;
  readonly reason?: EndReason | undefined;
}

export function isFinal(phase: string | undefined): phase is FinalPhase {
  return phase === "Succeeded" || phase === "Failed" || phase === "Error";
}

export function isFailure(phase: string | undefined): phase is "Failed" | "Error" {
  return phase === "Failed" || phase === "Error";
}

export function runConditionOf(status: RunStatus | undefined, type: string): Condition | undefined {
  return status?.conditions?.find((condition) => condition.type === type);
}

export function hasEnded(node: NodeStatus): boolean {
  return node.phase !== "Pending" && node.phase !== "Running";
}

export function isPassedOver({ phase }: NodeStatus): boolean {
  return phase === "Skipped" || phase === "Omitted";
}

/** Whether it stands for a pod that succeeded in the run that `argo resubmit --memoized` made this one from. */
export function isCarriedOver({ endReason }: NodeStatus): boolean {
  return endReason === "CarriedOver";
}

/** Whether an Error arose in this node, and was not just passed on. */
export function hasOwnError({ phase, endReason }: NodeStatus): boolean {
  return phase === "Error" && endReason === "OwnError";
}

/** Whether it has yet to record a pod, so that one may be created or adopted. */
export function isUncreated({ needsPod }: NodeStatus): boolean {
  return needsPod === true;
}

export function isPlaceholder({ placeholder }: NodeStatus): boolean {
  return placeholder === true;
}

/** Whether a pod does this node's work. */
export function hasPod({ type }: NodeStatus): boolean {
  return type === "Pod" || type === "HTTP";
}

/** Whether a task does this node's work. Only such a node has a verdict. */
export function isTask(node: NodeStatus): boolean {
  return hasPod(node) || node.type === "Suspend" || node.type === "Plugin";
}

/** The name of a step's attempt under a Retry node, or of its replacement after a disruption. */
export function attemptName(step: string, index: number): string {
  return `${step}(${index})`;
}

/** The name that the attempts and replacements of one step share. A loop item's suffix has a colon, and stays. */
export function stepNameOf({ name }: Pick<NodeStatus, "name">): string {
  return name.replace(/\(\d+\)$/, "");
}

/** Whether the node only keeps the place of work that has not begun, because it needs a lock. */
export function isHeldBack({ heldBack }: NodeStatus): boolean {
  return heldBack === true;
}

export function heldBackFields(lock?: string): Pick<NodeStatus, "phase" | "heldBack" | "synchronizationStatus"> {
  return { phase: "Pending", heldBack: true, synchronizationStatus: { waiting: lock } };
}

export function valuesOf(
  parameters: NodeValues["parameters"] = [],
  artifacts: StoredArtifact[] = [],
): NodeValues | undefined {
  if (parameters.length + artifacts.length === 0) return undefined;
  return { ...(parameters.length > 0 && { parameters }), ...(artifacts.length > 0 && { artifacts }) };
}

export function continuesOn({ continueOn }: Step, phase: NodePhase): boolean {
  return Boolean((phase === "Failed" && continueOn?.failed) || (phase === "Error" && continueOn?.error));
}
