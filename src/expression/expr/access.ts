// Indexing and slicing.
import { utf8ToBytes } from "@noble/hashes/utils";
import { excerpt, ExpressionError } from "../errors.ts";
import type { Budget } from "../limits.ts";
import { display } from "../printf.ts";
import { isList, isMap, typeName, type Value } from "../value.ts";

const STEPS_PER_ENCODING = 10;

/** Maps have string keys, so a number or a bool stands for its text. */
export function keyOf(value: Value, budget: Budget): string {
  if (isList(value) || isMap(value)) throw new ExpressionError(`cannot use ${typeName(value)} as a key`);
  const key = display(value, budget);
  budget.spendOnKey(key);
  return key;
}

function toIndex(value: Value): number {
  if (typeof value === "bigint" || Number.isInteger(value)) return Number(value);
  throw new ExpressionError(`an index must be an int, not ${typeName(value)}`);
}

/** A missing key gives nil; an index out of range is an error. Indexing a string gives a byte, as in Go. */
export function memberOf(container: Value, key: Value, budget: Budget): Value {
  if (isMap(container)) return container.get(keyOf(key, budget)) ?? null;
  if (typeof key === "string" || !(isList(container) || typeof container === "string")) {
    throw new ExpressionError(`cannot fetch ${excerpt(display(key, budget))} from ${typeName(container)}`);
  }
  if (typeof container === "string") budget.spend(STEPS_PER_ENCODING + container.length / 8);
  const members = isList(container) ? container : utf8ToBytes(container);
  const member = members.at(toIndex(key));
  if (member === undefined)
    throw new ExpressionError(`index ${toIndex(key)} is out of range for length ${members.length}`);
  return isList(container) ? member : BigInt(Number(member));
}

/** Bounds count from the end if negative, and are clamped. */
export function sliceOf(whole: Value, from: Value | undefined, to: Value | undefined, budget: Budget): Value {
  const bounds = [from, to].map((bound) => (bound === undefined ? undefined : toIndex(bound)));
  if (typeof whole === "string") return sliceText(whole, bounds[0], bounds[1], budget);
  if (!isList(whole)) throw new ExpressionError(`cannot slice ${typeName(whole)}`);
  const part = whole.slice(...bounds);
  budget.spend(part.length);
  return part;
}

export function charactersOf(text: string, budget: Budget): string[] {
  budget.spend(text.length);
  return Array.from(text);
}

/** Counts characters where Go counts bytes, so that it never cuts one in half. */
export function sliceText(text: string, from: number | undefined, to: number | undefined, budget: Budget): string {
  budget.spendOnText(text.length);
  return /[\ud800-\udbff]/.test(text) ? charactersOf(text, budget).slice(from, to).join("") : text.slice(from, to);
}

export function lengthOfText(text: string, budget: Budget): bigint {
  budget.spendOnText(text.length);
  return BigInt(/[\ud800-\udbff]/.test(text) ? charactersOf(text, budget).length : text.length);
}

/** V8 finds a part of up to this length in linear time, and may compare a longer one afresh at every position. */
const MAX_SEARCHED_LENGTH = 250;

/** As `indexOf`. The caller pays for one pass over the text. */
export function offsetOf(part: string, text: string, from: number, budget: Budget): number {
  if (part.length <= MAX_SEARCHED_LENGTH) return text.indexOf(part, from);
  const head = part.slice(0, MAX_SEARCHED_LENGTH);
  for (let at = text.indexOf(head, from); at !== -1; at = text.indexOf(head, at + 1)) {
    budget.spendOnText(part.length);
    if (text.startsWith(part, at)) return at;
  }
  return -1;
}
