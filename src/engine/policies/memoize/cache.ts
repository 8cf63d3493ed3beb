// The entries of a memoization cache, in Argo's format, to which we add how long their artifacts last.
import * as z from "zod";
import { formatTime } from "../../../expression/time.ts";
import { type NodeStatus, type NodeValues, valuesSchema } from "../../../model/run/stored-run.ts";
import { timeOf } from "../../../model/time.ts";
import { type Lifetime, lifetimeSchema } from "../../cleanup/artifacts/lending.ts";
import { type FindConfigMap, requireType } from "../../scope/config-maps.ts";

/** Takes the place of an entry that is of no use. */
export const NO_ENTRY = "{}";

const entrySchema = z.object({
  outputs: valuesSchema.nullish(),
  creationTimestamp: z.string(),
  artifactGC: lifetimeSchema.optional(),
});

export interface Remembered {
  readonly outputs: NodeValues | undefined;
  readonly createdAt: number;
  readonly lifetime: Lifetime | undefined;
}

/** An entry that cannot be read is a miss, and the next success replaces it. */
export function recall(cacheName: string, key: string, find: FindConfigMap): Remembered | undefined {
  const cache = find(cacheName);
  if (!cache) return undefined;
  requireType(cacheName, cache, "Cache");
  const entry = entrySchema.safeParse(parseOrNothing(cache.data.get(key) ?? "")).data;
  return (
    entry && {
      outputs: entry.outputs ?? undefined,
      createdAt: timeOf(entry.creationTimestamp) ?? 0,
      lifetime: entry.artifactGC,
    }
  );
}

export function entryFor({ id, outputs }: NodeStatus, lifetime: Lifetime | undefined, now: number): string {
  const time = formatTime(now);
  return JSON.stringify({ nodeID: id, outputs, creationTimestamp: time, lastHitTimestamp: time, artifactGC: lifetime });
}

function parseOrNothing(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}
