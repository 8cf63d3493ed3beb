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

export interface PodManifest {
  apiVersion: "v1";
  kind: "Pod";
  metadata: NewMetadata;
  spec: PodSpec;
}

export interface ClaimManifest {
  apiVersion: "v1";
  kind: "PersistentVolumeClaim";
  metadata: NewMetadata;
  spec: unknown;
}

export interface BudgetManifest {
  apiVersion: "policy/v1";
  kind: "PodDisruptionBudget";
  metadata: NewMetadata;
  spec: unknown;
}

export type ChildManifest = PodManifest | ClaimManifest | BudgetManifest;
