import { type Budget, checkTextLength, joinWithinLimit } from "../../limits.ts";
import { charactersOf, lengthOfText, offsetOf } from "../access.ts";
import {
  ArgumentError,
  type Context,
  count,
  define,
  type Library,
  listOf,
  optional,
  text,
  textAt,
} from "../signature.ts";

const COMPARISONS_PER_STEP = 64;

/** Go's SplitN: the last of `limit` parts holds the remainder, and a negative limit is none. */
export function split(whole: string, separator: string, limit: number, budget: Budget): string[] {
  if (limit === 0) return [];
  if (separator === "") {
    const characters = charactersOf(whole, budget);
    if (limit < 0 || characters.length <= limit) return characters;
    return [...characters.slice(0, limit - 1), characters.slice(limit - 1).join("")];
  }
  const parts: string[] = [];
  let start = 0;
  for (
    let end;
    parts.length !== limit - 1 && (end = offsetOf(separator, whole, start, budget)) !== -1;
    start = end + separator.length
  ) {
    budget.spend(1);
    parts.push(whole.slice(start, end));
  }
  parts.push(whole.slice(start));
  return parts;
}

export function replace(whole: string, old: string, replacement: string, limit: number, budget: Budget): string {
  const pieces = split(whole, old, -1, budget);
  budget.spend(pieces.length);
  const parts = old === "" ? [""].concat(pieces, "") : pieces;
  if (limit < 0 || limit >= parts.length - 1) return joinWithinLimit(parts, replacement);
  return joinWithinLimit(parts.slice(0, limit + 1), replacement) + old + parts.slice(limit + 1).join(old);
}

export function repeat(piece: string, times: number): string {
  if (times < 0) throw new ArgumentError("the count cannot be negative");
  checkTextLength(Math.max(piece.length, 1) * times);
  return piece.repeat(times);
}

export function trimCharacters(whole: string, unwanted: string, budget: Budget): string {
  const characters = charactersOf(whole, budget);
  const cutset = new Set(charactersOf(unwanted, budget));
  const isKept = (character: string): boolean => !cutset.has(character);
  return characters.slice(characters.findIndex(isKept), characters.findLastIndex(isKept) + 1).join("");
}

export function trimPrefix(whole: string, prefix: string): string {
  return whole.startsWith(prefix) ? whole.slice(prefix.length) : whole;
}

export function trimSuffix(whole: string, suffix: string): string {
  return whole.endsWith(suffix) ? whole.slice(0, whole.length - suffix.length) : whole;
}

function position(whole: string, offset: number, { budget }: Context): bigint {
  return offset === -1 ? -1n : lengthOfText(whole.slice(0, offset), budget);
}

const casedText = textAt(1 / 4);
export const upper = define([casedText], (whole) => whole.toUpperCase());
export const lower = define([casedText], (whole) => whole.toLowerCase());

export const STRING_FUNCTIONS: Library = {
  upper,
  lower,
  trim: define([text, optional(text)], (whole, unwanted, { budget }) =>
    unwanted === undefined ? whole.trim() : trimCharacters(whole, unwanted, budget),
  ),
  trimPrefix: define([text, optional(text)], (whole, prefix) => trimPrefix(whole, prefix ?? " ")),
  trimSuffix: define([text, optional(text)], (whole, suffix) => trimSuffix(whole, suffix ?? " ")),
  split: define([text, text, optional(count)], (whole, separator, limit, { budget }) =>
    split(whole, separator, limit ?? -1, budget),
  ),
  splitAfter: define([text, text, optional(count)], (whole, separator, limit, { budget }) =>
    split(whole, separator, limit ?? -1, budget).map((part, index, { length }) =>
      index < length - 1 ? part + separator : part,
    ),
  ),
  replace: define([text, text, text, optional(count)], (whole, old, replacement, limit, { budget }) =>
    replace(whole, old, replacement, limit ?? -1, budget),
  ),
  repeat: define([text, count], repeat),
  join: define([listOf(text), optional(text)], (pieces, separator) => joinWithinLimit(pieces, separator ?? "")),
  indexOf: define([text, text], (whole, part, context) =>
    position(whole, offsetOf(part, whole, 0, context.budget), context),
  ),
  lastIndexOf: define([text, text], (whole, part, context) => {
    // A backward search compares the part afresh at every position.
    context.budget.spend((whole.length * part.length) / COMPARISONS_PER_STEP);
    return position(whole, whole.lastIndexOf(part), context);
  }),
  hasPrefix: define([text, text], (whole, prefix) => whole.startsWith(prefix)),
  hasSuffix: define([text, text], (whole, suffix) => whole.endsWith(suffix)),
};
