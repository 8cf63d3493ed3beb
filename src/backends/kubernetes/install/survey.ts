// Looking around a cluster with rights that may end at one namespace.
import * as z from "zod";
import { hasStatus, isUnserved } from "../../../kube/api-error.ts";
import type { KubeClient, ListOptions, Selectors } from "../../../kube/client.ts";
import { type Collection, CONFIG_MAPS, type Resource } from "../../../kube/resources.ts";
import { CONFIG_FILE } from "./deployment.ts";
import { MANAGED_BY, servedBy } from "./identity.ts";

export const headerSchema = z.object({
  metadata: z.object({
    name: z.string(),
    namespace: z.string().default(""),
    uid: z.string(),
    resourceVersion: z.string(),
    generation: z.number().optional(),
    deletionTimestamp: z.string().optional(),
    labels: z.record(z.string(), z.string()).default({}),
    finalizers: z.array(z.string()).default([]),
  }),
});

export type Header = z.infer<typeof headerSchema>["metadata"];

const markerSchema = headerSchema.extend({ data: z.record(z.string(), z.string()).default({}) });

export interface Installed {
  readonly name: string;
  readonly home: string;
  readonly served: string | undefined;
  readonly manager: string | undefined;
  readonly config: string | undefined;
}

/** Lists in every namespace if it may, else in `fallback`, and else finds nothing. */
export async function listVisible<T>(
  client: KubeClient,
  { resource, fallback }: { resource: Resource; fallback: string | undefined },
  selectors: ListOptions,
  read: (item: unknown) => T,
): Promise<T[]> {
  for (const namespace of new Set([undefined, fallback])) {
    try {
      return await client.list({ resource, namespace }, selectors, read);
    } catch (error) {
      if (!hasStatus(error, 403)) throw error;
    }
  }
  return [];
}

/** A kind that the cluster does not know has no objects. */
export async function listIfServed<T>(
  client: KubeClient,
  collection: Collection,
  selectors: Selectors,
  read: (item: unknown) => T,
): Promise<T[]> {
  try {
    return await client.list(collection, selectors, read);
  } catch (error) {
    if (isUnserved(error)) return [];
    throw error;
  }
}

export function findInstalled(client: KubeClient, labelSelector: string, fallback: string): Promise<Installed[]> {
  return listVisible(client, { resource: CONFIG_MAPS, fallback }, { labelSelector }, (item) => {
    const { metadata, data } = markerSchema.parse(item);
    const { name, namespace, labels } = metadata;
    return {
      name,
      home: namespace,
      served: servedBy(metadata),
      manager: labels[MANAGED_BY],
      config: data[CONFIG_FILE],
    };
  });
}
