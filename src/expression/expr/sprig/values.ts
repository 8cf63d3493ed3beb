// Sprig converts most arguments instead of checking them, and what it cannot convert is zero.
import { display } from "../../printf.ts";
import { isList, isMap, isNumber, typeName, type Value } from "../../value.ts";
import { asString, readFloat, readInt } from "../functions/conversions.ts";
import { areEqual, truncate, wrap } from "../operators.ts";
import {
  anything,
  ArgumentError,
  bool,
  define,
  type Library,
  optional,
  paidFor,
  parameter,
  rest,
  text,
} from "../signature.ts";

/** Reads an integer as Go source would, so `0x1f` is 31 and `010` is 8. */
function readLiteral(written: string): bigint {
  const [, sign, digits] =
    /^([+-]?)(0x[\da-f]{1,16}|0b[01]{1,64}|0o?[0-7]{1,22}|[1-9]\d{0,18})(?:\.0*)?$/i.exec(written) ?? [];
  if (digits === undefined) return 0n;
  const size = BigInt(digits.replace(/^0(?=\d)/, "0o"));
  return readInt(`${sign}${size}`) ?? 0n;
}

export const looseInt = parameter("a value", (value, { budget }) => {
  if (typeof value === "string") return readLiteral(paidFor(value, budget));
  return isNumber(value) ? wrap(truncate(value)) : BigInt(value === true);
});

export const looseFloat = parameter("a value", (value, { budget }) => {
  if (typeof value === "string") return readFloat(paidFor(value, budget)) ?? 0;
  return isNumber(value) ? Number(value) : Number(value === true);
});

/** Nil is left out, and any other single value is a list of one. */
export const looseStrings = parameter("a value", (value, { budget }) =>
  paidFor(isList(value) ? value : [value], budget)
    .filter((member) => member !== null)
    .map((member) => paidFor(display(member, budget), budget)),
);

export function isEmpty(value: Value): boolean {
  if (isList(value)) return value.length === 0;
  return isMap(value) ? value.size === 0 : !value;
}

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
