import { jsonpatch, type JSONValue } from "json-p3";
import { z } from "zod";
import type { ApiObject } from "../objects.ts";
import { ApiError } from "./errors.ts";

const operationsSchema = z.array(
  z.object({ op: z.string(), path: z.string(), from: z.string().optional(), value: z.custom<JSONValue>().optional() }),
);

export function applyPatch(object: ApiObject, contentType: string | undefined, patch: unknown): unknown {
  if (contentType === "application/merge-patch+json") return merge(object, patch);
  if (contentType !== "application/json-patch+json") {
    throw new ApiError("UnsupportedMediaType", `patches of type ${contentType} are not simulated`);
  }
  try {
    const operations = operationsSchema.parse(patch);
    // The library works in place, so it gets a copy of each field that the patch names.
    const copy = { ...object };
    for (const field of new Set(operations.flatMap(({ path, from = path }) => [path, from].map(fieldOf)))) {
      if (copy[field] !== undefined) copy[field] = JSON.parse(JSON.stringify(copy[field]));
    }
    return jsonpatch.apply(operations, copy as JSONValue);
  } catch {
    // A real server is just as terse about which operation failed.
    throw new ApiError("Invalid", "the server rejected our request due to an error in our request");
  }
}

function fieldOf(pointer: string): string {
  return pointer.split("/")[1] ?? "";
}

/** RFC 7386. */
function merge(target: unknown, patch: unknown): unknown {
  if (!isMap(patch)) return patch;
  const merged = new Map(isMap(target) ? Object.entries(target) : []);
  for (const [key, value] of Object.entries(patch)) {
    if (value === null) merged.delete(key);
    else merged.set(key, merge(merged.get(key), value));
  }
  return Object.fromEntries(merged);
}

function isMap(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}
