// What the engine reads and writes outside its own run.

export type ObjectRef =
  | { readonly kind: "WorkflowTemplate" | "ConfigMap"; readonly namespace: string; readonly name: string }
  | { readonly kind: "ClusterWorkflowTemplate"; readonly name: string };

/** One key of a ConfigMap that serves as a memoization cache. */
export interface CacheEntry {
  readonly namespace: string;
  readonly cache: string;
  readonly key: string;
  readonly value: string;
}
