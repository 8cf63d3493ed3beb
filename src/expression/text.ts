// Text that knows which of its parts are data. What a manifest's author wrote may hold tags, `$(NAME)` and conditions.
// What a step produced only looks as if it did.
import { type Allowance, Budget, checkDataPieces, MAX_HASHED_LENGTH } from "./limits.ts";

export type Span = readonly [start: number, end: number];

export interface Text {
  readonly value: string;
  /** In order, and apart. The rest is the author's. */
  readonly data: readonly Span[];
  /** Whether some of it only takes the place of an output that has no value. */
  readonly hasStandIn?: boolean;
}

const WORD = /^(?:[\w-]{0,253}|[+-]?\d{0,40}(?:\.\d{1,40})?(?:e[+-]?\d{1,4})?)$/i;
/** What is acted on later, if the author wrote it. */
const REFERENCES = /\$\$|\$\([\w.-]+\)|\{\{[^{}]*\}\}/g;
/** The last may be unclosed, so that a search never starts again within it. */
export const STRINGS = /"(?:[^"\\]|\\.)*(?:"|\\?$)|'(?:[^'\\]|\\.)*(?:'|\\?$)/gs;
const STEPS_PER_MATCH = 10;

/** A word or a number needs no quoting wherever it is put. */
export function isWord(value: string): boolean {
  return WORD.test(value);
}

/** Why no step could be handed this text unchanged, if that is so. */
export function flawInText(text: string): string | undefined {
  if (text.includes("\0")) return "it holds a NUL byte, which no argument or variable can carry";
  return /\p{Surrogate}/u.test(text) ? NOT_UTF8 : undefined;
}

export const NOT_UTF8 = "it is not UTF-8 text";

export function authored(value: string): Text {
  return { value, data: [] };
}

export function asData(value: string): Text {
  return { value, data: value === "" ? [] : [[0, value.length]] };
}

export class TextBuilder implements Text {
  value = "";
  readonly data: Span[] = [];
  hasStandIn = false;

  append(text: Text, from = 0, to = text.value.length): this {
    this.hasStandIn ||= text.hasStandIn ?? false;
    const shift = this.value.length - from;
    for (const span of text.data) {
      const start = Math.max(span[0], from) + shift;
      const end = Math.min(span[1], to) + shift;
      if (start >= end) continue;
      const adjoined = this.data.at(-1)?.[1] === start ? this.data.pop() : undefined;
      checkDataPieces(this.data.push([adjoined?.[0] ?? start, end]));
    }
    this.value += text.value.slice(from, to);
    return this;
  }
}

/** The author's parts and the data in turn, starting and ending with the author's, which may be empty. */
export function* partsOf({ value, data }: Text): Generator<[part: string, isData: boolean]> {
  let position = 0;
  for (const [start, end] of data) {
    yield [value.slice(position, start), false];
    yield [value.slice(start, end), true];
    position = end;
  }
  yield [value.slice(position), false];
}

/** With filler of the same length in place of the data, to be searched for what the author wrote. */
export function masked(text: Text): string {
  if (text.data.length === 0) return text.value;
  return Array.from(partsOf(text), ([part, isData]) => (isData ? "\0".repeat(part.length) : part)).join("");
}

/** The texts that values were computed from, by an expression or by taking a list apart. */
export class Provenance {
  /** How often data has been read. What is computed while this stands still is the author's. */
  dataReads = 0;
  readonly #allowance: Allowance;
  /** For what is added. A long text is copied when it is first joined or compared. */
  readonly #budget: Budget;
  readonly #sources = new Map<string | number, Text>();
  readonly #variables = new Set<string>();
  readonly #unsearched: Text[] = [];
  readonly #references = { authors: new Set<string>(), others: new Set<string>() };

  constructor(allowance: Allowance) {
    this.#allowance = allowance;
    this.#budget = new Budget(allowance);
  }

  add(source: Text): void {
    const isData = source.data.length > 0;
    if (isData) this.dataReads++;
    if (this.#sources.has(source.value.length)) this.#budget.spendOnText(source.value.length);
    const known = this.#known(source.value);
    // Data does not become the author's by being equal to what the author wrote.
    if (known && (!isData || known.data.length > 0)) return;
    this.#sources.set(keyOf(source.value), source);
    this.#unsearched.push(source);
  }

  /** Adds a list or an expression, and each string that is written in it. */
  addWithStrings(source: Text): void {
    this.add(source);
    if (source.data.length === 0 || masked(source).search(/["']/) === -1) return;
    this.#budget.spend(source.value.length / 2);
    for (const { 0: string, index } of source.value.matchAll(STRINGS)) {
      this.#budget.spend(STEPS_PER_MATCH + source.data.length / STEPS_PER_MATCH);
      this.add(new TextBuilder().append(source, index + 1, index + string.length - 1));
    }
  }

  /** An expression may read a long variable in a loop, which then costs nothing more. */
  addVariable(name: string, text: Text): void {
    if (this.#variables.has(name)) this.dataReads += text.data.length;
    else this.add(text);
    this.#variables.add(name);
  }

  addJoined(left: string, right: string): void {
    if (this.dataReads === 0) return;
    this.#budget.spendOnText(left.length + right.length);
    const joined = new TextBuilder().append(this.trace(left)).append(this.trace(right));
    this.#budget.spend(joined.data.length);
    this.add(joined);
  }

  /** A source keeps its marks. Any other value is data if a source was, but for references that only the author has. */
  trace(value: string): Text {
    if (this.dataReads === 0) return authored(value);
    const known = this.#known(value);
    if (known) return known;
    const whole = asData(value);
    const traced = new TextBuilder();
    const budget = new Budget(this.#allowance);
    for (const { 0: reference, index } of referencesIn(value, budget)) {
      this.#searchSources(budget);
      const { authors, others } = this.#references;
      if (authors.size === 0) break;
      if (!authors.has(reference) || others.has(reference)) continue;
      traced.append(whole, traced.value.length, index).append(authored(reference));
    }
    return traced.append(whole, traced.value.length);
  }

  #known(value: string): Text | undefined {
    const source = this.#sources.get(keyOf(value));
    return source?.value === value ? source : undefined;
  }

  #searchSources(budget: Budget): void {
    // One that passes the budget stays, since its data may hold what the author's part does.
    for (let source; (source = this.#unsearched.at(-1)); this.#unsearched.pop()) {
      budget.spend(source.data.length);
      for (const [part, isData] of partsOf(source)) {
        const found = isData ? this.#references.others : this.#references.authors;
        for (const [reference] of referencesIn(part, budget)) found.add(reference);
      }
    }
  }
}

function keyOf(value: string): string | number {
  return value.length > MAX_HASHED_LENGTH ? value.length : value;
}

function* referencesIn(text: string, budget: Budget): Generator<RegExpExecArray> {
  budget.spendOnText(text.length);
  for (const match of text.matchAll(REFERENCES)) {
    budget.spend(STEPS_PER_MATCH);
    budget.spendOnKey(match[0]);
    yield match;
  }
}
