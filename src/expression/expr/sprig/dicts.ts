// Sprig's `set`, `unset` and `merge` also change the map that they are given. Here they only return the new one.
import { type Budget, checkNesting } from "../../limits.ts";
import { isMap, type Value, type ValueMap } from "../../value.ts";
import { keyOf } from "../access.ts";
import { values } from "../functions/collections.ts";
import {
  anything,
  ArgumentError,
  type Callable,
  define,
  type Library,
  map,
  rest,
  text,
  unreadMap,
} from "../signature.ts";
import { isEmpty } from "./casts.ts";

type Overwrites = (held: Value) => boolean;

function merge(target: ValueMap, source: ValueMap, overwrites: Overwrites, budget: Budget, depth = 0): ValueMap {
  checkNesting(depth);
  budget.spend(target.size + source.size);
  const merged = new Map(target);
  for (const [key, offered] of source) {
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
  return new Map([...entries].filter(([key]) => named.has(key) === isKept));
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
  get: define([unreadMap, text], (entries, key) => (entries.has(key) ? (entries.get(key) ?? null) : "")),
  hasKey: define([unreadMap, text], (entries, key) => entries.has(key)),
  set: define([map, text, anything], (entries, key, value) => new Map(entries).set(key, value)),
  unset: define([map, text], (entries, key) => filterKeys(entries, [key], false)),
  pick: define([map, rest(text)], (entries, keys) => filterKeys(entries, keys, true)),
  omit: define([map, rest(text)], (entries, keys) => filterKeys(entries, keys, false)),
  keys: define([rest(map)], (maps) => maps.flatMap((entries) => [...entries.keys()].sort())),
  values,
  pluck: define([text, rest(unreadMap)], (key, maps) =>
    maps.map((entries) => entries.get(key)).filter((value) => value !== undefined),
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
