import { isList, isMap, typeName, type Value } from "../../value.ts";
import { asString } from "../functions/conversions.ts";
import { areEqual } from "../operators.ts";
import { anything, ArgumentError, bool, define, type Library, optional, rest, text } from "../signature.ts";
import { isEmpty, looseStrings } from "./casts.ts";

/** Go's name for the kind of a value. */
function kindOf(value: Value): string {
  if (value === null) return "invalid";
  if (typeof value === "number") return "float64";
  if (isList(value)) return "slice";
  return typeof value !== "object" || isMap(value) ? typeName(value) : "struct";
}

export const SPRIG_VALUES: Library = {
  default: define([anything, optional(anything)], (fallback, given) =>
    given === undefined || isEmpty(given) ? fallback : given,
  ),
  empty: define([anything], isEmpty),
  coalesce: define([rest(anything)], (values) => values.find((value) => !isEmpty(value)) ?? null),
  all: define([rest(anything)], (values) => !values.some(isEmpty)),
  any: define([rest(anything)], (values) => !values.every(isEmpty)),
  ternary: define([anything, anything, bool], (ifTrue, ifFalse, condition) => (condition ? ifTrue : ifFalse)),
  fail: define([text], (message) => {
    throw new ArgumentError(message);
  }),
  toString: asString,
  toStrings: define([looseStrings], (strings) => strings),
  kindOf: define([anything], kindOf),
  kindIs: define([text, anything], (kind, value) => kindOf(value) === kind),
  deepEqual: define([anything, anything], (a, b, { budget }) => areEqual(a, b, budget)),
  deepCopy: define([anything], (value) => value),
};
