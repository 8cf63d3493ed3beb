// JSON as Go reads and writes it. JSON.parse would round large integers and lose the difference between 1 and 1.0.
import { excerpt, ExpressionError } from "./errors.ts";
import { Budget, checkNesting, checkTextLength, STEPS_PER_ENTRY, STEPS_PER_MAP } from "./limits.ts";
import { Duration } from "./time/duration.ts";
import { Instant } from "./time/instant.ts";
import { Zone } from "./time/zone.ts";
import type { Value, ValueMap } from "./value.ts";

const SPACE = /[ \t\r\n]*/y;
const ESCAPED = /[^ -!#-%'-;=?-[\]-\u2027\u202a-\ud7ff\ue000-\uffff]/g;
const NUMBER = /-?(?:0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?/y;
/** Longer integers are read as floats, since the cost of a bigint grows faster than its length. */
const MAX_INTEGER_DIGITS = 300;
const STEPS_PER_WRITTEN_VALUE = 2;
const STEPS_PER_ESCAPE = 2;
const WORDS = [
  ["true", true],
  ["false", false],
  ["null", null],
] as const;

export function parseJson(text: string, budget: Budget = new Budget()): Value {
  budget.spendOnText(text.length);
  return new JsonReader(text, budget).readAll();
}

class JsonReader {
  readonly #text: string;
  readonly #budget: Budget;
  #offset = 0;

  constructor(text: string, budget: Budget) {
    this.#budget = budget;
    this.#text = text;
  }

  readAll(): Value {
    const value = this.#value(0);
    if (this.#peek() !== undefined) throw this.#unexpected();
    return value;
  }

  #value(depth: number): Value {
    checkNesting(depth);
    const first = this.#peek();
    this.#budget.spend(first === "{" || first === "[" ? STEPS_PER_MAP : 1);
    if (first === '"') return this.#string();
    if (this.#accept("[")) return this.#members("]", () => this.#value(depth + 1));
    if (this.#accept("{")) return new Map(this.#members("}", () => this.#entry(depth + 1)));
    for (const [word, value] of WORDS) if (this.#accept(word)) return value;
    return this.#number();
  }

  #members<T>(closer: string, read: () => T): T[] {
    const members: T[] = [];
    if (this.#accept(closer)) return members;
    do members.push(read());
    while (this.#accept(","));
    if (!this.#accept(closer)) throw this.#unexpected();
    return members;
  }

  #entry(depth: number): [string, Value] {
    if (this.#peek() !== '"') throw this.#unexpected();
    const key = this.#string();
    this.#budget.spend(1);
    this.#budget.spendOnKey(key);
    if (!this.#accept(":")) throw this.#unexpected();
    return [key, this.#value(depth)];
  }

  #string(): string {
    const start = this.#offset;
    for (this.#offset++; this.#text[this.#offset] !== '"'; this.#offset += this.#text[this.#offset] === "\\" ? 2 : 1) {
      if (this.#offset >= this.#text.length) throw this.#unexpected();
    }
    try {
      return String(JSON.parse(this.#text.slice(start, ++this.#offset)));
    } catch {
      throw new ExpressionError(`invalid string at offset ${start} of JSON input`);
    }
  }

  #number(): Value {
    NUMBER.lastIndex = this.#offset;
    const match = NUMBER.exec(this.#text);
    if (!match) throw this.#unexpected();
    this.#offset = NUMBER.lastIndex;
    const [digits, fraction, exponent] = match;
    if (fraction === undefined && exponent === undefined && digits.length <= MAX_INTEGER_DIGITS) return BigInt(digits);
    if (!Number.isFinite(Number(digits))) throw new ExpressionError(`the number ${excerpt(digits)} is out of range`);
    return Number(digits);
  }

  #peek(): string | undefined {
    if (this.#text.charCodeAt(this.#offset) > 32) return this.#text[this.#offset];
    SPACE.lastIndex = this.#offset;
    if (SPACE.test(this.#text)) this.#offset = SPACE.lastIndex;
    return this.#text[this.#offset];
  }

  #accept(word: string): boolean {
    if (this.#peek() !== word[0] || !this.#text.startsWith(word, this.#offset)) return false;
    this.#offset += word.length;
    return true;
  }

  #unexpected(): ExpressionError {
    const found = this.#text[this.#offset];
    return new ExpressionError(
      found === undefined
        ? "unexpected end of JSON input"
        : `invalid character ${excerpt(found)} at offset ${this.#offset} of JSON input`,
    );
  }
}

/** Maps are always walked in key order, so that an expression gives the same answer every time. */
export function sortedEntries(map: ValueMap, budget?: Budget): [key: string, value: Value][] {
  budget?.spend(map.size * STEPS_PER_ENTRY);
  return [...map].sort(([a], [b]) => {
    budget?.spendOnComparison(Math.min(a.length, b.length));
    return a < b ? -1 : 1;
  });
}

/** Quoting can make a text six times as long. Gives the number of characters that may need an escape. */
export function payForEscapes(raw: string, budget: Budget): number {
  let escapes = 0;
  for (ESCAPED.lastIndex = 0; ESCAPED.test(raw); escapes++) budget.spend(STEPS_PER_ESCAPE);
  return escapes;
}

interface JsonStyle {
  readonly indent?: string;
  /** Go writes `<`, `>` and `&` as escapes unless told otherwise, and workflows see that text. */
  readonly keepsHtml?: boolean;
}

/** Compact unless told otherwise, with sorted keys. */
export function toJson(
  value: Value,
  { indent = "", keepsHtml = false }: JsonStyle = {},
  budget: Budget = new Budget(),
): string {
  const unsafe = keepsHtml ? /[\u2028\u2029]/g : /[<>&\u2028\u2029]/g;
  let text = "";
  const append = (piece: string): void => {
    checkTextLength(text.length + piece.length);
    budget.spendOnText(piece.length);
    text += piece;
  };
  const quote = (raw: string): string => {
    if (payForEscapes(raw, budget) === 0) return `"${raw}"`;
    return JSON.stringify(raw).replace(unsafe, (found) => `\\u${found.charCodeAt(0).toString(16).padStart(4, "0")}`);
  };
  const lineAt = (depth: number): string => (indent === "" ? "" : `\n${indent.repeat(depth)}`);

  const write = (node: Value, depth: number): void => {
    checkNesting(depth);
    budget.spend(STEPS_PER_WRITTEN_VALUE);
    if (typeof node === "string") return append(quote(node));
    if (typeof node === "number" && !Number.isFinite(node)) throw new ExpressionError(`JSON cannot hold ${node}`);
    if (node === null || typeof node !== "object") return append(String(node));
    if (node instanceof Instant) {
      budget.spend(node.zone.stepsPerLookup);
      return append(quote(node.toRfc3339()));
    }
    if (node instanceof Duration) return append(String(node.nanoseconds));
    if (node instanceof Zone) return append("{}");
    const keyed = "get" in node;
    const entries = keyed ? sortedEntries(node, budget) : node.entries();
    let separator = "";
    append(keyed ? "{" : "[");
    for (const [key, member] of entries) {
      append(separator + lineAt(depth + 1));
      if (typeof key === "string") append(quote(key) + (indent === "" ? ":" : ": "));
      write(member, depth + 1);
      separator = ",";
    }
    append((separator === "" ? "" : lineAt(depth)) + (keyed ? "}" : "]"));
  };
  write(value, 0);
  return text;
}

/** Converts what a JSON or YAML parser gave. Whole numbers become ints. */
export function fromPlain(data: unknown): Value {
  const convert = (node: unknown, depth: number): Value => {
    checkNesting(depth);
    if (typeof node === "number") return Number.isSafeInteger(node) ? BigInt(node) : node;
    if (typeof node === "string" || typeof node === "boolean" || typeof node === "bigint") return node;
    if (node === null || typeof node !== "object") return null;
    if (Array.isArray(node)) return node.map((member) => convert(member, depth + 1));
    const entries = Object.entries(node).filter(([, member]) => member !== undefined);
    return new Map(entries.map(([key, member]) => [key, convert(member, depth + 1)]));
  };
  return convert(data, 0);
}
