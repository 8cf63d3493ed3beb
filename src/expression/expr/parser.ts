// A Pratt parser for expr-lang.
import { cached } from "../../util/memoize.ts";
import { attempt, ExpressionError } from "../errors.ts";
import { checkNesting, checkSourceLength } from "../limits.ts";
import type { Value } from "../value.ts";
import { Cursor } from "./lexer.ts";
import { takesPredicate } from "./library.ts";
import type { Link, Node, PredicateNode, Program } from "./syntax.ts";

const ORDERINGS = ["<", "<=", ">", ">="];
const NEGATABLE = ["in", "matches", "contains", "startsWith", "endsWith"];
const BINARY_POWERS = new Map(
  Object.entries({
    10: ["||", "or"],
    15: ["&&", "and"],
    20: ["==", "!=", ...ORDERINGS, ...NEGATABLE],
    25: [".."],
    30: ["+", "-"],
    60: ["*", "/", "%"],
    100: ["**", "^"],
    500: ["??"],
  }).flatMap(([power, operators]) => operators.map((operator) => [operator, Number(power)] as const)),
);
const UNARY_POWERS = new Map(Object.entries({ "!": 50, not: 50, "-": 90, "+": 90 }));
const SYNONYMS = new Map(Object.entries({ or: "||", and: "&&", not: "!", "^": "**" }));
const CONSTANTS = new Map<string, Value>(Object.entries({ true: true, false: false, nil: null }));
const PREDICATE_LOCALS = ["#", "#index", "#acc"];

const PROGRAM_CACHE = { maxEntries: 1024, maxTextLength: 4096 };
const parseOnce = cached(PROGRAM_CACHE, (source) => attempt(() => new Parser(source).program()));

export function parseExpression(source: string): Program {
  checkSourceLength(source);
  const program = parseOnce(source);
  if (program instanceof ExpressionError) throw program;
  return program;
}

const literal = (value: Value): Node => ({ kind: "literal", value });

function binary(operator: string, left: Node, right: Node): Node {
  return { kind: "binary", operator: SYNONYMS.get(operator) ?? operator, left, right };
}

class Parser {
  readonly #cursor: Cursor;
  readonly #functions = new Set<string>();
  readonly #methods = new Set<string>();
  #locals: readonly string[] = [];
  #depth = 0;

  constructor(source: string) {
    this.#cursor = new Cursor(source);
  }

  program(): Program {
    const root = this.#sequence();
    if (this.#cursor.peek().kind !== "end") throw this.#cursor.expected("an operator");
    return { root, functions: this.#functions, methods: this.#methods };
  }

  #sequence(): Node {
    const first = this.#expression();
    const parts = [first];
    while (this.#cursor.accept(";") && !["", "}", ")"].includes(this.#cursor.peek().text)) {
      parts.push(this.#expression());
    }
    return parts.length === 1 ? first : { kind: "sequence", parts };
  }

  #enclosed(opener: string, closer: string): Node {
    this.#cursor.expect(opener);
    const node = this.#sequence();
    this.#cursor.expect(closer);
    return node;
  }

  #nested(read: () => Node, locals: readonly string[] = []): Node {
    const outer = this.#locals;
    checkNesting(++this.#depth);
    if (locals.length > 0) this.#locals = [...outer, ...locals];
    const node = read();
    this.#locals = outer;
    this.#depth--;
    return node;
  }

  #expression(): Node {
    if (this.#cursor.accept("let")) return this.#nested(() => this.#let());
    if (this.#cursor.accept("if")) return this.#nested(() => this.#if());
    const condition = this.#operation(0);
    if (!this.#cursor.accept("?")) return condition;
    return this.#nested(() => {
      const ifTrue = this.#cursor.sees(":") ? condition : this.#expression();
      this.#cursor.expect(":");
      return { kind: "conditional", condition, ifTrue, ifFalse: this.#expression() };
    });
  }

  #let(): Node {
    const name = this.#cursor.word();
    this.#cursor.expect("=");
    const value = this.#expression();
    this.#cursor.expect(";");
    this.#locals = [...this.#locals, name];
    return { kind: "let", name, value, body: this.#sequence() };
  }

  #if(): Node {
    const condition = this.#expression();
    const ifTrue = this.#enclosed("{", "}");
    this.#cursor.expect("else");
    const ifFalse = this.#cursor.sees("if") ? this.#expression() : this.#enclosed("{", "}");
    return { kind: "conditional", condition, ifTrue, ifFalse };
  }

  /** Reads operands and the operators between them that bind at least as tightly as `minimumPower`. */
  #operation(minimumPower: number): Node {
    const cursor = this.#cursor;
    let left = this.#nested(() => this.#operand());
    let previous: { operator: string; right: Node } | undefined;
    for (;;) {
      if (minimumPower === 0 && cursor.accept("|")) {
        left = this.#links(this.#call(this.#functionName(), [left]));
        previous = undefined;
        continue;
      }
      const isNegated = cursor.sees("not") && NEGATABLE.includes(cursor.peek(1).text);
      const operator = cursor.peek(isNegated ? 1 : 0).text;
      const power = BINARY_POWERS.get(operator);
      if (power === undefined || power < minimumPower) return left;
      if (previous?.operator === "??" && operator !== "??") throw cursor.error(`?? and ${operator} need parentheses`);
      cursor.accept(...(isNegated ? ["not", operator] : [operator]));

      const isRightAssociative = operator === "**" || operator === "^";
      const right = isRightAssociative ? this.#nested(() => this.#operation(power)) : this.#operation(power + 1);
      // `a < b < c` means `a < b && b < c`.
      left =
        previous && ORDERINGS.includes(previous.operator) && ORDERINGS.includes(operator)
          ? binary("&&", left, binary(operator, previous.right, right))
          : binary(operator, left, right);
      if (isNegated) left = { kind: "unary", operator: "!", operand: left };
      previous = { operator, right };
    }
  }

  #operand(): Node {
    const power = UNARY_POWERS.get(this.#cursor.peek().text);
    if (power === undefined) return this.#links(this.#primary());
    const operator = this.#cursor.take().text;
    return { kind: "unary", operator: SYNONYMS.get(operator) ?? operator, operand: this.#operation(power) };
  }

  #primary(): Node {
    const cursor = this.#cursor;
    const token = cursor.peek();
    if (cursor.sees("(")) return this.#enclosed("(", ")");
    if (cursor.accept("[")) return { kind: "list", members: cursor.separated("]", () => this.#expression()) };
    if (cursor.accept("{")) return { kind: "map", entries: cursor.separated("}", () => this.#entry()) };
    if (token.text === "." || PREDICATE_LOCALS.includes(token.text)) {
      if (!this.#locals.includes("#")) throw cursor.error(`"${token.text}" can start a value only in a predicate`);
      // `.a` is short for `#.a`, so the dot is left for the link.
      return { kind: "local", name: token.text === "." ? "#" : cursor.take().text };
    }
    if (token.kind === "literal") {
      cursor.take();
      return literal(token.value);
    }
    cursor.accept("::");
    if (cursor.peek().kind !== "word" || BINARY_POWERS.has(cursor.peek().text)) throw cursor.expected("a value");
    if (cursor.peek(1).text === "(" || cursor.sees("sprig")) return this.#call(this.#functionName(), []);
    const name = cursor.word();
    const constant = CONSTANTS.get(name);
    if (constant !== undefined) return literal(constant);
    return { kind: this.#locals.includes(name) ? "local" : "name", name };
  }

  #entry(): [Node, Node] {
    const token = this.#cursor.peek();
    if (token.kind !== "word" && token.kind !== "literal" && token.text !== "(") throw this.#cursor.expected("a key");
    const key = token.kind === "word" ? literal(this.#cursor.word()) : this.#primary();
    this.#cursor.expect(":");
    return [key, this.#expression()];
  }

  #functionName(): string {
    const cursor = this.#cursor;
    if (cursor.accept("sprig", ".")) return `sprig.${cursor.word()}`;
    if (!cursor.accept("sprig", "[")) return cursor.word();
    const token = cursor.peek();
    if (token.kind !== "literal" || typeof token.value !== "string") throw cursor.expected("a function's quoted name");
    cursor.take();
    cursor.expect("]");
    return `sprig.${token.value}`;
  }

  #call(name: string, piped: readonly Node[]): Node {
    this.#functions.add(name);
    this.#cursor.expect("(");
    const written = this.#cursor.separated(")", (index) =>
      takesPredicate(name, piped.length + index) ? this.#predicate() : this.#expression(),
    );
    return { kind: "call", name, args: [...piped, ...written] };
  }

  #predicate(): PredicateNode {
    // Braces round a predicate are optional, so `{a: #}` is told from them by its colon.
    const isBraced = this.#cursor.sees("{") && this.#cursor.peek(2).text !== ":";
    const body = this.#nested(() => (isBraced ? this.#enclosed("{", "}") : this.#expression()), PREDICATE_LOCALS);
    return { kind: "predicate", body };
  }

  #links(target: Node): Node {
    const links: Link[] = [];
    for (;;) {
      const isOptional = this.#cursor.accept("?.");
      if (this.#cursor.accept("[")) links.push(this.#bracketLink(isOptional));
      else if (isOptional || this.#cursor.accept(".")) links.push(this.#dotLink(isOptional));
      else return links.length === 0 ? target : { kind: "access", target, links };
    }
  }

  #dotLink(isOptional: boolean): Link {
    const cursor = this.#cursor;
    let name = cursor.word();
    if (!cursor.accept("(")) return { kind: "member", key: literal(name), isOptional };
    const args = cursor.separated(")", () => this.#expression());
    // Months and weekdays are plain ints here, so asking for their names is one method.
    if ((name === "Month" || name === "Weekday") && cursor.accept(".", "String", "(", ")")) name += "().String";
    this.#methods.add(name);
    return { kind: "method", name, args, isOptional };
  }

  #bracketLink(isOptional: boolean): Link {
    const cursor = this.#cursor;
    const from = cursor.sees(":") ? undefined : this.#expression();
    if (from && cursor.accept("]")) return { kind: "member", key: from, isOptional };
    if (!cursor.accept(":")) throw cursor.expected('"]"');
    const to = cursor.sees("]") ? undefined : this.#expression();
    cursor.expect("]");
    return { kind: "slice", from, to, isOptional };
  }
}
