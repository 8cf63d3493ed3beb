import { append } from "../../../util/lists.ts";
import { STEPS_PER_MAP } from "../../limits.ts";
import { typeName, type Value, type ValueList } from "../../value.ts";
import { keyOf } from "../access.ts";
import { applyBinary, compare } from "../operators.ts";
import {
  anything,
  ArgumentError,
  type Context,
  define,
  type Library,
  list,
  optional,
  type Parameter,
  type Predicate,
  predicate,
  text,
  unreadList,
} from "../signature.ts";

type Test = (element: Value, index: number) => boolean;

function toTest(body: Predicate): Test {
  return (element, index) => {
    const result = body(element, index);
    if (typeof result === "boolean") return result;
    throw new ArgumentError(`expected a bool from the predicate but got ${typeName(result)}`);
  };
}

const test: Parameter<Test> = {
  ...predicate,
  read: (args, index, context) => toTest(predicate.read(args, index, context)),
};
const itself: Predicate = (element) => element;
const indexOrNil = (index: number): Value => (index === -1 ? null : BigInt(index));

function sortBy(elements: ValueList, keyFor: Predicate, order: string | undefined, { budget }: Context): Value {
  if (order !== undefined && order !== "asc" && order !== "desc")
    throw new ArgumentError('the order must be "asc" or "desc"');
  return elements
    .map((element, index) => ({ element, key: keyFor(element, index) }))
    .sort((a, b) => compare(a.key, b.key, budget) * (order === "desc" ? -1 : 1))
    .map(({ element }) => element);
}

export const PREDICATE_FUNCTIONS: Library = {
  all: define([unreadList, test], (elements, holds) => elements.every(holds)),
  any: define([unreadList, test], (elements, holds) => elements.some(holds)),
  none: define([unreadList, test], (elements, holds) => !elements.some(holds)),
  one: define([unreadList, test], (elements, holds) => elements.filter(holds).length === 1),
  filter: define([unreadList, test], (elements, holds) => elements.filter(holds)),
  find: define([unreadList, test], (elements, holds) => elements.find(holds) ?? null),
  findLast: define([unreadList, test], (elements, holds) => elements.findLast(holds) ?? null),
  findIndex: define([unreadList, test], (elements, holds) => indexOrNil(elements.findIndex(holds))),
  findLastIndex: define([unreadList, test], (elements, holds) => indexOrNil(elements.findLastIndex(holds))),
  count: define([list, optional(test)], (elements, holds) => BigInt(elements.filter(holds ?? toTest(itself)).length)),
  map: define([unreadList, predicate], (elements, body) => elements.map((element, index) => body(element, index))),
  sum: define([list, optional(predicate)], (elements, body, { budget }) =>
    elements.reduce<Value>(
      (total, element, index) => applyBinary("+", total, (body ?? itself)(element, index), budget),
      0n,
    ),
  ),
  reduce: define([unreadList, predicate, optional(anything)], (elements, body, initial) => {
    const step = (accumulator: Value, element: Value, index: number): Value => body(element, index, accumulator);
    if (initial !== undefined) return elements.reduce(step, initial);
    if (elements.length === 0) throw new ArgumentError("an empty array needs an initial value");
    return elements.reduce(step);
  }),
  groupBy: define([unreadList, predicate], (elements, body, { budget }) => {
    const groups = new Map<string, Value[]>();
    for (const [index, element] of elements.entries()) {
      const key = keyOf(body(element, index), budget);
      budget.spend(groups.has(key) ? 1 : STEPS_PER_MAP);
      append(groups, key, element);
    }
    return groups;
  }),
  sort: define([list, optional(text)], (elements, order, context) => sortBy(elements, itself, order, context)),
  sortBy: define([list, predicate, optional(text)], sortBy),
};
