// Replaces `{{name}}` and `{{=expression}}`. Each call is one pass: what it inserts is never scanned again.
import { Allowance } from "./allowance.ts";
import { attempt, ExpressionError, ParseError } from "./errors.ts";
import { evaluateExpression } from "./expr/evaluate.ts";
import { NotYetKnownError } from "./expr/names.ts";
import { parseExpression } from "./expr/parser.ts";
import { CHARACTERS_PER_STEP, checkNesting, checkTextLength, STEPS_PER_SOURCE_CHARACTER } from "./limits.ts";
import type { Scope } from "./scope.ts";
import { toText } from "./value.ts";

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

/** Gives a tag's text, or `undefined` to leave it as written. */
type Resolve = (tag: Tag) => string | undefined;

/** Says of an unknown name that no later pass will know it. A tag that reads any other is left as written. */
export type IsRequired = (name: string, kind: Tag["kind"]) => boolean;

/** Of nested tags, only the innermost is found. */
export function findTags(text: string): Tag[] {
  return Array.from(scan(text), ([tag]) => tag);
}

/** Replaces the tags in the strings and keys of JSON-like data, and shares whatever it leaves unchanged. */
export function substitute<T>(data: T, scope: Scope, isRequired: IsRequired): T {
  const metered = withAllowance(scope);
  return rewrite(data, (tag) => resolveTag(tag, metered, isRequired), metered.allowance, 0) as T;
}

/** Replaces what it can and leaves the rest as written. */
export function substituteLeniently<T>(data: T, scope: Scope): T {
  const metered = withAllowance(scope);
  const resolve: Resolve = (tag) => {
    const text = attempt(() => resolveTag(tag, metered, () => false));
    return text instanceof ExpressionError ? undefined : text;
  };
  const result = attempt(() => rewrite(data, resolve, metered.allowance, 0));
  return result instanceof ExpressionError ? data : (result as T);
}

function withAllowance(scope: Scope): Scope & { readonly allowance: Allowance } {
  return {
    get: (name) => scope.get(name),
    namesUnder: (prefix) => scope.namesUnder(prefix),
    now: () => scope.now(),
    random: () => scope.random(),
    allowance: scope.allowance ?? new Allowance(),
  };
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

function resolveTag({ kind, content }: Tag, scope: Scope, isRequired: IsRequired): string | undefined {
  if (kind === "expression") return resolveExpression(content, scope, (name) => isRequired(name, kind));
  const value = scope.get(content);
  if (value === null) {
    throw new ExpressionError(`failed to resolve {{${content}}}: the value is absent, and it has no default`);
  }
  if (value !== undefined) return toText(value);
  if (isRequired(content, kind)) throw new ExpressionError(`failed to resolve {{${content}}}`);
  return undefined;
}

function resolveExpression(source: string, scope: Scope, isRequired: (name: string) => boolean): string | undefined {
  const text = attempt(() => {
    const value = evaluateExpression(source, scope, isRequired);
    if (value === null) throw new ExpressionError(`{{=${source}}} is nil`);
    return toText(value);
  });
  if (typeof text === "string") return text;
  if (text instanceof ParseError || text instanceof NotYetKnownError) return undefined;
  throw new ExpressionError(`failed to evaluate expression: ${text.message}`, { cause: text });
}

function rewrite(data: unknown, resolve: Resolve, allowance: Allowance, depth: number): unknown {
  allowance.spend(1);
  if (typeof data === "string") return rewriteText(data, resolve, allowance);
  if (data === null || typeof data !== "object") return data;
  checkNesting(depth);
  if (Array.isArray(data)) {
    const members = data.map((member) => rewrite(member, resolve, allowance, depth + 1));
    if (members.every((member, index) => member === data[index])) return data;
    allowance.keep(members.length * CHARACTERS_PER_MEMBER);
    return members;
  }
  let hasChanged = false;
  const entries = Object.entries(data).map(([key, member]: [string, unknown]) => {
    const entry = [rewriteText(key, resolve, allowance), rewrite(member, resolve, allowance, depth + 1)] as const;
    hasChanged ||= entry[0] !== key || entry[1] !== member;
    return entry;
  });
  if (!hasChanged) return data;
  allowance.keep(entries.length * CHARACTERS_PER_MEMBER);
  return Object.fromEntries(entries);
}

function rewriteText(text: string, resolve: Resolve, allowance: Allowance): string {
  allowance.spend(text.length / CHARACTERS_PER_STEP);
  if (!text.includes("{{")) return text;
  let result = "";
  let copied = 0;
  for (const [tag, end] of scan(text, allowance)) {
    allowance.spend(STEPS_PER_TAG);
    const replacement = resolve(tag);
    if (replacement === undefined) continue;
    checkTextLength(result.length + replacement.length);
    result += text.slice(copied, tag.offset) + replacement;
    copied = end;
  }
  if (copied === 0) return text;
  allowance.keep(result.length + text.length - copied);
  return result + text.slice(copied);
}
