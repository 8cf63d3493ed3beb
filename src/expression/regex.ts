// Go's regular expressions. One search is linear in the text, but a search for every match is not, and the size of a
// program says little about how much of it runs. So a search pays for each instruction as it comes to it.
import { type Matcher, RE2JS } from "re2js";
import { messageOf } from "../util/errors.ts";
import { excerpt, ExpressionError, LimitError } from "./errors.ts";
import { type Budget, detached } from "./limits.ts";

const MAX_PATTERN_LENGTH = 4096;
const MAX_INSTRUCTIONS = 20_000;
/**
 * An alternative that never matches. It turns off the library's shortcuts for anchors and literals, which run no
 * instructions, and which take cubic time to prepare or quadratic time to use.
 */
const NO_SHORTCUTS = String.raw`\b\B|`;

const STEPS_PER_PATTERN = 100;
const STEPS_PER_PATTERN_CHARACTER = 20;
const STEPS_PER_COMPILED_INSTRUCTION = 10;
const STEPS_PER_UNICODE_CLASS = 1200;
/** Where case is ignored, a range is folded one code point at a time. */
const STEPS_PER_WIDE_FOLDED_RANGE = 50_000;
const STEPS_PER_SEARCH = 6;
const INSTRUCTIONS_PER_STEP = 8;
const INSTRUCTIONS_PER_PAYMENT = 1024;
/** From here on it is worth building an automaton, which then reads a character at a fixed cost. */
const LONG_TEXT = 1024;
const AUTOMATON_CHARACTERS_PER_STEP = 4;
/** What compiling cost is a fair measure of the memory that the result takes. */
const MAX_CACHED_STEPS = 1_000_000;

/** The part of the library's compiled program that is metered. Its engines look every instruction up in `inst`. */
interface Program {
  readonly inst: readonly { readonly runes: ArrayLike<number> }[];
}

class Regex {
  readonly #compiled: RE2JS;
  /** The bounds of all its character classes, which an automaton sorts before it starts. */
  readonly #bounds: number;
  #unpaid = 0;
  #settle: (() => void) | undefined;

  constructor(compiled: RE2JS) {
    const program = compiled.re2().prog as Program;
    const instructions = program.inst;
    this.#compiled = compiled;
    this.#bounds = instructions.reduce((total, { runes }) => total + runes.length, 0);
    Object.defineProperty(program, "inst", {
      get: () => {
        if (++this.#unpaid === INSTRUCTIONS_PER_PAYMENT) this.#settle?.();
        return instructions;
      },
    });
  }

  test(text: string, budget: Budget): boolean {
    if (text.length < LONG_TEXT) return this.#find(this.#compiled.matcher(text), budget);
    budget.spend(STEPS_PER_PATTERN + (text.length + this.#bounds) / AUTOMATON_CHARACTERS_PER_STEP);
    try {
      return this.#metered(budget, 1, () => this.#compiled.test(text));
    } finally {
      // Its states can take megabytes.
      Object.assign(this.#compiled.re2(), { lazyDFA: null });
    }
  }

  *matchesIn(text: string, budget: Budget): Generator<Match, undefined> {
    const matcher = this.#compiled.matcher(text);
    const group = (name: string): string => this.#group(matcher, name, budget);
    let previousEnd = -1;
    while (this.#find(matcher, budget)) {
      const [start, end] = [matcher.start(), matcher.end()];
      // Go drops an empty match that touches the one before.
      if (end !== previousEnd) yield { start, end, text: text.slice(start, end), group };
      previousEnd = end;
    }
  }

  #find(matcher: Matcher, budget: Budget): boolean {
    budget.spend(STEPS_PER_SEARCH + matcher.groupCount());
    return this.#metered(budget, 1 / INSTRUCTIONS_PER_STEP, () => matcher.find());
  }

  /** The first group that is asked for repeats the search, and each of its threads then carries every group. */
  #group(matcher: Matcher, name: string, budget: Budget): string {
    const groups = matcher.groupCount();
    const key = /^\d+$/.test(name) ? Number(name) : name;
    if (typeof key === "number" ? key > groups : !Object.hasOwn(this.#compiled.namedGroups(), key)) return "";
    budget.spend(STEPS_PER_SEARCH);
    const found = this.#metered(budget, (1 + groups / 4) / INSTRUCTIONS_PER_STEP, () => matcher.group(key));
    if (groups * this.#compiled.programSize() > MAX_INSTRUCTIONS) this.#compiled.reset();
    return found ?? "";
  }

  #metered<T>(budget: Budget, price: number, search: () => T): T {
    const settle = (): void => {
      budget.spend(this.#unpaid * price);
      this.#unpaid = 0;
    };
    this.#unpaid = 0;
    this.#settle = settle;
    try {
      const result = search();
      settle();
      return result;
    } finally {
      this.#settle = undefined;
    }
  }
}

/** What a count applies to: quoted text, a class, an escape or a character. Flags come between them unseen. */
const PIECE =
  /(?<unseen>\(\?[\w-]*\)|\\Q\\E)|\{(?<least>\d+)(?:,(?<most>\d*))?\}|\\Q.*?(?:\\E|$)|\[\^?\]?(?:\[:\^?\w+:\]|\\.|[^\]])*\]?|\\[pPx]\{[^}]*\}|\\?./gs;

/** Errs on the high side. A short pattern can repeat its way to a million instructions. */
function instructionsFor(pattern: string): number {
  const enclosing: number[] = [];
  let [total, last] = [0, 0];
  for (const { 0: piece, groups: { unseen, least, most } = {} } of pattern.matchAll(PIECE)) {
    if (unseen !== undefined) continue;
    if (least !== undefined) total += (last + 1) * Math.min(Number(most || least), 1000);
    else if (piece === "(") enclosing.push(total++);
    else if (piece === ")") last = ++total - (enclosing.pop() ?? 0);
    else total += last = piece.startsWith("\\Q") ? piece.length : 1;
  }
  return total;
}

function stepsToCompile(pattern: string): number {
  const occurrences = (part: RegExp): number => pattern.match(part)?.length ?? 0;
  const wideRanges = /\(\?\w*i/.test(pattern) ? occurrences(/-(?:\\x\{|\P{ASCII})/gu) : 0;
  return (
    STEPS_PER_PATTERN +
    pattern.length * STEPS_PER_PATTERN_CHARACTER +
    instructionsFor(pattern) * STEPS_PER_COMPILED_INSTRUCTION +
    occurrences(/\\p/gi) * STEPS_PER_UNICODE_CLASS +
    wideRanges * STEPS_PER_WIDE_FOLDED_RANGE
  );
}

const cache = new Map<string, Regex>();
let cachedSteps = 0;

function compile(pattern: string, budget: Budget): Regex {
  const invalid = (cause: string): string => `invalid regular expression ${excerpt(pattern)}: ${cause}`;
  if (pattern.length > MAX_PATTERN_LENGTH)
    throw new LimitError(invalid(`longer than ${MAX_PATTERN_LENGTH} characters`));
  budget.spendOnText(pattern.length);
  const known = cache.get(pattern);
  if (known) return known;

  const steps = stepsToCompile(pattern);
  budget.spend(steps);
  let compiled: RE2JS;
  try {
    compiled = RE2JS.compile(NO_SHORTCUTS + pattern);
  } catch (error) {
    throw new ExpressionError(
      invalid(messageOf(error).replace("error parsing regexp: ", "").replace(NO_SHORTCUTS, "")),
    );
  }
  if (compiled.programSize() > MAX_INSTRUCTIONS)
    throw new LimitError(invalid(`more than ${MAX_INSTRUCTIONS} instructions`));
  if ((cachedSteps += steps) > MAX_CACHED_STEPS) {
    cache.clear();
    cachedSteps = steps;
  }
  const regex = new Regex(compiled);
  cache.set(detached(pattern), regex);
  return regex;
}

export function matches(pattern: string, text: string, budget: Budget): boolean {
  return compile(pattern, budget).test(text, budget);
}

export interface Match {
  readonly start: number;
  readonly end: number;
  readonly text: string;
  /** By number or by name; empty if there is no such group. Valid until the next match is asked for. */
  group(name: string): string;
}

export function matchesOf(pattern: string, text: string, budget: Budget): Generator<Match, undefined> {
  return compile(pattern, budget).matchesIn(text, budget);
}
