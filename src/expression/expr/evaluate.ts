import { attempt, ExpressionError } from "../errors.ts";
import { payForEscapes, sortedEntries } from "../json.ts";
import {
  Budget,
  checkNesting,
  detached,
  STEPS_PER_ENTRY,
  STEPS_PER_MAP,
  STEPS_PER_SOURCE_CHARACTER,
} from "../limits.ts";
import type { IsRequired, Scope } from "../scope.ts";
import { authored, type Provenance } from "../text.ts";
import { Instant } from "../time/instant.ts";
import { isList, isMap, typeName, type Value } from "../value.ts";
import { keyOf, memberOf, sliceOf } from "./access.ts";
import { callFunction, callMethod, describeUnknownCall } from "./library.ts";
import { lookUp, NotYetKnownError } from "./names.ts";
import { applyBinary, applyUnary } from "./operators.ts";
import { parseExpression } from "./parser.ts";
import type { Argument, Context } from "./signature.ts";
import type { BinaryNode, Link, Node, PredicateNode } from "./syntax.ts";

const STEPS_PER_RESULT_VALUE = 4;
const LOCALS_PER_STEP = 16;

/**
 * An unknown name is an error, or nil where `??`, `?.`, `in` or a comparison with nil guards it. One that is not
 * `isRequired` throws NotYetKnownError even there, since the guard would hide a value that is known later.
 * `provenance` is told of the strings that are computed without data, and of those that are joined.
 */
export function evaluateExpression(
  source: string,
  scope: Scope,
  isRequired: IsRequired = () => true,
  provenance?: Provenance,
): Value {
  scope.allowance?.spend(source.length * STEPS_PER_SOURCE_CHARACTER);
  const program = parseExpression(source);
  const unknownCall = describeUnknownCall(program);
  if (unknownCall !== undefined) throw new ExpressionError(unknownCall);
  const evaluation = new Evaluation(scope, isRequired, provenance);
  const result = evaluation.evaluate(program.root, undefined);
  payForResult(result, evaluation.budget, 0);
  return typeof result === "string" ? detached(result) : result;
}

/** What is wrong with an expression whatever its names stand for. */
export function checkExpression(source: string): { kind: "syntax" | "unknown-function"; message: string } | undefined {
  const program = attempt(() => parseExpression(source));
  if (program instanceof ExpressionError) return { kind: "syntax", message: program.message };
  const message = describeUnknownCall(program);
  return message === undefined ? undefined : { kind: "unknown-function", message };
}

/** The caller will write it out, and a list that holds itself twice at each level is cheap only to build. */
function payForResult(value: Value, budget: Budget, depth: number): void {
  checkNesting(depth);
  budget.spend(STEPS_PER_RESULT_VALUE);
  if (typeof value === "string") {
    budget.spendOnText(value.length);
    if (depth > 0) payForEscapes(value, budget);
  } else if (value instanceof Instant) budget.spend(value.zone.stepsPerLookup);
  else if (isList(value)) for (const member of value) payForResult(member, budget, depth + 1);
  else if (isMap(value)) {
    for (const [key, member] of sortedEntries(value, budget)) {
      budget.spendOnText(key.length);
      payForEscapes(key, budget);
      payForResult(member, budget, depth + 1);
    }
  }
}

type Locals = { readonly name: string; readonly value: Value; readonly outer: Locals } | undefined;

/** A chain that starts at the scope. `path` holds the keys of as many leading links as may form a flat name. */
interface NamePath {
  readonly path: readonly string[];
  readonly links: readonly Link[];
}

function isNil(node: Node): boolean {
  return node.kind === "literal" && node.value === null;
}

class Evaluation implements Context {
  readonly budget: Budget;
  readonly scope: Scope;
  readonly #isRequired: IsRequired;
  readonly #provenance: Provenance | undefined;
  #depth = 0;
  /** A predicate runs too often for each of its strings to be remembered. */
  #openPredicates = 0;

  constructor(scope: Scope, isRequired: IsRequired, provenance: Provenance | undefined) {
    this.#provenance = provenance;
    this.budget = new Budget(scope.allowance);
    this.scope = scope;
    this.#isRequired = isRequired;
  }

  evaluate(node: Node, locals: Locals, isGuarded = false): Value {
    this.budget.spend(1);
    checkNesting(++this.#depth);
    const provenance = this.#provenance;
    const dataReads = provenance?.dataReads;
    const value = this.#compute(node, locals, isGuarded);
    this.#depth--;
    if (typeof value === "string" && provenance && provenance.dataReads === dataReads) {
      if (this.#openPredicates === 0 || node.kind === "literal") provenance.add(authored(value));
    }
    return value;
  }

  #compute(node: Node, locals: Locals, isGuarded: boolean): Value {
    switch (node.kind) {
      case "literal":
        return node.value;
      case "list":
        this.budget.spend(1);
        return node.members.map((member) => this.evaluate(member, locals));
      case "map":
        this.budget.spend(STEPS_PER_MAP + node.entries.length * STEPS_PER_ENTRY);
        return new Map(
          node.entries.map(([key, value]) => [
            keyOf(this.evaluate(key, locals), this.budget),
            this.evaluate(value, locals),
          ]),
        );
      case "local": {
        let local = locals;
        let passed = 0;
        for (; local && local.name !== node.name; passed++) local = local.outer;
        this.budget.spend(((passed + 1) * node.name.length) / LOCALS_PER_STEP);
        if (!local) throw new ExpressionError(`${node.name} is known only inside reduce()`);
        // It may hold any data that was read before.
        if (this.#provenance?.dataReads) this.#provenance.dataReads++;
        return local.value;
      }
      case "name":
        return this.#read(this.#namePath(node.name, [], locals), locals, isGuarded);
      case "access":
        return node.target.kind === "name"
          ? this.#read(this.#namePath(node.target.name, node.links, locals), locals, isGuarded)
          : this.#follow(this.evaluate(node.target, locals), node.links, locals);
      case "unary":
        return applyUnary(node.operator, this.evaluate(node.operand, locals));
      case "binary":
        return this.#binary(node, locals, isGuarded);
      case "conditional":
        return this.evaluate(this.#truth(node.condition, locals) ? node.ifTrue : node.ifFalse, locals, isGuarded);
      case "let":
        return this.evaluate(node.body, { name: node.name, value: this.evaluate(node.value, locals), outer: locals });
      case "sequence":
        return node.parts.map((part) => this.evaluate(part, locals)).at(-1) ?? null;
      case "call": {
        const args = node.args.map((arg) => this.#argument(arg, locals));
        return callFunction(node.name, args, this);
      }
    }
  }

  #truth(node: Node, locals: Locals): boolean {
    const value = this.evaluate(node, locals);
    if (typeof value !== "boolean") throw new ExpressionError(`a condition must be a bool, not ${typeName(value)}`);
    return value;
  }

  #binary({ operator, left, right }: BinaryNode, locals: Locals, isGuarded: boolean): Value {
    if (operator === "&&") return this.#truth(left, locals) && this.#truth(right, locals);
    if (operator === "||") return this.#truth(left, locals) || this.#truth(right, locals);
    if (operator === "??") return this.evaluate(left, locals, true) ?? this.evaluate(right, locals, isGuarded);
    if (operator === "in") return this.#isIn(this.evaluate(left, locals), right, locals);
    const testsNil = (operator === "==" || operator === "!=") && (isNil(left) || isNil(right));
    const leftValue = this.evaluate(left, locals, testsNil);
    const rightValue = this.evaluate(right, locals, testsNil);
    const value = applyBinary(operator, leftValue, rightValue, this.budget);
    const isJoin = operator === "+" && typeof leftValue === "string" && typeof rightValue === "string";
    if (isJoin && this.#openPredicates === 0) this.#provenance?.addJoined(leftValue, rightValue);
    return value;
  }

  /** `'a' in tasks` asks for `tasks.a`, and not for all of `tasks`. */
  #isIn(member: Value, container: Node, locals: Locals): Value {
    const { target, links } = container.kind === "access" ? container : { target: container, links: [] };
    if (target.kind !== "name") return applyBinary("in", member, this.evaluate(container, locals), this.budget);
    const name = this.#namePath(target.name, links, locals);
    const isPrefix = name.path.length === name.links.length && this.scope.get(name.path.join(".")) === undefined;
    if (typeof member === "string" && isPrefix) {
      const path = [...name.path, member];
      const found = lookUp(path, this.scope, this.budget);
      if (!found) this.#checkRequired(path, true);
      if (!found || found.keysUsed === path.length) return found !== undefined;
    }
    return applyBinary("in", member, this.#read(name, locals, false), this.budget);
  }

  #argument(node: Node | PredicateNode, outer: Locals): Argument {
    if (node.kind !== "predicate") return this.evaluate(node, outer);
    return (element, index, accumulator) => {
      const base = accumulator === undefined ? outer : { name: "#acc", value: accumulator, outer };
      const indexed = { name: "#index", value: BigInt(index), outer: base };
      this.#openPredicates++;
      const value = this.evaluate(node.body, { name: "#", value: element, outer: indexed });
      this.#openPredicates--;
      return value;
    };
  }

  /** Keys are computed once, so the links that it gives back have theirs as literals. */
  #namePath(root: string, written: readonly Link[], locals: Locals): NamePath {
    this.budget.spend(written.length);
    const path: string[] = [];
    const rootLink: Link = { kind: "member", key: { kind: "literal", value: root }, isOptional: false };
    const links = root === "$env" ? [...written] : [rootLink, ...written];
    for (let link = links[0]; link?.kind === "member"; link = links[path.length]) {
      const key = this.evaluate(link.key, locals);
      links[path.length] = { ...link, key: { kind: "literal", value: key } };
      if (typeof key !== "string") break;
      path.push(key);
    }
    return { path, links };
  }

  #read({ path, links }: NamePath, locals: Locals, isGuarded: boolean): Value {
    if (path.length === 0) throw new ExpressionError("$env cannot be used as a whole");
    const found = lookUp(path, this.scope, this.budget);
    if (found) return this.#follow(found.value, links.slice(found.keysUsed), locals);
    const mayBeNil = isGuarded || links.some((link) => link.isOptional);
    this.#checkRequired(path, mayBeNil);
    if (mayBeNil) return null;
    throw new ExpressionError(`unknown name ${path.join(".")}`);
  }

  #checkRequired(path: readonly string[], isGuarded: boolean): void {
    const name = path.join(".");
    if (this.#isRequired(name, isGuarded ? "guarded" : "expression")) return;
    throw new NotYetKnownError(`${name} is not known yet`);
  }

  #follow(start: Value, links: readonly Link[], locals: Locals): Value {
    const evaluate = (node: Node): Value => this.evaluate(node, locals);
    // A key that was computed from data may be a literal by now, and must not pass for the author's.
    const keyAt = (node: Node): Value => (node.kind === "literal" ? node.value : evaluate(node));
    let value = start;
    for (const link of links) {
      this.budget.spend(1);
      if (value === null && link.isOptional) return null;
      if (link.kind === "member") value = memberOf(value, keyAt(link.key), this.budget);
      else if (link.kind === "method") value = callMethod(value, link.name, link.args.map(evaluate), this);
      else value = sliceOf(value, link.from && evaluate(link.from), link.to && evaluate(link.to), this.budget);
    }
    return value;
  }
}
