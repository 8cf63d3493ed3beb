// The objects that a local run can refer to: the documents that it was given, other runs, and their caches.
import * as z from "zod";
import type { CacheEntry, ObjectRef } from "../../model/effects.ts";
import { LABEL } from "../../model/keys.ts";
import { mapOf } from "../../model/manifest/schema/map.ts";
import type { StoredRun } from "../../model/run/stored-run.ts";
import { PortError, type Resolver } from "../../reconciler/ports.ts";
import { journalPathOf, listHome, type RunEntry } from "./home.ts";
import { readCache, writeCacheEntry } from "./store/caches.ts";
import { readJournal } from "./store/journal.ts";

const CACHE_LABELS = { [LABEL.configMapType]: "Cache" };
const texts = mapOf(z.string());
const headerSchema = z.object({
  kind: z.string(),
  metadata: z.object({ name: z.string(), namespace: z.string().nullish() }),
});
const cacheSchema = z.object({
  metadata: z.object({ labels: z.object({ [LABEL.configMapType]: z.literal("Cache") }) }),
  data: texts.optional(),
});

/** A document that names no namespace is in all of them. */
export function findSupplied(documents: readonly unknown[], ref: ObjectRef): unknown {
  return documents.find((document) => {
    const { kind, metadata } = headerSchema.safeParse(document).data ?? {};
    if (kind !== ref.kind || !("name" in ref) || metadata?.name !== ref.name) return false;
    return !("namespace" in ref) || !metadata.namespace || metadata.namespace === ref.namespace;
  });
}

export function localResolver(home: string, documents: readonly unknown[]): Resolver {
  return {
    async read(ref: ObjectRef): Promise<unknown> {
      if (ref.kind === "Workflow") {
        return (await readRuns(home, ({ name }) => name === ref.name)).find(({ metadata }) => metadata.uid === ref.uid);
      }
      if (ref.kind === "WorkflowList") {
        return (await readRuns(home, ({ ending }) => !ending)).filter(({ metadata }) => metadata.labels?.[ref.label]);
      }
      const supplied = findSupplied(documents, ref);
      const seed = cacheSchema.safeParse(supplied).data;
      if (ref.kind !== "ConfigMap" || (supplied !== undefined && !seed)) return structuredClone(supplied);
      const { name, namespace } = ref;
      const entries = await readCache(home, namespace, name);
      if (!seed && entries.length === 0) return undefined;
      const data = { ...seed?.data, ...Object.fromEntries(entries) };
      return { apiVersion: "v1", kind: "ConfigMap", metadata: { name, namespace, labels: CACHE_LABELS }, data };
    },

    async remember(entry: CacheEntry): Promise<void> {
      const supplied = findSupplied(documents, { kind: "ConfigMap", namespace: entry.namespace, name: entry.cache });
      if (supplied !== undefined && !cacheSchema.safeParse(supplied).success) {
        throw new PortError("denied", `ConfigMap ${entry.cache} lacks the label ${LABEL.configMapType}: Cache`);
      }
      await writeCacheEntry(home, entry);
    },
  };
}

async function readRuns(home: string, isWanted: (entry: RunEntry) => boolean): Promise<StoredRun[]> {
  const runs: StoredRun[] = [];
  for (const entry of (await listHome(home, isWanted)).runs) {
    // One that cannot be read goes no further, and lends nothing.
    const stored = await readJournal(journalPathOf(entry)).catch(() => undefined);
    if (stored) runs.push(stored);
  }
  return runs;
}
