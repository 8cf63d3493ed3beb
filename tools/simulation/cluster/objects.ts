// The objects of the simulated cluster. These shapes are its own, so that it shares no assumption with the product.
import { z } from "zod";

const textMap = z.record(z.string(), z.string()).optional();
const texts = z.array(z.string()).optional();

const metadataSchema = z.looseObject({
  name: z.string().default(""),
  generateName: z.string().optional(),
  namespace: z.string().optional(),
  uid: z.string().default(""),
  resourceVersion: z.string().default(""),
  generation: z.number().optional(),
  creationTimestamp: z.string().optional(),
  deletionTimestamp: z.string().optional(),
  deletionGracePeriodSeconds: z.number().optional(),
  labels: textMap,
  annotations: textMap,
  finalizers: texts,
  ownerReferences: z.array(z.looseObject({ uid: z.string(), blockOwnerDeletion: z.boolean().optional() })).optional(),
});

export const objectSchema = z.looseObject({ apiVersion: z.string(), kind: z.string(), metadata: metadataSchema });

const containerSchema = z.looseObject({
  name: z.string(),
  image: z.string(),
  command: texts,
  args: texts,
  envFrom: z.array(z.looseObject({ secretRef: z.looseObject({ name: z.string() }).optional() })).optional(),
  volumeMounts: z.array(z.looseObject({ name: z.string() })).optional(),
});

export const podSpecSchema = z.looseObject({
  nodeName: z.string().optional(),
  nodeSelector: textMap,
  schedulingGates: z.array(z.object({ name: z.string() })).optional(),
  activeDeadlineSeconds: z.int().positive().optional(),
  terminationGracePeriodSeconds: z.int().default(30),
  initContainers: z.array(containerSchema).optional(),
  containers: z.array(containerSchema).min(1),
  volumes: z
    .array(
      z.looseObject({ name: z.string(), persistentVolumeClaim: z.looseObject({ claimName: z.string() }).optional() }),
    )
    .optional(),
});

export type Metadata = z.infer<typeof metadataSchema>;
export type Container = z.infer<typeof containerSchema>;
/** A stored object is never changed: each write stores a new one. */
export type ApiObject = z.infer<typeof objectSchema>;

export interface ContainerState {
  waiting?: { reason: string; message?: string };
  running?: { startedAt: string };
  terminated?: { exitCode: number; reason: string; message?: string; startedAt?: string; finishedAt?: string };
}

export interface PodCondition {
  type: string;
  status: "True" | "False";
  reason?: string;
  message?: string;
  lastTransitionTime: string;
}

export interface PodStatus {
  phase: "Pending" | "Running" | "Succeeded" | "Failed";
  reason?: string;
  message?: string;
  startTime?: string;
  podIP?: string;
  conditions?: PodCondition[];
  initContainerStatuses?: { name: string; state: ContainerState }[];
  containerStatuses?: { name: string; ready?: boolean; state: ContainerState }[];
}

export interface Pod extends ApiObject {
  spec: z.infer<typeof podSpecSchema>;
  status: PodStatus;
}

/** Admission has given every stored pod this shape. */
export function isPod(object: ApiObject): object is Pod {
  return object.kind === "Pod";
}

const CUSTOM_KINDS = new Set(["Workflow", "WorkflowTemplate", "CronWorkflow", "RunRecord", "RunRecordPage"]);

/** None of the custom kinds has a status subresource. */
export function isCustom({ kind }: ApiObject): boolean {
  return CUSTOM_KINDS.has(kind);
}

export function hasFinished(pod: Pod): boolean {
  return pod.status.phase === "Succeeded" || pod.status.phase === "Failed";
}

export function isDeleting(object: ApiObject): boolean {
  return object.metadata.deletionTimestamp !== undefined;
}

export function finalizersOf(object: ApiObject | undefined): readonly string[] {
  return object?.metadata.finalizers ?? [];
}

export function claimNamesOf(pod: Pod): string[] {
  return pod.spec.volumes?.flatMap((volume) => volume.persistentVolumeClaim?.claimName ?? []) ?? [];
}

export function withMetadata<T extends ApiObject>(object: T, changes: Partial<Metadata>): T {
  return { ...object, metadata: { ...object.metadata, ...changes } };
}

export function withoutFinalizer<T extends ApiObject>(object: T, finalizer: string): T {
  return withMetadata(object, { finalizers: finalizersOf(object).filter((entry) => entry !== finalizer) });
}

export function withCondition(status: PodStatus, condition: PodCondition): PodStatus {
  const others = status.conditions?.filter(({ type }) => type !== condition.type) ?? [];
  return { ...status, conditions: [...others, condition] };
}

const serialized = new WeakMap<object, string>();

/** Each version of an object is sent many times and serialized once, and so is a spec that versions share. */
export function jsonOf(object: object & { spec?: unknown }): string {
  let json = serialized.get(object);
  if (json !== undefined) return json;
  if (object.spec instanceof Object && "metadata" in object) {
    json = `${JSON.stringify({ ...object, spec: undefined }).slice(0, -1)},"spec":${jsonOf(object.spec)}}`;
  } else json = JSON.stringify(object);
  serialized.set(object, json);
  return json;
}

/** Compares as JSON does, for which an undefined field is no field. */
export function isSameJson(one: unknown, other: unknown): boolean {
  if (one === other) return true;
  if (!(one instanceof Object && other instanceof Object) || Array.isArray(one) !== Array.isArray(other)) return false;
  for (const key in one) if (!isSameJson(Reflect.get(one, key), Reflect.get(other, key))) return false;
  for (const key in other)
    if (Reflect.get(one, key) === undefined && Reflect.get(other, key) !== undefined) return false;
  return true;
}

export function describe(object: ApiObject): string {
  return `${object.kind} ${object.metadata.name}`;
}
