// Whether a definition is ours. Its label does not settle that: it stays when Argo's definition is applied over ours.
import * as z from "zod";
import { MANAGED_BY, OURS } from "./identity.ts";

const fields = z.record(z.string(), z.unknown()).optional();
const recordSchema = z.object({
  manager: z.string().optional(),
  fieldsV1: z.object({ "f:metadata": z.object({ "f:labels": fields }).optional(), "f:spec": fields }).default({}),
});
const authoredSchema = z.object({
  metadata: z.object({
    labels: z.record(z.string(), z.string()).default({}),
    managedFields: z.array(recordSchema).default([]),
  }),
});

/** It has our label, and its schema was last written by us or by the tool that wrote that label, such as Helm. */
export function isOurDefinition(definition: unknown): boolean {
  const { labels, managedFields } = authoredSchema.parse(definition).metadata;
  if (labels[MANAGED_BY] !== OURS) return false;
  const labellers = managedFields.filter(({ fieldsV1 }) => fieldsV1["f:metadata"]?.["f:labels"]?.[`f:${MANAGED_BY}`]);
  const ourTools = new Set([OURS, ...labellers.map(({ manager }) => manager)]);
  const authors = managedFields.filter(({ fieldsV1 }) => fieldsV1["f:spec"]?.["f:versions"]);
  return authors.length === 0 || authors.some(({ manager }) => ourTools.has(manager));
}
