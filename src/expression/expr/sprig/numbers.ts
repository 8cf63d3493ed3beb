import { readInt } from "../functions/conversions.ts";
import { roundHalfAway } from "../functions/numbers.ts";
import { divisor, range, wrap } from "../operators.ts";
import { ArgumentError, type Callable, count, define, int, type Library, parameter, rest, text } from "../signature.ts";
import { looseFloat, looseInt, looseStrings } from "./values.ts";

const STEPS_PER_DECIMAL = 12;

/** A float that is worked on by way of its digits. */
const decimal = parameter("a value", (value, context) => {
  context.budget.spend(STEPS_PER_DECIMAL);
  return looseFloat.read([value], 0, context);
});

function foldInts(combine: (a: bigint, b: bigint) => bigint): Callable {
  return define([looseInt, rest(looseInt)], (first, others) => others.reduce((a, b) => wrap(combine(a, b)), first));
}

/** Sprig does this arithmetic in decimal, so that 0.1 + 0.2 is 0.3. Rounding to 15 digits comes close to that. */
function foldDecimals(combine: (a: number, b: number) => number): Callable {
  return define([decimal, rest(decimal)], (first, others) => {
    const result = others.reduce((a, b) => combine(a, b), first);
    return Number.isInteger(result) ? result : Number(result.toPrecision(15));
  });
}

/** Sums are rounded to the decimals of their terms, because subtraction can leave an error in the leading digits. */
function addDecimals(a: number, b: number): number {
  const decimalsOf = (value: number): number => {
    const [digits = "", exponent] = value.toExponential().split("e");
    return (digits.split(".")[1]?.length ?? 0) - Number(exponent ?? 0);
  };
  return Number((a + b).toFixed(Math.min(Math.max(decimalsOf(a), decimalsOf(b), 0), 100)));
}

const toInt = define([looseInt], (value) => value);
const max = foldInts((a, b) => (a > b ? a : b));

export const SPRIG_NUMBERS: Library = {
  int: toInt,
  int64: toInt,
  float64: define([looseFloat], (value) => value),
  atoi: define([text], (digits) => readInt(digits) ?? 0n),
  add: foldInts((a, b) => a + b),
  add1: define([looseInt], (value) => wrap(value + 1n)),
  sub: define([looseInt, looseInt], (a, b) => wrap(a - b)),
  mul: foldInts((a, b) => a * b),
  div: define([looseInt, looseInt], (a, b) => wrap(a / divisor(b))),
  mod: define([looseInt, looseInt], (a, b) => a % divisor(b)),
  max,
  biggest: max,
  min: foldInts((a, b) => (a < b ? a : b)),
  addf: foldDecimals(addDecimals),
  add1f: define([decimal], (value) => addDecimals(value, 1)),
  subf: foldDecimals((a, b) => addDecimals(a, -b)),
  mulf: foldDecimals((a, b) => a * b),
  divf: foldDecimals((a, b) => {
    if (b === 0) throw new ArgumentError("division by zero");
    return a / b;
  }),
  maxf: define([looseFloat, rest(looseFloat)], (first, others) => others.reduce((a, b) => Math.max(a, b), first)),
  minf: define([looseFloat, rest(looseFloat)], (first, others) => others.reduce((a, b) => Math.min(a, b), first)),
  floor: define([looseFloat], Math.floor),
  ceil: define([looseFloat], Math.ceil),
  round: define([looseFloat, count], (value, places) => roundHalfAway(value * 10 ** places) / 10 ** places),
  until: define([int], (stop, { budget }) => range(0n, stop, stop < 0n ? -1n : 1n, budget)),
  untilStep: define([int, int, int], (start, stop, step, { budget }) => range(start, stop, step, budget)),
  seq: define([int, rest(int)], (first, others, context) => {
    if (others.length > 2) return "";
    const [start, end] = others.length === 0 ? [1n, first] : [first, others.at(-1) ?? first];
    const direction = end < start ? -1n : 1n;
    const step = others.length === 2 ? (others[0] ?? direction) : direction;
    return looseStrings.read([range(start, end + direction, step, context.budget)], 0, context).join(" ");
  }),
};
