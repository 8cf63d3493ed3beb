import { concat, first, last, reverse, uniq } from "../functions/collections.ts";
import { compare, includes, ValueSet } from "../operators.ts";
import {
  anything,
  ArgumentError,
  count,
  define,
  type Library,
  list,
  optional,
  rest,
  unreadList,
} from "../signature.ts";
import { isEmpty, looseStrings } from "./values.ts";

const append = define([list, anything], (elements, element) => [...elements, element]);
const listOfArguments = define([rest(anything)], (elements) => elements);

export const SPRIG_LISTS: Library = {
  list: listOfArguments,
  tuple: listOfArguments,
  first,
  last,
  reverse,
  uniq,
  concat,
  append,
  push: append,
  prepend: define([list, anything], (elements, element) => [element, ...elements]),
  rest: define([list], (elements) => elements.slice(1)),
  initial: define([list], (elements) => elements.slice(0, -1)),
  compact: define([list], (elements) => elements.filter((element) => !isEmpty(element))),
  has: define([anything, unreadList], (wanted, elements, { budget }) => includes(elements, wanted, budget)),
  without: define([list, rest(anything)], (elements, unwanted, { budget }) => {
    const dropped = new ValueSet(unwanted, budget);
    return elements.filter((element) => !dropped.has(element, budget));
  }),
  slice: define([list, optional(count), optional(count)], (elements, from = 0, to = elements.length) => {
    if (from < 0 || from > to || to > elements.length)
      throw new ArgumentError(`[${from}:${to}] is out of range for length ${elements.length}`);
    return elements.slice(from, to);
  }),
  chunk: define([count, list], (size, elements, { budget }) => {
    if (size < 1) throw new ArgumentError("the size must be at least 1");
    budget.spend((2 * elements.length) / size);
    return Array.from({ length: Math.ceil(elements.length / size) }, (_, index) =>
      elements.slice(index * size, (index + 1) * size),
    );
  }),
  sortAlpha: define([looseStrings], (strings, { budget }) => strings.sort((a, b) => compare(a, b, budget))),
};
