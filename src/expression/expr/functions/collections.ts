import { sortedEntries } from "../../json.ts";
import { type Budget, checkNesting, STEPS_PER_ENTRY } from "../../limits.ts";
import { isList, isMap, typeName, type Value, type ValueList, type ValueMap } from "../../value.ts";
import { keyOf, lengthOfText } from "../access.ts";
import { ValueSet } from "../operators.ts";
import {
  anything,
  ArgumentError,
  count,
  define,
  type Library,
  list,
  listOf,
  map,
  rest,
  unreadList,
} from "../signature.ts";

export function flatten(elements: ValueList, budget: Budget): Value[] {
  const flat: Value[] = [];
  const visit = (members: ValueList, depth: number): void => {
    checkNesting(depth);
    budget.spend(members.length);
    for (const member of members) {
      if (isList(member)) visit(member, depth + 1);
      else flat.push(member);
    }
  };
  visit(elements, 0);
  return flat;
}

export const first = define([unreadList], (elements) => elements[0] ?? null);
export const last = define([unreadList], (elements) => elements.at(-1) ?? null);
export const reverse = define([list], (elements) => elements.toReversed());
export const concat = define([rest(list)], (lists) => {
  const joined: Value[] = [];
  for (const elements of lists) for (const element of elements) joined.push(element);
  return joined;
});
export const values = define([map], (entries, { budget }) => sortedEntries(entries, budget).map(([, value]) => value));

export const uniq = define([list], (elements, { budget }) => {
  const seen = new ValueSet([], budget);
  return elements.filter((element) => seen.add(element, budget));
});

export function keysOf(entries: ValueMap, budget: Budget): string[] {
  return sortedEntries(entries, budget).map(([key]) => key);
}

export const COLLECTION_FUNCTIONS: Library = {
  first,
  last,
  reverse,
  concat,
  uniq,
  values,
  len: define([anything], (value, { budget }) => {
    if (typeof value === "string") return lengthOfText(value, budget);
    if (isList(value)) return BigInt(value.length);
    if (isMap(value)) return BigInt(value.size);
    throw new ArgumentError(`expected a string, an array or a map but got ${typeName(value)}`);
  }),
  get: define([anything, anything], (container, key, { budget }) => {
    if (isMap(container)) return container.get(keyOf(key, budget)) ?? null;
    return isList(container) && typeof key === "bigint" ? (container.at(Number(key)) ?? null) : null;
  }),
  take: define([list, count], (elements, wanted) => {
    if (wanted < 0) throw new ArgumentError("the count cannot be negative");
    return elements.slice(0, wanted);
  }),
  flatten: define([unreadList], (elements, { budget }) => flatten(elements, budget)),
  keys: define([map], (entries, { budget }) => keysOf(entries, budget)),
  toPairs: define([map], (entries, { budget }) => sortedEntries(entries, budget)),
  fromPairs: define([listOf(list)], (pairs, { budget }) => {
    if (pairs.some((pair) => pair.length !== 2)) throw new ArgumentError("each pair must have two elements");
    budget.spend(pairs.length * STEPS_PER_ENTRY);
    return new Map(pairs.map(([key = null, value = null]) => [keyOf(key, budget), value]));
  }),
};
