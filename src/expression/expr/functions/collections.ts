import { type Budget, checkNesting } from "../../limits.ts";
import { isList, isMap, sortedEntries, typeName, type Value, type ValueList } from "../../value.ts";
import { keyOf, lengthOfText } from "../access.ts";
import { areEqual } from "../operators.ts";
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
export const concat = define([rest(list)], (lists) => lists.flatMap((elements) => elements));
export const values = define([map], (entries) => sortedEntries(entries).map(([, value]) => value));

export const uniq = define([list], (elements, { budget }) => {
  // Only values that may be equal are compared, so a long list of strings or numbers takes linear time.
  const seen = new Map<unknown, Value[]>();
  return elements.filter((element) => {
    if (typeof element === "string") budget.spendOnText(element.length);
    const likeness = typeof element === "object" ? null : typeof element === "bigint" ? Number(element) : element;
    const alike = seen.get(likeness) ?? [];
    if (alike.some((other) => areEqual(element, other, budget))) return false;
    alike.push(element);
    seen.set(likeness, alike);
    return true;
  });
});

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
  keys: define([map], (entries) => [...entries.keys()].sort()),
  toPairs: define([map], sortedEntries),
  fromPairs: define([listOf(list)], (pairs, { budget }) => {
    if (pairs.some((pair) => pair.length !== 2)) throw new ArgumentError("each pair must have two elements");
    return new Map(pairs.map(([key = null, value = null]) => [keyOf(key, budget), value]));
  }),
};
