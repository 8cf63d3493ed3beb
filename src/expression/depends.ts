// The `depends` language of DAG tasks: `a && (b.Failed || !c.Skipped)`.
import { excerpt, ExpressionError } from "./errors.ts";
import { checkNesting } from "./limits.ts";

const TASK_RESULTS = [
  "Succeeded",
  "Failed",
  "Errored",
  "Skipped",
  "Omitted",
  "Daemoned",
  "AnySucceeded",
  "AllFailed",
] as const;
export type TaskResult = (typeof TASK_RESULTS)[number];

export const BARE_TASK_RESULTS: readonly TaskResult[] = ["Succeeded", "Skipped", "Daemoned"];

interface Operand {
  readonly task: string;
  readonly result: TaskResult | undefined;
}

/** A chain of `&&` or `||` is one node, so that a task may wait for any number of others without deep recursion. */
export type Depends =
  | ({ readonly kind: "operand" } & Operand)
  | { readonly kind: "not"; readonly term: Depends }
  | { readonly kind: "all" | "any"; readonly terms: readonly Depends[] };

/** An empty text depends on nothing. */
export function parseDepends(text: string): Depends {
  const tokens = text.match(/&&|\|\||[\w.-]+|\S/gu) ?? [];
  if (tokens.length === 0) return { kind: "all", terms: [] };
  let position = 0;

  const accept = (token: string): boolean => {
    if (tokens[position] !== token) return false;
    position++;
    return true;
  };
  const expected = (what: string): ExpressionError => {
    const found = tokens[position];
    return new ExpressionError(`expected ${what} but found ${found === undefined ? "the end" : excerpt(found)}`);
  };
  const chain = (kind: "all" | "any", operator: string, readTerm: () => Depends): Depends => {
    const first = readTerm();
    const terms = [first];
    while (accept(operator)) terms.push(readTerm());
    return terms.length === 1 ? first : { kind, terms };
  };
  const condition = (depth: number): Depends => chain("any", "||", () => chain("all", "&&", () => term(depth)));
  const term = (depth: number): Depends => {
    checkNesting(depth);
    if (accept("!")) return { kind: "not", term: term(depth + 1) };
    if (accept("(")) {
      const inner = condition(depth + 1);
      if (!accept(")")) throw expected('")"');
      return inner;
    }
    const [, task, result] = /^(\w[\w-]*)(?:\.(.*))?$/.exec(tokens[position] ?? "") ?? [];
    if (task === undefined) throw expected("a task name");
    position++;
    return { kind: "operand", task, result: result === undefined ? undefined : toTaskResult(task, result) };
  };

  const depends = condition(0);
  if (position < tokens.length) throw expected('"&&" or "||"');
  return depends;
}

function toTaskResult(task: string, word: string): TaskResult {
  const result = TASK_RESULTS.find((known) => known === word);
  if (result) return result;
  throw new ExpressionError(`task result '${word}' for task '${task}' is invalid: use ${TASK_RESULTS.join(", ")}`);
}

/** In written order, repeats included. A bare task has no `result`. */
export function operandsOf(depends: Depends): Operand[] {
  if (depends.kind === "operand") return [{ task: depends.task, result: depends.result }];
  return depends.kind === "not" ? operandsOf(depends.term) : depends.terms.flatMap(operandsOf);
}

export function evaluateDepends(depends: Depends, holds: (task: string, result: TaskResult) => boolean): boolean {
  switch (depends.kind) {
    case "operand":
      return (depends.result ? [depends.result] : BARE_TASK_RESULTS).some((result) => holds(depends.task, result));
    case "not":
      return !evaluateDepends(depends.term, holds);
    case "all":
      return depends.terms.every((term) => evaluateDepends(term, holds));
    case "any":
      return depends.terms.some((term) => evaluateDepends(term, holds));
  }
}
