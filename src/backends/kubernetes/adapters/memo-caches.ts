// Writes memoized outputs into ConfigMaps: one write at a time for each, with all the entries that arrived meanwhile.
import * as z from "zod";
import { parseTime } from "../../../expression/time.ts";
import { hasStatus } from "../../../kube/api-error.ts";
import type { KubeClient } from "../../../kube/client.ts";
import { CONFIG_MAPS, isObjectName, type Target } from "../../../kube/resources.ts";
import type { CacheEntry } from "../../../model/effects.ts";
import { LABEL } from "../../../model/keys.ts";
import { mapOf } from "../../../model/manifest/schema/map.ts";
import { PortError } from "../../../reconciler/ports.ts";
import { parseJsonAs } from "../../../util/json.ts";
import { refuse } from "../refusals.ts";

/** Kubernetes takes 1 MiB. */
const MAX_CACHE_BYTES = 900 * 1024;
const MAX_TRIES = 5;
const CACHE = "Cache";

const textMap = mapOf(z.string()).optional();
const configMapSchema = z.looseObject({ metadata: z.looseObject({ labels: textMap }), data: textMap });
const timesSchema = z.object({ creationTimestamp: z.string().nullish(), lastHitTimestamp: z.string().nullish() });

type Entries = Map<string, CacheEntry>;

interface Batch {
  /** Unset once its write has begun. */
  entries: Entries | undefined;
  readonly written: Promise<void>;
}

export class MemoCaches {
  readonly #client: KubeClient;
  /** The latest for each cache. */
  readonly #batches = new Map<string, Batch>();

  constructor(client: KubeClient) {
    this.#client = client;
  }

  async remember(entry: CacheEntry): Promise<void> {
    const { namespace, cache: name, key, value } = entry;
    if (!isObjectName(name)) throw new PortError("denied", `"${name}" cannot be the name of a ConfigMap`);
    if (sizeOf([key, value]) > MAX_CACHE_BYTES) {
      throw new PortError("denied", `the outputs are over ${MAX_CACHE_BYTES} bytes, which is all that a cache holds`);
    }
    const id = `${namespace}/${name}`;
    const last = this.#batches.get(id);
    if (last?.entries) {
      if (entry.replaces === undefined || !last.entries.has(key)) last.entries.set(key, entry);
      return last.written;
    }

    const entries = new Map([[key, entry]]);
    const write = (): Promise<void> => {
      batch.entries = undefined;
      return this.#write({ resource: CONFIG_MAPS, namespace, name }, entries);
    };
    const batch: Batch = { entries, written: (last?.written ?? Promise.resolve()).then(write, write) };
    this.#batches.set(id, batch);
    await batch.written.finally(() => this.#batches.get(id) === batch && this.#batches.delete(id));
  }

  async #write(target: Target, entries: Entries): Promise<void> {
    const { name, namespace } = target;
    const blank = { metadata: { name, namespace, labels: { [LABEL.configMapType]: CACHE } } };
    for (let tries = 0; tries < MAX_TRIES; tries++) {
      const stored = await this.#client.get(target).catch(refuse);
      const cache = configMapSchema.parse(stored ?? blank);
      if (cache.metadata.labels?.[LABEL.configMapType] !== CACHE) {
        throw new PortError("denied", `ConfigMap ${name} lacks the label ${LABEL.configMapType}: ${CACHE}`);
      }
      const { data = {} } = cache;
      const due = [...entries.values()].filter(({ key, replaces }) => replaces === undefined || replaces === data[key]);
      if (due.length === 0) return;
      const added = new Map(due.map(({ key, value }) => [key, value]));
      const object = { apiVersion: "v1", kind: "ConfigMap", ...cache, data: merged(data, added) };
      try {
        // The update carries the version that was read, so another writer's entries are never lost.
        await (stored ? this.#client.update(target, object) : this.#client.create(target, object));
        return;
      } catch (error) {
        if (!hasStatus(error, 409) && !(stored && hasStatus(error, 404))) refuse(error);
      }
    }
    throw new PortError("transient", `ConfigMap ${name} keeps changing`);
  }
}

/** Drops the entries that were used longest ago, until the rest fits. */
function merged(stored: Record<string, string>, added: ReadonlyMap<string, string>): Record<string, string> {
  const all = new Map([...Object.entries(stored), ...added]);
  let bytes = [...all].reduce((sum, entry) => sum + sizeOf(entry), 0);
  if (bytes <= MAX_CACHE_BYTES) return Object.fromEntries(all);
  const aged = Array.from(all, (entry) => ({ entry, usedAt: added.has(entry[0]) ? Infinity : lastUseOf(entry[1]) }));
  for (const { entry } of aged.sort((a, b) => a.usedAt - b.usedAt || 0)) {
    if (bytes <= MAX_CACHE_BYTES) break;
    all.delete(entry[0]);
    bytes -= sizeOf(entry);
  }
  return Object.fromEntries(all);
}

function sizeOf([key, value]: readonly [string, string]): number {
  return Buffer.byteLength(key) + Buffer.byteLength(value);
}

function lastUseOf(value: string): number {
  const { creationTimestamp, lastHitTimestamp } = parseJsonAs(timesSchema, value) ?? {};
  return Math.max(parseTime(creationTimestamp ?? "") ?? 0, parseTime(lastHitTimestamp ?? "") ?? 0);
}
