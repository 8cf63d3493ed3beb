// The objects that the engine asks a platform to create.
import type { PodSpec } from "../manifest/schema/kubernetes.ts";
import type { OwnerReference } from "./child.ts";

export interface NewMetadata {
  name: string;
  namespace: string;
  labels: Record<string, string>;
  annotations?: Record<string, string>;
  finalizers?: string[];
  ownerReferences: OwnerReference[];
}

interface Manifest<ApiVersion, Kind, Spec = unknown> {
  apiVersion: ApiVersion;
  kind: Kind;
  metadata: NewMetadata;
  spec: Spec;
}

export type PodManifest = Manifest<"v1", "Pod", PodSpec>;
export type ClaimManifest = Manifest<"v1", "PersistentVolumeClaim">;
export type BudgetManifest = Manifest<"policy/v1", "PodDisruptionBudget">;
export type ChildManifest = PodManifest | ClaimManifest | BudgetManifest;

/** Our helper containers are Linux programs. */
export function isForWindows({ os, nodeSelector }: PodSpec): boolean {
  return (os?.name ?? nodeSelector?.["kubernetes.io/os"]) === "windows";
}
