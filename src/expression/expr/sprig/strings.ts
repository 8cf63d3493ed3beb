import { payForEscapes } from "../../json.ts";
import { type Budget, joinWithinLimit, STEPS_PER_ENTRY } from "../../limits.ts";
import type { ValueMap } from "../../value.ts";
import { lengthOfText, offsetOf, sliceText } from "../access.ts";
import { lower, repeat, replace, split, trimCharacters, trimPrefix, trimSuffix, upper } from "../functions/strings.ts";
import {
  anything,
  type Callable,
  type Context,
  count,
  define,
  type Library,
  rest,
  text,
  textAt,
} from "../signature.ts";
import { looseStrings } from "./values.ts";

function numbered(parts: readonly string[], budget: Budget): ValueMap {
  budget.spend(parts.length * 2 * STEPS_PER_ENTRY);
  return new Map(parts.map((part, index) => [`_${index}`, part]));
}

function indent(width: number, whole: string, { budget }: Context): string {
  const margin = repeat(" ", width);
  return margin + replace(whole, "\n", `\n${margin}`, -1, budget);
}

/** For functions that work a character at a time. */
export function rewriter(rewrite: (whole: string) => string): Callable {
  return define([textAt(1)], rewrite);
}

function delimitWords(whole: string, delimiter: string): string {
  return whole.replace(/(?<=[\p{Ll}\d])(?=\p{Lu})|(?<=\p{Lu})(?=\p{Lu}\p{Ll})|[\s_-]/gu, delimiter).toLowerCase();
}

function spaced(write: (piece: string, budget: Budget) => string): Callable {
  return define([rest(anything)], (values, context) =>
    joinWithinLimit(
      looseStrings.read([values], 0, context).map((piece) => write(piece, context.budget)),
      " ",
    ),
  );
}

function abbreviate(width: number, whole: string, budget: Budget): string {
  return width < 4 || lengthOfText(whole, budget) <= width ? whole : `${sliceText(whole, 0, width - 3, budget)}...`;
}

export const SPRIG_STRINGS: Library = {
  upper,
  lower,
  trim: define([text], (whole) => whole.trim()),
  trimAll: define([text, text], (unwanted, whole, { budget }) => trimCharacters(whole, unwanted, budget)),
  trimPrefix: define([text, text], (prefix, whole) => trimPrefix(whole, prefix)),
  trimSuffix: define([text, text], (suffix, whole) => trimSuffix(whole, suffix)),
  contains: define([text, text], (part, whole, { budget }) => offsetOf(part, whole, 0, budget) !== -1),
  hasPrefix: define([text, text], (prefix, whole) => whole.startsWith(prefix)),
  hasSuffix: define([text, text], (suffix, whole) => whole.endsWith(suffix)),
  repeat: define([count, text], (times, piece) => repeat(piece, times)),
  replace: define([text, text, text], (old, replacement, whole, { budget }) =>
    replace(whole, old, replacement, -1, budget),
  ),
  substr: define([count, count, text], (start, end, whole, { budget }) =>
    sliceText(whole, Math.max(start, 0), end < 0 ? undefined : end, budget),
  ),
  trunc: define([count, text], (length, whole, { budget }) =>
    length < 0 ? sliceText(whole, length, undefined, budget) : sliceText(whole, 0, length, budget),
  ),
  abbrev: define([count, text], (width, whole, { budget }) => abbreviate(width, whole, budget)),
  nospace: rewriter((whole) => whole.replace(/\s+/g, "")),
  initials: rewriter((whole) => whole.match(/(?<!\S)\S/gu)?.join("") ?? ""),
  title: rewriter((whole) => whole.replace(/(?<![\p{L}\d_])\p{L}/gu, (letter) => letter.toUpperCase())),
  untitle: rewriter((whole) => whole.replace(/(?<!\S)\S/gu, (letter) => letter.toLowerCase())),
  swapcase: rewriter((whole) =>
    whole.replace(/\p{L}/gu, (letter) =>
      letter === letter.toLowerCase() ? letter.toUpperCase() : letter.toLowerCase(),
    ),
  ),
  snakecase: rewriter((whole) => delimitWords(whole, "_")),
  kebabcase: rewriter((whole) => delimitWords(whole, "-")),
  camelcase: rewriter((whole) =>
    whole.replace(/(?:^|(?<=.)[\s_-])([^\s_-])/gu, (_, letter: string) => letter.toUpperCase()),
  ),
  quote: spaced((piece, budget) => {
    payForEscapes(piece, budget);
    return JSON.stringify(piece);
  }),
  squote: spaced((piece) => `'${piece}'`),
  cat: spaced((piece) => piece),
  indent: define([count, text], indent),
  nindent: define([count, text], (width, whole, context) => `\n${indent(width, whole, context)}`),
  plural: define([text, text, count], (one, many, amount) => (amount === 1 ? one : many)),
  join: define([text, looseStrings], (separator, pieces) => joinWithinLimit(pieces, separator)),
  splitList: define([text, text], (separator, whole, { budget }) => split(whole, separator, -1, budget)),
  split: define([text, text], (separator, whole, { budget }) => numbered(split(whole, separator, -1, budget), budget)),
  splitn: define([text, count, text], (separator, limit, whole, { budget }) =>
    numbered(split(whole, separator, limit, budget), budget),
  ),
};
