import { excerpt, ExpressionError } from "../errors.ts";
import type { Budget } from "../limits.ts";
import { display } from "../printf.ts";
import { matches } from "../regex.ts";

/** Every number is a float. Null is what `a ? b` gives when `a` is false, for a `:` to replace. */
export type Operand = null | boolean | number | string | readonly Operand[];

/** Loosest first. All associate to the left. */
export const BINARY_LEVELS: readonly (readonly string[])[] = [
  ["?", ":", "??"],
  ["||"],
  ["&&"],
  ["==", "!=", "<", "<=", ">", ">=", "=~", "!~", "in"],
  ["&", "|", "^"],
  ["<<", ">>"],
  ["+", "-"],
  ["*", "/", "%"],
  ["**"],
];

const toInt = (value: number): bigint => (Number.isFinite(value) ? BigInt.asIntN(64, BigInt(Math.trunc(value))) : 0n);
const toShift = (value: number): bigint => (value >= 0 && value < 64 ? toInt(value) : 64n);

const ARITHMETIC = new Map<string, (left: number, right: number) => number>([
  ["+", (left, right) => left + right],
  ["-", (left, right) => left - right],
  ["*", (left, right) => left * right],
  ["/", (left, right) => left / right],
  ["%", (left, right) => left % right],
  ["**", (left, right) => left ** right],
  ["&", (left, right) => Number(toInt(left) & toInt(right))],
  ["|", (left, right) => Number(toInt(left) | toInt(right))],
  ["^", (left, right) => Number(toInt(left) ^ toInt(right))],
  ["<<", (left, right) => Number(BigInt.asUintN(64, toInt(left) << toShift(right)))],
  [">>", (left, right) => Number(BigInt.asUintN(64, toInt(left)) >> toShift(right))],
]);

const ORDERINGS = new Map<string, (left: number | string, right: number | string) => boolean>([
  ["<", (left, right) => left < right],
  ["<=", (left, right) => left <= right],
  [">", (left, right) => left > right],
  [">=", (left, right) => left >= right],
]);

export function describe(operand: Operand): string {
  return typeof operand === "string" ? `the string ${excerpt(operand)}` : display(operand);
}

export function applyPrefix(operator: string, operand: Operand): Operand {
  if (operator === "!" && typeof operand === "boolean") return !operand;
  if (operator === "-" && typeof operand === "number") return -operand;
  if (operator === "~" && typeof operand === "number") return Number(~toInt(operand));
  throw new ExpressionError(`cannot apply ${operator} to ${describe(operand)}`);
}

/** Whether the left operand alone decides, so that the right one is not evaluated. */
export function settles(operator: string, left: Operand): boolean {
  if (operator === "&&" || operator === "?") return left === false;
  if (operator === "||") return left === true;
  return (operator === ":" || operator === "??") && left !== null;
}

/** For operands that `settles` left open. */
export function applyBinary(operator: string, left: Operand, right: Operand, budget: Budget): Operand {
  if (operator === "==" || operator === "!=") return areEqual(left, right) === (operator === "==");
  // `(a)` is no list, but `x in (a)` plainly means one.
  if (operator === "in") return (isTuple(right) ? right : [right]).some((member) => areEqual(left, member));
  if (operator === ":" || operator === "??" || (operator === "?" && left === true)) return right;
  if ((operator === "&&" || operator === "||") && typeof left === "boolean" && typeof right === "boolean") return right;
  if (operator === "+" && (typeof left === "string" || typeof right === "string"))
    return display(left, budget) + display(right, budget);

  const ordering = ORDERINGS.get(operator);
  if (typeof left === "number" && typeof right === "number") {
    const operation = ordering ?? ARITHMETIC.get(operator);
    if (operation) return operation(left, right);
  }
  if (typeof left === "string" && typeof right === "string") {
    if (ordering) return ordering(left, right);
    if (operator === "=~" || operator === "!~") return matches(right, left, budget) === (operator === "=~");
  }
  const advice = operator === "-" || operator === "/" ? `; quote a value that has a ${operator} in it` : "";
  throw new ExpressionError(`cannot apply ${operator} to ${describe(left)} and ${describe(right)}${advice}`);
}

function isTuple(operand: Operand): operand is readonly Operand[] {
  return Array.isArray(operand);
}

function areEqual(left: Operand, right: Operand): boolean {
  if (!isTuple(left) || !isTuple(right)) return left === right;
  return left.length === right.length && left.every((member, index) => areEqual(member, right[index] ?? null));
}
