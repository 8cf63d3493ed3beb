import { ExpressionError } from "../errors.ts";
import { type Budget, checkNesting, checkTextLength } from "../limits.ts";
import { matches } from "../regex.ts";
import { Duration } from "../time/duration.ts";
import { Instant } from "../time/instant.ts";
import { isList, isMap, isNumber, typeName, type Value } from "../value.ts";
import { keyOf } from "./access.ts";

/** Gives `undefined` for operands that it does not apply to. */
type Operation = (left: Value, right: Value, budget: Budget) => Value | undefined;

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
  budget.spend(length);
  return Array.from({ length }, (_, index) => start + BigInt(index) * step);
}

const isIn: Operation = (member, container, budget) => {
  if (isList(container)) return container.some((element) => areEqual(member, element, budget));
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
    contains: textTest((text, part) => text.includes(part)),
    startsWith: textTest((text, prefix) => text.startsWith(prefix)),
    endsWith: textTest((text, suffix) => text.endsWith(suffix)),
    matches: textTest((text, pattern, budget) => matches(pattern, text, budget)),
  }),
);

export function applyBinary(operator: string, left: Value, right: Value, budget: Budget): Value {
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

function orderOf(left: Value, right: Value, budget: Budget): number | undefined {
  const order = <T extends bigint | number | string>(a: T, b: T): number => (a < b ? -1 : a > b ? 1 : a >= b ? 0 : NaN);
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
  const order = orderOf(left, right, budget);
  if (order !== undefined) return order;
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
    for (const [key, member] of left) if (!areEqual(member, right.get(key), budget, depth + 1)) return false;
    return true;
  }
  return orderOf(left, right, budget) === 0 || left === right;
}
