// Shows the scope's flat names as nested maps. Only the map that an expression ends on is built, because a scope may
// hold the outputs of 100,000 tasks.
import { attempt, ExpressionError } from "../errors.ts";
import { type Budget, checkNesting, STEPS_PER_MAP } from "../limits.ts";
import { Draft, type Scope } from "../scope.ts";
import type { Value, ValueMap } from "../value.ts";

const STEPS_PER_LOOKUP = 4;

/** The expression reads a name that may be known later. */
export class NotYetKnownError extends ExpressionError {}

/** A value, and how many keys of the path led to it. The rest are to be looked up inside the value. */
interface Found {
  readonly value: Value;
  readonly keysUsed: number;
}

export function lookUp(path: readonly string[], scope: Scope, budget: Budget): Found | undefined {
  checkNesting(path.length);
  const name = path.join(".");
  budget.spend(STEPS_PER_LOOKUP);
  budget.spendOnKey(name);
  const value = mapUnder(name, scope, budget) ?? scope.get(name);
  if (value !== undefined) return { value, keysUsed: path.length };

  for (let keysUsed = path.length - 1; keysUsed > 0; keysUsed--) {
    budget.spend(keysUsed);
    budget.spendOnText(name.length);
    const holderName = path.slice(0, keysUsed).join(".");
    // A draft is text, and `inputs.parameters` is made from the very input that may be asking.
    if (attempt(() => scope.find?.(holderName)) instanceof Draft) continue;
    const holder = scope.get(holderName);
    // A string has no members: `workflow.parameters` is one, and `workflow.parameters.typo` is simply unknown.
    if (typeof holder === "object") return { value: holder, keysUsed };
  }
  return undefined;
}

function mapUnder(prefix: string, scope: Scope, budget: Budget): ValueMap | undefined {
  const branches = new Map<string, Map<string, Value>>();
  const branchAt = (name: string, depth: number): Map<string, Value> => {
    checkNesting(depth);
    let branch = branches.get(name);
    if (branch === undefined) {
      budget.spend(STEPS_PER_MAP);
      branches.set(name, (branch = new Map<string, Value>()));
      if (name.length > prefix.length) place(name, branch, depth);
    }
    return branch;
  };
  const place = (name: string, value: Value, depth: number): void => {
    budget.spendOnKey(name);
    const dot = name.lastIndexOf(".");
    branchAt(name.slice(0, dot), depth + 1).set(name.slice(dot + 1), value);
  };

  for (const name of scope.namesUnder(prefix)) {
    budget.spend(STEPS_PER_LOOKUP);
    const value = scope.get(name);
    // Where a name is both a value and a prefix, the map wins.
    if (value !== undefined && !branches.has(name)) place(name, value, 0);
  }
  return branches.get(prefix);
}
