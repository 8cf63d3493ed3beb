import { utf8ToBytes } from "@noble/hashes/utils";
import { excerpt, ParseError } from "../errors.ts";
import type { Value } from "../value.ts";

export type Token = { readonly text: string; readonly offset: number } & (
  { readonly kind: "word" | "symbol" | "end" } | { readonly kind: "literal"; readonly value: Value }
);

const TOKEN = new RegExp(
  [
    String.raw`(?<comment>//[^\n]*|/\*.*?\*/)`,
    String.raw`(?<number>0[xob]\w*|(?:\d[\d_]*(?:\.(?!\.)[\d_]*)?|\.\d[\d_]*)(?:[eE][+-]?\d+)?\w*)`,
    String.raw`(?<quoted>[bB]?(?:"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'))`,
    "(?<raw>`(?:[^`]|``)*`)",
    String.raw`(?<word>[\p{L}_$][\p{L}\p{Nd}_$]*)`,
    String.raw`(?<symbol>#\w*|\?\.(?!\d)|\?\?|\.\.|\*\*|::|[=!<>]=|&&|\|\||/(?!\*)|[-+*%^!<>=|?:;,.()[\]{}])`,
    String.raw`\S`,
  ].join("|"),
  "gsu",
);

const ESCAPE = /(\\(?:x[\da-fA-F]{2}|[0-3][0-7]{2}|u[\da-fA-F]{4}|u\{[\da-fA-F]{1,6}\}|U[\da-fA-F]{8}|.))/su;
const LETTER_ESCAPES = new Map(Object.entries({ a: 7, b: 8, f: 12, n: 10, r: 13, t: 9, v: 11 }));

function syntaxError(problem: string, offset: number): ParseError {
  return new ParseError(`${problem} at character ${offset + 1}`);
}

function tokenize(source: string): Token[] {
  const tokens: Token[] = [];
  for (const { 0: text, index: offset, groups } of source.matchAll(TOKEN)) {
    const { comment, number, quoted, raw, word, symbol }: Partial<Record<string, string>> = groups ?? {};
    const literal = (value: Value): Token => ({ kind: "literal", text, offset, value });
    if (number) tokens.push(literal(readNumber(text, offset)));
    else if (quoted) tokens.push(literal(readQuoted(text, offset)));
    else if (raw) tokens.push(literal(text.slice(1, -1).replaceAll("``", "`")));
    else if (word || symbol) tokens.push({ kind: word ? "word" : "symbol", text, offset });
    else if (text === "/") throw syntaxError("unclosed comment", offset);
    else if (!comment)
      throw syntaxError(/["'`]/.test(text) ? "unclosed string" : `unexpected ${excerpt(text)}`, offset);
  }
  return tokens;
}

function readNumber(text: string, offset: number): bigint | number {
  const digits = text.replaceAll("_", "");
  const value = Number(digits);
  if (!Number.isFinite(value)) throw syntaxError(`invalid number ${excerpt(text)}`, offset);
  if (!digits.startsWith("0x") && /[.e]/i.test(digits)) return value;
  if (BigInt(digits) >= 2n ** 63n) throw syntaxError(`the integer ${excerpt(text)} is too large`, offset);
  return BigInt(digits);
}

/** A bytes literal, `b"..."`, is a list of ints. */
function readQuoted(text: string, offset: number): Value {
  const isBytes = /^b/i.test(text);
  const pieces = text
    .slice(isBytes ? 2 : 1, -1)
    .split(ESCAPE)
    .map((piece, index) => {
      if (index % 2 === 0) return piece;
      const code = escapedCode(piece.slice(1));
      if (code <= 0x10ffff && !(isBytes && /^\\u/i.test(piece))) return code;
      throw syntaxError(`invalid escape ${piece} in the string`, offset);
    });
  if (!isBytes)
    return pieces.map((piece) => (typeof piece === "string" ? piece : String.fromCodePoint(piece))).join("");
  return pieces.flatMap((piece) => (typeof piece === "string" ? [...utf8ToBytes(piece)] : [piece])).map(BigInt);
}

/** NaN if there is no such escape. */
function escapedCode(escape: string): number {
  if (/^[\\'"`?]$/.test(escape)) return escape.charCodeAt(0);
  if (/^[0-7]{3}$/.test(escape)) return parseInt(escape, 8);
  return LETTER_ESCAPES.get(escape) ?? parseInt(escape.slice(1).replace("{", ""), 16);
}

/** A place in an expression's tokens. A literal's text keeps its quotes, so it never passes for a word or a symbol. */
export class Cursor {
  readonly #tokens: readonly Token[];
  readonly #end: Token;
  #position = 0;

  constructor(source: string) {
    this.#tokens = tokenize(source);
    this.#end = { kind: "end", text: "", offset: source.length };
  }

  peek(ahead = 0): Token {
    return this.#tokens[this.#position + ahead] ?? this.#end;
  }

  take(): Token {
    return this.#tokens[this.#position++] ?? this.#end;
  }

  /** Whether the next tokens are these. */
  sees(...texts: string[]): boolean {
    return texts.every((text, ahead) => this.peek(ahead).text === text);
  }

  accept(...texts: string[]): boolean {
    if (!this.sees(...texts)) return false;
    this.#position += texts.length;
    return true;
  }

  expect(text: string): void {
    if (!this.accept(text)) throw this.expected(`"${text}"`);
  }

  word(): string {
    if (this.peek().kind !== "word") throw this.expected("a name");
    return this.take().text;
  }

  /** Reads up to and including `closer`. A comma may follow the last member. */
  separated<T>(closer: string, read: (index: number) => T): T[] {
    const members: T[] = [];
    while (!this.accept(closer)) {
      members.push(read(members.length));
      if (!this.accept(",") && !this.sees(closer)) throw this.expected(`"," or "${closer}"`);
    }
    return members;
  }

  expected(what: string): ParseError {
    const { kind, text } = this.peek();
    return this.error(`expected ${what} but found ${kind === "end" ? "the end" : excerpt(text)}`);
  }

  error(problem: string): ParseError {
    return syntaxError(problem, this.peek().offset);
  }
}
