import { excerpt, type ParseError } from "../errors.ts";
import { syntaxError, type Token, tokenize } from "./lexer.ts";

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
