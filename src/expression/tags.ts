// Replaces `{{name}}` and `{{=expression}}`. Only what an author wrote is searched for tags: data never is.
import { attempt, ExpressionError, LimitError, ParseError } from "./errors.ts";
import { evaluateExpression } from "./expr/evaluate.ts";
import { NotYetKnownError } from "./expr/names.ts";
import { parseExpression } from "./expr/parser.ts";
import {
  Allowance,
  Budget,
  CHARACTERS_PER_STEP,
  checkNesting,
  checkTextLength,
  STEPS_PER_SOURCE_CHARACTER,
} from "./limits.ts";
import { EXPR, sourceIn } from "./quoting.ts";
import { CycleError, Draft, type Expand, type IsRequired, type Scope, WithheldError } from "./scope.ts";
import { asData, authored, flawInText, isWord, masked, Provenance, type Text, TextBuilder } from "./text.ts";
import { isList, isMap, toText, type Value } from "./value.ts";

/** Enough for a tag that fails, which costs a stack trace. */
const STEPS_PER_TAG = 50;
/** What a list or a map that is copied keeps of each member. */
const CHARACTERS_PER_MEMBER = 16;

interface Tag {
  readonly kind: "simple" | "expression";
  /** A name without the spaces round it, or an expression without its `=`. */
  readonly content: string;
  /** Of the opening braces. */
  readonly offset: number;
}

/** Writes out a string whose tags were replaced, for the field at this path. */
export type Render = (text: Text, path: readonly string[], budget: Budget) => string;

/** Of nested tags, only the innermost is found. */
export function findTags(text: string): Tag[] {
  return Array.from(scan(text), ([tag]) => tag);
}

/** Replaces the tags in the strings and keys of JSON-like data, and shares whatever it leaves unchanged. */
export function substitute<T>(data: T, scope: Scope, isRequired: IsRequired, render?: Render): T {
  // Most settings are unset.
  return data === undefined ? data : new Resolver(scope).rewrite(data, isRequired, render);
}

/** Replaces what it can and leaves the rest as written. */
export function substituteLeniently<T>(data: T, scope: Scope): T {
  const result = attempt(() => new Resolver(scope, { isLenient: true }).rewrite(data, () => false));
  return result instanceof ExpressionError ? data : result;
}

/** Whether there is a true value behind this failure, so that no default may take its place. */
export function hidesValue(error: unknown): boolean {
  if (error instanceof LimitError || error instanceof WithheldError || error instanceof CycleError) return true;
  return error instanceof Error && hidesValue(error.cause);
}

/** Unwinds from a draft to one that it needs first, so that a chain of any length keeps the stack flat. */
class Prerequisite extends Error {
  readonly entry: [name: string, draft: Draft];

  constructor(name: string, draft: Draft) {
    super(name);
    this.entry = [name, draft];
  }
}

/** Reads one scope. Each draft is expanded once, however often it is read. */
export class Resolver {
  readonly #scope: Scope;
  readonly #allowance: Allowance;
  readonly #isLenient: boolean;
  readonly #expanded = new Map<string, Text>();
  /** The drafts under way, each waiting for the next. */
  readonly #open = new Set<string>();

  constructor(scope: Scope, { isLenient = false } = {}) {
    this.#scope = scope;
    this.#allowance = scope.allowance ?? new Allowance();
    this.#isLenient = isLenient;
  }

  rewrite<T>(data: T, isRequired: IsRequired, render: Render = ({ value }) => value): T {
    const path: string[] = [];
    const rewriteText = (text: string, write: Render): string => {
      this.#allowance.spend(text.length / CHARACTERS_PER_STEP);
      if (!text.includes("{{")) return text;
      return write(this.expand(authored(text), isRequired), path, new Budget(this.#allowance));
    };
    const visitAt = (key: string, member: unknown): unknown => {
      path.push(key);
      const result = visit(member);
      path.pop();
      return result;
    };
    const visit = (node: unknown): unknown => {
      this.#allowance.spend(1);
      if (typeof node === "string") return rewriteText(node, render);
      if (node === null || typeof node !== "object") return node;
      checkNesting(path.length);
      if (Array.isArray(node)) {
        const members = node.map((member) => visitAt("*", member));
        if (members.every((member, index) => member === node[index])) return node;
        this.#allowance.keep(members.length * CHARACTERS_PER_MEMBER);
        return members;
      }
      let hasChanged = false;
      const entries = Object.entries(node).map(([key, member]: [string, unknown]) => {
        const entry = [rewriteText(key, ({ value }) => value), visitAt(key, member)] as const;
        hasChanged ||= entry[0] !== key || entry[1] !== member;
        return entry;
      });
      if (!hasChanged) return node;
      this.#allowance.keep(entries.length * CHARACTERS_PER_MEMBER);
      return Object.fromEntries(entries);
    };
    return visit(data) as T;
  }

  /** Each round replaces the innermost tags, and the next looks only at those that enclosed them. */
  readonly expand: Expand = (written, isRequired = () => false) => {
    let text = written;
    let insertions: number[] | undefined;
    for (let round = 0; insertions?.length !== 0 && text.value.includes("{{"); round++) {
      checkNesting(round);
      this.#allowance.spend(text.value.length / CHARACTERS_PER_STEP + text.data.length);
      const result = new TextBuilder();
      const inserted: number[] = [];
      let copied = 0;
      let next = 0;
      for (const [tag, end] of scan(masked(text), this.#allowance)) {
        this.#allowance.spend(STEPS_PER_TAG + text.data.length);
        while ((insertions?.[next] ?? Infinity) <= tag.offset) next++;
        if (insertions && (insertions[next] ?? Infinity) >= end) continue;
        const replacement = this.#replacementOf(tag, new TextBuilder().append(text, tag.offset, end), isRequired);
        if (replacement === undefined) continue;
        checkTextLength(result.value.length + replacement.value.length);
        this.#allowance.spend(replacement.data.length);
        inserted.push(result.append(text, copied, tag.offset).value.length);
        result.append(replacement);
        copied = end;
      }
      insertions = inserted;
      if (copied === 0) break;
      text = result.append(text, copied);
      this.#allowance.keep(text.value.length);
    }
    return text;
  };

  /** A variable's value, with its own tags replaced. */
  read(name: string): Text | null | undefined {
    const found = this.#find(name);
    if (found === null || found === undefined) return found;
    return found instanceof Draft ? this.#textOf(name, found) : supplied(name, toText(found));
  }

  /** Undefined if a handler cannot evaluate it, for want of an output. `text` is how a tag inserts the value. */
  evaluate(source: Text, isRequired: IsRequired = () => true): { value: Value; text: () => Text } | undefined {
    const scope = this.#scope;
    const provenance = new Provenance(this.#allowance);
    // Where data is part of the source, the evaluation cannot tell whose a literal is.
    const isAuthors = source.data.length === 0;
    if (!isAuthors) provenance.addWithStrings(source);
    let isWanting = source.hasStandIn ?? false;
    const run = (usesStandIns: boolean): Value => {
      const get = (name: string): Value | undefined => {
        const standIn = scope.standIn?.(name);
        const wasWanting = isWanting;
        // A value that is withheld throws.
        isWanting ||= standIn !== undefined;
        const found = this.#find(name);
        if (found === null || found === undefined) return usesStandIns && standIn === "empty" ? "" : found;
        isWanting = wasWanting;
        if (!(found instanceof Draft)) {
          if (typeof found === "string") provenance.addVariable(name, supplied(name, found));
          else if (isList(found) || isMap(found)) provenance.dataReads++;
          return found;
        }
        const text = this.#textOf(name, found);
        isWanting ||= text.hasStandIn ?? false;
        provenance.addVariable(name, text);
        return text.value;
      };
      const view: Scope = {
        get,
        find: (name) => this.#find(name),
        namesUnder: (prefix) => scope.namesUnder(prefix),
        now: () => scope.now(),
        random: () => scope.random(),
        allowance: this.#allowance,
      };
      const code = sourceIn(EXPR, source, new Budget(this.#allowance));
      const value = evaluateExpression(code, view, isRequired, isAuthors ? provenance : undefined);
      const flaw = typeof value === "string" ? flawInText(value) : undefined;
      if (flaw !== undefined) throw new WithheldError(`the result cannot be used: ${flaw}`);
      return value;
    };
    // The author's own guard, such as `??`, comes before a stand-in.
    for (const usesStandIns of [false, true]) {
      const value = attempt(() => run(usesStandIns));
      const isFailure = value instanceof ExpressionError;
      if (isFailure && (!isWanting || value instanceof LimitError)) throw value;
      if (value instanceof WithheldError) scope.onWithheld?.(value);
      if (isFailure || (value === null && isWanting)) continue;
      return { value, text: () => ({ ...provenance.trace(toText(value)), hasStandIn: isWanting }) };
    }
    return undefined;
  }

  #find(name: string): Value | Draft | undefined {
    return this.#scope.find ? this.#scope.find(name) : this.#scope.get(name);
  }

  /** Undefined leaves the tag for a later reader. */
  #replacementOf({ kind, content }: Tag, tag: Text, isRequired: IsRequired): Text | undefined {
    // Data may complete a name that the author began. It may not be the name.
    if (kind === "simple" && content.startsWith("\0")) return undefined;
    const replace = (): Text | undefined =>
      kind === "simple" ? this.#variable(tag, isRequired) : this.#expression(tag, isRequired);
    if (!this.#isLenient) return replace();
    const text = attempt(replace);
    return text instanceof ExpressionError ? undefined : text;
  }

  #variable(tag: Text, isRequired: IsRequired): Text | undefined {
    const name = tag.value.slice(2, -2).trim();
    const standIn = this.#scope.standIn?.(name);
    const text = attempt(() => this.read(name));
    if (text instanceof WithheldError && standIn) {
      this.#scope.onWithheld?.(text);
      return asStandIn(tag.value);
    }
    if (text instanceof ExpressionError) throw text;
    if (text) return text;
    if (standIn) return asStandIn(standIn === "tag" ? tag.value : "");
    if (text === null) {
      throw new ExpressionError(`failed to resolve {{${name}}}: the value is absent, and it has no default`);
    }
    if (isRequired(name, "simple")) throw new ExpressionError(`failed to resolve {{${name}}}`);
    return undefined;
  }

  #expression(tag: Text, isRequired: IsRequired): Text | undefined {
    const source = new TextBuilder().append(tag, "{{=".length, tag.value.length - "}}".length);
    const text = attempt(() => {
      const result = this.evaluate(source, isRequired);
      if (!result) return asStandIn(tag.value);
      if (result.value === null) throw new ExpressionError(`${tag.value} is nil`);
      return result.text();
    });
    if (!(text instanceof ExpressionError)) return text;
    if (text instanceof ParseError || text instanceof NotYetKnownError) return undefined;
    throw new ExpressionError(`failed to evaluate expression: ${text.message}`, { cause: text });
  }

  #textOf(name: string, draft: Draft): Text {
    const { content } = draft;
    if (typeof content !== "function" && !content.value.includes("{{")) return content;
    const known = this.#expanded.get(name);
    if (known) return known;
    if (this.#open.has(name)) {
      const names = [...this.#open, name];
      throw new CycleError(`${name} is built from itself: ${names.slice(names.indexOf(name)).join(" -> ")}`);
    }
    if (this.#open.size > 0) throw new Prerequisite(name, draft);
    this.#expandWithPrerequisites(name, draft);
    return this.#textOf(name, draft);
  }

  #expandWithPrerequisites(...first: Prerequisite["entry"]): void {
    const stack = [first];
    for (let top; (top = stack.at(-1));) {
      const [name, { content }] = top;
      this.#open.add(name);
      try {
        const budget = new Budget(this.#allowance);
        this.#expanded.set(name, typeof content === "function" ? content(this.expand, budget) : this.expand(content));
        this.#open.delete(name);
        stack.pop();
      } catch (error) {
        if (error instanceof Prerequisite) stack.push(error.entry);
        else {
          this.#open.clear();
          throw error;
        }
      }
    }
  }
}

/** A variable that no author wrote. Only a word of the engine's own, such as a name or a phase, needs no mark. */
function supplied(name: string, value: string): Text {
  return isWord(value) && !/(?:^|\.)outputs\.|\.message$/.test(name) ? authored(value) : asData(value);
}

function asStandIn(value: string): Text {
  return { ...asData(value), hasStandIn: true };
}

function* scan(text: string, allowance?: Allowance): Generator<[tag: Tag, end: number]> {
  for (let open = text.indexOf("{{"); open !== -1;) {
    const close = text.indexOf("}}", open + 2);
    if (close === -1) return;
    const innermost = text.lastIndexOf("{{", close - 2);
    // An expression may hold opening braces of its own, in a string or a map.
    const isWhole = innermost === open || (text[open + 2] === "=" && parses(text.slice(open + 3, close), allowance));
    const offset = isWhole ? open : innermost;
    const inside = text.slice(offset + 2, close);
    yield [
      inside.startsWith("=")
        ? { kind: "expression", content: inside.slice(1), offset }
        : { kind: "simple", content: inside.trim(), offset },
      close + 2,
    ];
    open = text.indexOf("{{", close + 2);
  }
}

function parses(source: string, allowance: Allowance | undefined): boolean {
  allowance?.spend(STEPS_PER_TAG + source.length * STEPS_PER_SOURCE_CHARACTER);
  return !(attempt(() => parseExpression(source)) instanceof ExpressionError);
}
