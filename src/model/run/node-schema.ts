// A node as the record has it: Argo's, with fields of our own.
import * as z from "zod";
import { time } from "../children/child.ts";
import { flag, text, texts } from "../manifest/schema/fields.ts";
import { evaluatedNodeFields } from "./evaluated.ts";
import { nodeStateFields, parameterStateFields, storedArtifactSchema } from "./node-state.ts";

const parameterSchema = z.looseObject({
  name: z.string(),
  value: text,
  globalName: text,
  /** On an output that a Suspend node waits for. */
  valueFrom: z.looseObject({ supplied: z.looseObject({}).optional(), default: text }).optional(),
  ...parameterStateFields,
});

export const valuesSchema = z.looseObject({
  parameters: z.array(parameterSchema).optional(),
  artifacts: z.array(storedArtifactSchema).optional(),
  result: text,
  exitCode: text,
});

/** By resource, in seconds of one of its units. */
export const resourcesDurationSchema = z.record(z.string(), z.number()).optional();

const nodePhaseSchema = z.enum(["Pending", "Running", "Succeeded", "Skipped", "Failed", "Error", "Omitted"]);

const argoNodeSchema = z.looseObject({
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
  templateRef: z.looseObject({ name: text, template: text, clusterScope: flag }).optional(),
  templateScope: text,
  boundaryID: text,
  /** The nodes that come next, not the ones that this one contains. */
  children: texts,
  outboundNodes: texts,
  startedAt: time,
  finishedAt: time,
  progress: text,
  resourcesDuration: resourcesDurationSchema,
  inputs: valuesSchema.optional(),
  outputs: valuesSchema.optional(),
  hostNodeName: text,
  podIP: text,
  /** Set once a daemon has been ready. */
  daemoned: flag,
  nodeFlag: z.looseObject({ hooked: flag, retried: flag }).optional(),
  memoizationStatus: z.looseObject({ hit: flag, key: text, cacheName: text }).optional(),
  synchronizationStatus: z.looseObject({ waiting: text }).optional(),
  taskResultSynced: flag,
});

/** No Workflow object has these. */
export const OWN_NODE_FIELDS = { ...nodeStateFields, ...evaluatedNodeFields };

export const nodeSchema = argoNodeSchema.extend(OWN_NODE_FIELDS);
