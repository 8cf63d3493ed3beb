import type { ValueList } from "../../value.ts";
import { wrap } from "../operators.ts";
import {
  anything,
  ArgumentError,
  type Callable,
  type Context,
  define,
  float,
  int,
  type Library,
  listOf,
  numeric,
  rest,
} from "../signature.ts";
import { flatten } from "./collections.ts";

type Numbers = readonly (bigint | number)[];

export function roundHalfAway(value: number): number {
  return Math.sign(value) * Math.round(Math.abs(value));
}

const allNumbers = listOf(numeric);

/** Takes numbers, arrays of them, or both. */
function statistic(summarise: (numbers: Numbers) => bigint | number | null): Callable {
  return define([rest(anything)], (values: ValueList, context: Context) =>
    summarise(allNumbers.read([flatten(values, context.budget)], 0, context)),
  );
}

function mean(numbers: Numbers): number {
  return numbers.reduce<number>((total, value) => total + Number(value), 0) / (numbers.length || 1);
}

function median(numbers: Numbers): number {
  const sorted = new Float64Array(numbers.map(Number)).sort();
  return mean(Array.from(sorted.subarray((sorted.length - 1) >> 1, (sorted.length >> 1) + 1)));
}

function shift(apply: (value: bigint, places: bigint) => bigint): Callable {
  return define([int, int], (value, places) => {
    if (places < 0n) throw new ArgumentError("the shift cannot be negative");
    return wrap(apply(value, places > 64n ? 64n : places));
  });
}

export const NUMBER_FUNCTIONS: Library = {
  abs: define([numeric], (value) => (value < 0 ? -value : value)),
  ceil: define([float], Math.ceil),
  floor: define([float], Math.floor),
  round: define([float], roundHalfAway),
  max: statistic((numbers) => (numbers.length === 0 ? null : numbers.reduce((a, b) => (b > a ? b : a)))),
  min: statistic((numbers) => (numbers.length === 0 ? null : numbers.reduce((a, b) => (b < a ? b : a)))),
  mean: statistic(mean),
  median: statistic(median),
  bitand: define([int, int], (a, b) => a & b),
  bitor: define([int, int], (a, b) => a | b),
  bitxor: define([int, int], (a, b) => a ^ b),
  bitnand: define([int, int], (a, b) => a & ~b),
  bitnot: define([int], (value) => ~value),
  bitshl: shift((value, places) => value << places),
  bitshr: shift((value, places) => value >> places),
  bitushr: shift((value, places) => BigInt.asUintN(64, value) >> places),
};
