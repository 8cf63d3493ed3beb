import { toJson } from "./json.ts";
import { Duration } from "./time/duration.ts";
import { Instant } from "./time/instant.ts";
import type { Zone } from "./time/zone.ts";

/** What expressions compute with. A bigint is an int and a number is a float. Values are never changed in place. */
export type Value = null | boolean | bigint | number | string | ValueList | ValueMap | Instant | Duration | Zone;
export type ValueList = readonly Value[];
export type ValueMap = ReadonlyMap<string, Value>;

export function isList(value: Value | undefined): value is ValueList {
  return Array.isArray(value);
}

export function isMap(value: Value | undefined): value is ValueMap {
  return value instanceof Map;
}

export function isNumber(value: Value | undefined): value is bigint | number {
  return typeof value === "bigint" || typeof value === "number";
}

/** The name that expr's `type()` gives, which messages use too. */
export function typeName(value: Value): string {
  if (value === null) return "nil";
  if (typeof value === "boolean") return "bool";
  if (typeof value === "bigint") return "int";
  if (typeof value === "number") return "float";
  if (typeof value === "string") return "string";
  if (isList(value)) return "array";
  if (isMap(value)) return "map";
  if (value instanceof Instant) return "time.Time";
  return value instanceof Duration ? "time.Duration" : "time.Location";
}

/** What a tag inserts: a string bare, anything else as compact JSON. */
export function toText(value: Value): string {
  if (typeof value === "string") return value;
  return value instanceof Instant ? value.toRfc3339() : toJson(value);
}
