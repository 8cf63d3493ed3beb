import { ExpressionError } from "../errors.ts";
import { type Budget, checkNesting, checkTextLength, STEPS_PER_ENTRY } from "../limits.ts";
import { matches } from "../regex.ts";
import { Duration } from "../time/duration.ts";
import { Instant } from "../time/instant.ts";
import { isList, isMap, isNumber, typeName, type Value, type ValueList } from "../value.ts";
import { keyOf, offsetOf } from "./access.ts";

/** Gives `undefined` for operands that it does not apply to. */
type Operation = (left: Value, right: Value, budget: Budget) => Value | undefined;

const STEPS_PER_TIME = 4;
const STEPS_PER_LONG_INT = 8;
/** A shorter list is searched faster than it is indexed. */
const MIN_INDEXED_LENGTH = 16;

/** Ints overflow as Go's do. */
export function wrap(value: bigint): bigint {
  return BigInt.asIntN(64, value);
}

export function truncate(value: bigint | number): bigint {
  if (typeof value === "bigint") return value;
  if (!(Math.abs(value) < 2 ** 63)) throw new ExpressionError(`${value} does not fit in an int`);
  return BigInt(Math.trunc(value));
}

export function divisor(value: bigint): bigint {
  if (value === 0n) throw new ExpressionError("integer divide by zero");
  return value;
}

/** Ints stay ints if there is an operation for them. Anything mixed is a float. */
function numeric(onFloats: (a: number, b: number) => number, onInts?: (a: bigint, b: bigint) => bigint): Operation {
  return (left, right) => {
    if (onInts && typeof left === "bigint" && typeof right === "bigint") return wrap(onInts(left, right));
    return isNumber(left) && isNumber(right) ? onFloats(Number(left), Number(right)) : undefined;
  };
}

const addNumbers = numeric(
  (a, b) => a + b,
  (a, b) => a + b,
);
const subtractNumbers = numeric(
  (a, b) => a - b,
  (a, b) => a - b,
);
const multiplyNumbers = numeric(
  (a, b) => a * b,
  (a, b) => a * b,
);

const add: Operation = (left, right, budget) => {
  if (typeof left === "string" && typeof right === "string") {
    checkTextLength(left.length + right.length);
    // Nothing is copied until the result is read, and that pays for itself.
    budget.spendOnText(Math.min(left.length, right.length));
    return left + right;
  }
  if (left instanceof Instant && right instanceof Duration) return left.plus(right.nanoseconds);
  if (left instanceof Duration && right instanceof Instant) return right.plus(left.nanoseconds);
  if (left instanceof Duration && right instanceof Duration)
    return new Duration(wrap(left.nanoseconds + right.nanoseconds));
  return addNumbers(left, right, budget);
};

const subtract: Operation = (left, right, budget) => {
  if (left instanceof Instant && right instanceof Instant)
    return new Duration(left.epochNanoseconds - right.epochNanoseconds);
  if (right instanceof Duration) return add(left, new Duration(-right.nanoseconds), budget);
  return subtractNumbers(left, right, budget);
};

const multiply: Operation = (left, right, budget) => {
  const [span, factor] = left instanceof Duration ? [left, right] : [right, left];
  if (!(span instanceof Duration)) return multiplyNumbers(left, right, budget);
  const product = multiplyNumbers(span.nanoseconds, factor, budget);
  return isNumber(product) ? new Duration(truncate(product)) : undefined;
};

export function range(start: bigint, stop: bigint, step: bigint, budget: Budget): bigint[] {
  const length = step === 0n ? 0 : Math.max(0, Math.ceil(Number(stop - start) / Number(step)));
  // JSON can hold ints that take many words each.
  budget.spend(length * (wrap(start) === start && wrap(stop) === stop ? 1 : STEPS_PER_LONG_INT));
  return Array.from({ length }, (_, index) => start + BigInt(index) * step);
}

const isIn: Operation = (member, container, budget) => {
  if (isList(container)) return includes(container, member, budget);
  if (isMap(container)) return container.has(keyOf(member, budget));
  return container === null ? false : undefined;
};

function ordering(holds: (order: number) => boolean): Operation {
  return (left, right, budget) => holds(compare(left, right, budget));
}

function textTest(holds: (text: string, other: string, budget: Budget) => boolean): Operation {
  return (left, right, budget) => {
    if (left === null || right === null) return false;
    if (typeof left !== "string" || typeof right !== "string") return undefined;
    budget.spendOnText(Math.max(left.length, right.length));
    return holds(left, right, budget);
  };
}

const OPERATIONS = new Map(
  Object.entries<Operation>({
    "+": add,
    "-": subtract,
    "*": multiply,
    "/": numeric((a, b) => a / b),
    "**": numeric((a, b) => a ** b),
    "%": (a, b) => (typeof a === "bigint" && typeof b === "bigint" ? a % divisor(b) : undefined),
    "..": (a, b, budget) => (typeof a === "bigint" && typeof b === "bigint" ? range(a, b + 1n, 1n, budget) : undefined),
    "==": (a, b, budget) => areEqual(a, b, budget),
    "!=": (a, b, budget) => !areEqual(a, b, budget),
    "<": ordering((order) => order < 0),
    "<=": ordering((order) => order <= 0),
    ">": ordering((order) => order > 0),
    ">=": ordering((order) => order >= 0),
    in: isIn,
    contains: textTest((text, part, budget) => offsetOf(part, text, 0, budget) !== -1),
    startsWith: textTest((text, prefix) => text.startsWith(prefix)),
    endsWith: textTest((text, suffix) => text.endsWith(suffix)),
    matches: textTest((text, pattern, budget) => matches(pattern, text, budget)),
  }),
);

export function applyBinary(operator: string, left: Value, right: Value, budget: Budget): Value {
  if (left instanceof Instant || right instanceof Instant) budget.spend(STEPS_PER_TIME);
  const result = OPERATIONS.get(operator)?.(left, right, budget);
  if (result !== undefined) return result;
  throw new ExpressionError(
    `invalid operation: ${typeName(left)} ${operator} ${typeName(right)}${advice(left, right)}`,
  );
}

export function applyUnary(operator: string, operand: Value): Value {
  if (operator === "!" && typeof operand === "boolean") return !operand;
  if (operator === "+" && isNumber(operand)) return operand;
  if (operator === "-" && isNumber(operand)) return typeof operand === "bigint" ? wrap(-operand) : -operand;
  if (operator === "-" && operand instanceof Duration) return new Duration(-operand.nanoseconds);
  throw new ExpressionError(`invalid operation: ${operator}${typeName(operand)}`);
}

function advice(left: Value, right: Value): string {
  const isMixed = (typeof left === "string" && isNumber(right)) || (isNumber(left) && typeof right === "string");
  return isMixed ? "; convert with asInt(), asFloat() or string()" : "";
}

function order<T extends bigint | number | string>(a: T, b: T): number {
  return a < b ? -1 : a > b ? 1 : a >= b ? 0 : NaN;
}

function orderOf(left: Value, right: Value, budget: Budget): number | undefined {
  if (isNumber(left) && isNumber(right)) return order(left, right);
  if (left instanceof Instant && right instanceof Instant) return order(left.epochNanoseconds, right.epochNanoseconds);
  if (left instanceof Duration && right instanceof Duration) return order(left.nanoseconds, right.nanoseconds);
  if (typeof left !== "string" || typeof right !== "string") return undefined;
  budget.spendOnText(Math.max(left.length, right.length));
  return order(left, right);
}

/** Negative, zero or positive; NaN if either is NaN. */
export function compare(left: Value, right: Value, budget: Budget): number {
  budget.spend(1);
  const found = orderOf(left, right, budget);
  if (found !== undefined) return found;
  throw new ExpressionError(`cannot compare ${typeName(left)} with ${typeName(right)}${advice(left, right)}`);
}

/** Deep. An int equals the same float, and nothing else is converted. */
export function areEqual(left: Value, right: Value | undefined, budget: Budget, depth = 0): boolean {
  checkNesting(depth);
  budget.spend(1);
  if (right === undefined) return false;
  if (isList(left) && isList(right)) {
    return left.length === right.length && left.every((member, at) => areEqual(member, right[at], budget, depth + 1));
  }
  if (isMap(left) && isMap(right)) {
    if (left.size !== right.size) return false;
    for (const [key, member] of left) {
      budget.spend(1);
      budget.spendOnKey(key);
      if (!areEqual(member, right.get(key), budget, depth + 1)) return false;
    }
    return true;
  }
  return orderOf(left, right, budget) === 0 || left === right;
}

const floatBits = new DataView(new ArrayBuffer(8));
const mix = (hash: number, word: number): number => Math.imul(hash ^ (hash >>> 15) ^ word, 0x01000193) + 1;

/** The same for any two values that are equal. */
function hashOf(value: Value, budget: Budget, depth = 0): number {
  checkNesting(depth);
  budget.spend(1);
  let hash = 0;
  if (typeof value === "string") {
    budget.spendOnText(value.length);
    for (let at = 0; at < value.length; at++) hash = mix(hash, value.charCodeAt(at));
  } else if (isList(value)) {
    for (const member of value) hash = mix(hash, hashOf(member, budget, depth + 1));
  } else if (isMap(value)) {
    // A sum, since the order of the entries does not count.
    for (const [key, member] of value)
      hash = (hash + mix(mix(0, hashOf(key, budget)), hashOf(member, budget, depth + 1))) | 0;
  } else {
    const size =
      value instanceof Instant ? value.epochNanoseconds : value instanceof Duration ? value.nanoseconds : value;
    floatBits.setFloat64(0, Number(size) || 0);
    hash = mix(mix(0, floatBits.getInt32(0)), floatBits.getInt32(4));
  }
  return mix(hash, 0) >> 1;
}

/** Compares only values that may be equal, so that a search takes constant time. */
export class ValueSet {
  readonly #byHash = new Map<number, readonly Value[]>();

  constructor(members: ValueList, budget: Budget) {
    for (const member of members) this.add(member, budget);
  }

  has(value: Value, budget: Budget): boolean {
    return this.#byHash.get(hashOf(value, budget))?.some((other) => areEqual(value, other, budget)) ?? false;
  }

  /** Says whether it was new. */
  add(value: Value, budget: Budget): boolean {
    const hash = hashOf(value, budget);
    const alike = this.#byHash.get(hash) ?? [];
    if (alike.some((other) => areEqual(value, other, budget))) return false;
    budget.spend(2 * STEPS_PER_ENTRY);
    this.#byHash.set(hash, alike.concat([value]));
    return true;
  }
}

/** A list that is searched once is likely to be searched in a loop, so the second search indexes it. */
const searchedLists = new WeakMap<ValueList, ValueSet | "once">();

export function includes(elements: ValueList, wanted: Value, budget: Budget): boolean {
  let index = searchedLists.get(elements);
  if (index === "once") searchedLists.set(elements, (index = new ValueSet(elements, budget)));
  if (index) return index.has(wanted, budget);
  const position = elements.findIndex((element) => areEqual(wanted, element, budget));
  if ((position === -1 ? elements.length : position) >= MIN_INDEXED_LENGTH) searchedLists.set(elements, "once");
  return position !== -1;
}
