// Go's regular expressions. RE2 does not backtrack, so the cost of a search is known before it starts.
import { type Matcher, RE2JS } from "re2js";
import { cached } from "./cache.ts";
import { attempt, excerpt, ExpressionError } from "./errors.ts";
import type { Budget } from "./limits.ts";

const MAX_PATTERN_LENGTH = 4096;
const MAX_INSTRUCTIONS = 20_000;
const INSTRUCTION_CHARACTERS_PER_STEP = 32;
/** Few, since one can take megabytes. */
const PATTERN_CACHE = { maxEntries: 32, maxTextLength: MAX_PATTERN_LENGTH };
/** Compiling is paid for at each use, cached or not, by a measure that only a huge pattern notices. */
const SQUARED_INSTRUCTIONS_PER_STEP = 1000;
/** A pattern is known to be too large only once it is compiled. */
const STEPS_PER_REFUSED_CHARACTER = 1000;
const RESCANNED_CHARACTERS_PER_STEP = 64;

const compile = cached(PATTERN_CACHE, (pattern): RE2JS => {
  const invalid = (cause: string): ExpressionError =>
    new ExpressionError(`invalid regular expression ${excerpt(pattern)}: ${cause}`);
  if (pattern.length > MAX_PATTERN_LENGTH) throw invalid(`longer than ${MAX_PATTERN_LENGTH} characters`);
  let regex: RE2JS;
  try {
    regex = RE2JS.compile(pattern);
  } catch (error) {
    throw invalid(error instanceof Error ? error.message.replace("error parsing regexp: ", "") : String(error));
  }
  if (regex.programSize() > MAX_INSTRUCTIONS) throw invalid(`more than ${MAX_INSTRUCTIONS} instructions`);
  return regex;
});

function prepare(pattern: string, text: string, budget: Budget): RE2JS {
  const regex = attempt(() => compile(pattern));
  if (regex instanceof ExpressionError) {
    budget.spend(Math.min(pattern.length, MAX_PATTERN_LENGTH) * STEPS_PER_REFUSED_CHARACTER);
    throw regex;
  }
  const size = regex.programSize();
  budget.spend(size * (1 + text.length / INSTRUCTION_CHARACTERS_PER_STEP + size / SQUARED_INSTRUCTIONS_PER_STEP));
  return regex;
}

export function matches(pattern: string, text: string, budget: Budget): boolean {
  return prepare(pattern, text, budget).test(text);
}

export interface Match {
  readonly start: number;
  readonly end: number;
  readonly text: string;
  /** By number or by name; empty if there is no such group. Valid until the next match is asked for. */
  group(name: string): string;
}

export function* matchesOf(pattern: string, text: string, budget: Budget): Generator<Match, undefined> {
  const matcher = prepare(pattern, text, budget).matcher(text);
  let previousEnd = -1;
  while (matcher.find()) {
    const [start, end] = [matcher.start(), matcher.end()];
    // Each search may read on to the end of the text before it settles for a short match.
    budget.spend(1 + (text.length - end) / RESCANNED_CHARACTERS_PER_STEP);
    // Go drops an empty match that touches the one before.
    if (end !== previousEnd)
      yield { start, end, text: text.slice(start, end), group: (name) => groupOf(matcher, name) };
    previousEnd = end;
  }
}

function groupOf(matcher: Matcher, name: string): string {
  if (/^\d+$/.test(name)) return Number(name) <= matcher.groupCount() ? (matcher.group(Number(name)) ?? "") : "";
  return Object.hasOwn(matcher.pattern().namedGroups(), name) ? (matcher.group(name) ?? "") : "";
}
