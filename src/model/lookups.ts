// What the engine reads and writes outside its own run.

export type ObjectRef =
  | { readonly kind: "WorkflowTemplate" | "ConfigMap"; readonly namespace: string; readonly name: string }
  | { readonly kind: "ClusterWorkflowTemplate"; readonly name: string }
  /** Local runs may share a name. It is read only once the reader's own changes are stored. */
  | { readonly kind: "Workflow"; readonly namespace: string; readonly name: string; readonly uid: string }
  /** An array of the Workflows that have this label. Those that have ended may be left out. */
  | { readonly kind: "WorkflowList"; readonly namespace: string; readonly label: string };

/** One key of a ConfigMap that serves as a memoization cache. */
export interface CacheEntry {
  readonly namespace: string;
  readonly cache: string;
  readonly key: string;
  readonly value: string;
}
