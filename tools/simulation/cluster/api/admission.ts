// What the API server fills in, and what it refuses, for each kind.
import type { z } from "zod";
import {
  type ApiObject,
  finalizersOf,
  isCustom,
  isPod,
  isSameJson,
  type Pod,
  podSpecSchema,
  withMetadata,
} from "../objects.ts";
import { ApiError } from "./errors.ts";

export const CLAIM_PROTECTION = "kubernetes.io/pvc-protection";
const BUILT_IN_FINALIZERS = ["kubernetes", "orphan", "foregroundDeletion"];
const LABEL_VALUE = /^(\w([\w.-]{0,61}\w)?)?$/;

export function invalid(object: ApiObject, problem: string): ApiError {
  return new ApiError("Invalid", `${object.kind} "${object.metadata.name}" is invalid: ${problem}`);
}

export function decode<T>(schema: z.ZodType<T>, value: unknown): T {
  const { data, error } = schema.safeParse(value);
  if (error === undefined) return data;
  throw new ApiError("Invalid", error.issues.map(({ path, message }) => `${path.join(".")}: ${message}`).join(", "));
}

export function admitNew(object: ApiObject, timestamp: string): ApiObject {
  checkMetadata(object, undefined);
  switch (object.kind) {
    case "Pod":
      return admitPod(object, timestamp);
    case "PersistentVolumeClaim":
      return withMetadata(object, { finalizers: [...finalizersOf(object), CLAIM_PROTECTION] });
    case "Namespace":
      return { ...object, status: { phase: "Active" } };
    default:
      return object;
  }
}

export function admitChange(current: ApiObject, next: ApiObject): ApiObject {
  checkMetadata(next, current);
  if (!isPod(current)) return next;
  if (next.spec === current.spec) return { ...next, status: current.status };
  const spec = decode(podSpecSchema, next.spec);
  const { schedulingGates: gates = [], activeDeadlineSeconds: deadline = Infinity, ...rest } = spec;
  const { schedulingGates: oldGates = [], activeDeadlineSeconds: oldDeadline = Infinity, ...oldRest } = current.spec;
  if (gates.some((gate) => !oldGates.some(({ name }) => name === gate.name))) {
    throw invalid(next, "spec.schedulingGates: Forbidden: only deletion is allowed");
  }
  if (deadline > oldDeadline) throw invalid(next, "spec.activeDeadlineSeconds: must not exceed the previous value");
  if (!isSameJson(rest, oldRest)) throw invalid(next, "spec: Forbidden: pod updates may not change this field");
  const schedulingGates = gates.length > 0 ? gates : undefined;
  return { ...next, spec: { ...spec, schedulingGates }, status: current.status };
}

/** Such a name is refused on a built-in kind, and draws a warning on a custom one. */
export function newUnqualifiedFinalizers(next: ApiObject, current: ApiObject | undefined): string[] {
  const known = [...BUILT_IN_FINALIZERS, ...finalizersOf(current)];
  return finalizersOf(next).filter((name) => !name.includes("/") && !known.includes(name));
}

function checkMetadata(next: ApiObject, current: ApiObject | undefined): void {
  if (!isCustom(next) && newUnqualifiedFinalizers(next, current).length > 0) {
    throw invalid(next, "metadata.finalizers: name is neither a standard finalizer name nor is it fully qualified");
  }
  const badLabel = Object.values(next.metadata.labels ?? {}).find((value) => !LABEL_VALUE.test(value));
  if (badLabel !== undefined) throw invalid(next, `metadata.labels: Invalid value: "${badLabel}"`);
}

function admitPod(object: ApiObject, timestamp: string): Pod {
  const spec = decode(podSpecSchema, object.spec);
  const mounts = [...(spec.initContainers ?? []), ...spec.containers].flatMap(({ volumeMounts }) => volumeMounts ?? []);
  const unknown = mounts.find((mount) => !spec.volumes?.some(({ name }) => name === mount.name));
  if (unknown !== undefined) throw invalid(object, `volumeMounts.name: Not found: "${unknown.name}"`);
  if (!spec.schedulingGates?.length) return { ...object, spec, status: { phase: "Pending" } };
  if (spec.nodeName !== undefined) throw invalid(object, "spec.nodeName: Forbidden: the pod has scheduling gates");
  const gated = { type: "PodScheduled", status: "False", reason: "SchedulingGated" } as const;
  const message = "Scheduling is blocked due to non-empty scheduling gates";
  const conditions = [{ ...gated, message, lastTransitionTime: timestamp }];
  return { ...object, spec, status: { phase: "Pending", conditions } };
}
