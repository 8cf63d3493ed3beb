// The objects that runs are made from, as they are stored.
import * as z from "zod";
import { storedMetadataSchema } from "./children/child.ts";

export type CatalogKind = "WorkflowTemplate" | "ClusterWorkflowTemplate" | "CronWorkflow" | "WorkflowEventBinding";

export const CATALOG_KINDS: readonly CatalogKind[] = [
  "WorkflowTemplate",
  "ClusterWorkflowTemplate",
  "CronWorkflow",
  "WorkflowEventBinding",
];

export interface CatalogName {
  readonly kind: CatalogKind;
  /** It means nothing for a ClusterWorkflowTemplate. */
  readonly namespace: string | undefined;
  readonly name: string;
}

export const catalogObjectSchema = z.looseObject({
  metadata: storedMetadataSchema.extend({ namespace: z.string().optional() }).loose(),
});

export type CatalogObject = z.infer<typeof catalogObjectSchema>;

export function pluralOf(kind: CatalogKind): `${Lowercase<CatalogKind>}s` {
  return `${kind.toLowerCase() as Lowercase<CatalogKind>}s`;
}

export function namespaceFor({ kind, namespace }: Omit<CatalogName, "name">): string | undefined {
  return kind === "ClusterWorkflowTemplate" ? undefined : namespace;
}
