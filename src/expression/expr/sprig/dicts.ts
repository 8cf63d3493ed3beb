// Sprig's `set`, `unset` and `merge` also change the map that they are given. Here they only return the new one.
import { type Budget, checkNesting, STEPS_PER_MAP } from "../../limits.ts";
import { isMap, type Value, type ValueMap } from "../../value.ts";
import { keyOf } from "../access.ts";
import { keysOf, values } from "../functions/collections.ts";
import {
  anything,
  ArgumentError,
  type Callable,
  define,
  type Library,
  map,
  mapKey,
  paidFor,
  rest,
  unreadMap,
} from "../signature.ts";
import { isEmpty } from "./values.ts";

type Overwrites = (held: Value) => boolean;

function merge(target: ValueMap, source: ValueMap, overwrites: Overwrites, budget: Budget, depth = 0): ValueMap {
  checkNesting(depth);
  budget.spend(STEPS_PER_MAP);
  const merged = new Map(paidFor(target, budget));
  for (const [key, offered] of paidFor(source, budget)) {
    const held = target.get(key);
    if (isMap(held) && isMap(offered)) merged.set(key, merge(held, offered, overwrites, budget, depth + 1));
    else if (held === undefined || overwrites(held)) merged.set(key, offered);
  }
  return merged;
}

function merger(overwrites: Overwrites): Callable {
  return define([unreadMap, rest(unreadMap)], (target, sources, { budget }) =>
    sources.reduce((merged, source) => merge(merged, source, overwrites, budget), target),
  );
}

function filterKeys(entries: ValueMap, keys: readonly string[], isKept: boolean): ValueMap {
  const named = new Set(keys);
  const kept = new Map<string, Value>();
  for (const [key, value] of entries) if (named.has(key) === isKept) kept.set(key, value);
  return kept;
}

export const SPRIG_DICTS: Library = {
  dict: define([rest(anything)], (terms, { budget }) => {
    const entries = new Map<string, Value>();
    for (let index = 0; index < terms.length; index += 2) {
      const [key = null, value = ""] = terms.slice(index, index + 2);
      entries.set(keyOf(key, budget), value);
    }
    return entries;
  }),
  get: define([unreadMap, mapKey], (entries, key) => (entries.has(key) ? (entries.get(key) ?? null) : "")),
  hasKey: define([unreadMap, mapKey], (entries, key) => entries.has(key)),
  set: define([map, mapKey, anything], (entries, key, value) => new Map(entries).set(key, value)),
  unset: define([map, mapKey], (entries, key) => filterKeys(entries, [key], false)),
  pick: define([map, rest(mapKey)], (entries, keys) => filterKeys(entries, keys, true)),
  omit: define([map, rest(mapKey)], (entries, keys) => filterKeys(entries, keys, false)),
  keys: define([rest(map)], (maps, { budget }) => maps.flatMap((entries) => keysOf(entries, budget))),
  values,
  pluck: define([mapKey, rest(unreadMap)], (key, maps, { budget }) =>
    maps.map((entries) => entries.get(keyOf(key, budget))).filter((value) => value !== undefined),
  ),
  merge: merger(isEmpty),
  mergeOverwrite: merger(() => true),
  dig: define([rest(anything)], (terms, { budget }) => {
    const [fallback = null, root] = terms.slice(-2);
    if (terms.length < 3 || !isMap(root)) throw new ArgumentError("expected keys, then a default, then a map");
    let value: Value | undefined = root;
    for (const key of terms.slice(0, -2)) value = isMap(value) ? value.get(keyOf(key, budget)) : undefined;
    return value === undefined ? fallback : value;
  }),
};
