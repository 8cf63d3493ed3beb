// What the engine reads of the objects that a run creates. Parsing drops every other field, which keeps memory small.
import * as z from "zod";
import { parseJsonAs } from "../../util/json.ts";
import { quantity, text, textMap } from "../manifest/schema/fields.ts";
import { objectMetaSchema } from "../manifest/schema/kubernetes/meta.ts";

/** Kubernetes writes an unset time as null. */
export const time = z.string().nullish();

const ownerReferenceSchema = objectMetaSchema.shape.ownerReferences.unwrap().element.loose();

export const storedMetadataSchema = z.object({
  name: z.string(),
  namespace: z.string(),
  uid: z.string(),
  /** A decimal number that grows with each write. */
  resourceVersion: z.string(),
  creationTimestamp: z.string(),
  generation: z.number().optional(),
  /** The end of the grace period, not the time of the request. */
  deletionTimestamp: time,
  deletionGracePeriodSeconds: z.number().optional(),
  labels: textMap,
  annotations: textMap,
  finalizers: z.array(z.string()).optional(),
  ownerReferences: z.array(ownerReferenceSchema).optional(),
});

const terminatedSchema = z.object({
  exitCode: z.number(),
  reason: text,
  message: text,
  startedAt: time,
  finishedAt: time,
});

const containerStatusSchema = z.object({
  name: z.string(),
  ready: z.boolean().optional(),
  restartCount: z.number().optional(),
  state: z
    .object({
      waiting: z.object({ reason: text, message: text }).optional(),
      running: z.object({ startedAt: time }).optional(),
      terminated: terminatedSchema.optional(),
    })
    .optional(),
});

const podConditionSchema = z.object({
  type: z.string(),
  status: z.string(),
  reason: text,
  message: text,
  lastTransitionTime: time,
});

const podStatusSchema = z.object({
  phase: z.enum(["Pending", "Running", "Succeeded", "Failed", "Unknown"]).optional(),
  reason: text,
  message: text,
  startTime: time,
  podIP: text,
  observedGeneration: z.number().optional(),
  conditions: z.array(podConditionSchema).optional(),
  initContainerStatuses: z.array(containerStatusSchema).optional(),
  containerStatuses: z.array(containerStatusSchema).optional(),
});

const amounts = z.record(z.string(), quantity).optional();
const presence = z.object({}).optional();

const containerSchema = z.object({
  name: z.string().optional(),
  terminationMessagePolicy: z.string().optional(),
  livenessProbe: presence,
  startupProbe: presence,
  lifecycle: z.object({ postStart: presence }).optional(),
  resources: z.object({ limits: amounts, requests: amounts }).optional(),
});

const volumeSchema = z.object({
  persistentVolumeClaim: z.object({ claimName: z.string() }).optional(),
  emptyDir: z.object({ sizeLimit: quantity }).optional(),
});

export const podSchema = z.object({
  kind: z.literal("Pod").default("Pod"),
  metadata: storedMetadataSchema.extend({ managedFields: z.array(z.object({ manager: text })).optional() }),
  spec: z.object({
    nodeName: text,
    schedulingGates: z.array(z.object({ name: z.string() })).optional(),
    activeDeadlineSeconds: z.number().optional(),
    terminationGracePeriodSeconds: z.number().optional(),
    initContainers: z.array(containerSchema).optional(),
    containers: z.array(containerSchema).optional(),
    volumes: z.array(volumeSchema).optional(),
  }),
  status: podStatusSchema.default({}),
});

export const claimSchema = z.object({
  kind: z.literal("PersistentVolumeClaim").default("PersistentVolumeClaim"),
  metadata: storedMetadataSchema,
});

export const budgetSchema = z.object({
  kind: z.literal("PodDisruptionBudget").default("PodDisruptionBudget"),
  metadata: storedMetadataSchema,
});

export const podEventSchema = z.object({
  reason: z.string(),
  message: z.string().default(""),
  involvedObject: z.object({ uid: z.string().optional(), fieldPath: z.string().optional() }),
  /** By the node's clock, as a container's end is. */
  firstTimestamp: z.string().nullish(),
});

export type OwnerReference = z.infer<typeof ownerReferenceSchema>;
export type StoredMetadata = z.infer<typeof storedMetadataSchema>;
export type Terminated = z.infer<typeof terminatedSchema>;
export type ContainerStatus = z.infer<typeof containerStatusSchema>;
export type PodCondition = z.infer<typeof podConditionSchema>;
export type PodStatus = z.infer<typeof podStatusSchema>;
export type Pod = z.infer<typeof podSchema>;
export type Claim = z.infer<typeof claimSchema>;
export type Budget = z.infer<typeof budgetSchema>;
export type Child = Pod | Claim | Budget;
export type ChildKind = Child["kind"];

/** Identifies a name within one run's namespace. Objects with different UIDs can hold it in turn. */
export type ChildKey = `${ChildKind}/${string}`;

/** `Evicted` is about the pod. `Killing` is about one container, which was running when the kubelet stopped it. */
export type EventReason = "Evicted" | "Killing";

/** What the kubelet's Events about a pod add to its status. */
export interface PodEvents {
  readonly events: readonly z.infer<typeof podEventSchema>[];
  /** Why the Events could not be read, if so. */
  readonly readError?: string | undefined;
}

export function keyOf(child: { kind: ChildKind; metadata: { name: string } }): ChildKey {
  return `${child.kind}/${child.metadata.name}`;
}

export function isNewerVersion(resourceVersion: string, than: string): boolean {
  return resourceVersion.length === than.length ? resourceVersion > than : resourceVersion.length > than.length;
}

export interface Annotated {
  readonly metadata: { readonly annotations?: Record<string, string> | undefined };
}

/** Anyone can edit an annotation, so a damaged one reads as absent. The engine reports what it then does not get. */
export function readAnnotation<T>({ metadata }: Annotated, key: string, schema: z.ZodType<T>): T | undefined {
  const json = metadata.annotations?.[key];
  // Most pods lack most annotations, and a parse that fails is slow.
  return json === undefined ? undefined : parseJsonAs(schema, json);
}
