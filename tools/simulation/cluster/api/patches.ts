import { jsonpatch, type JSONValue } from "json-p3";
import { z } from "zod";
import { type ApiObject, jsonOf } from "../objects.ts";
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
    return jsonpatch.apply(operationsSchema.parse(patch), JSON.parse(jsonOf(object)) as JSONValue);
  } catch {
    // A real server is just as terse about which operation failed.
    throw new ApiError("Invalid", "the server rejected our request due to an error in our request");
  }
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
