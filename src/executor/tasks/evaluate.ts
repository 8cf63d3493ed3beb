import { evaluateExpression } from "../../expression/expr/evaluate.ts";
import { layerOf } from "../../expression/layers.ts";
import type { Value } from "../../expression/value.ts";

/** Evaluates a bare expression that sees these variables and no others. */
export function evaluateWith(expression: string, variables: Readonly<Record<string, Value | (() => Value)>>): Value {
  const layer = layerOf(new Map(Object.entries(variables)));
  return evaluateExpression(expression, { ...layer, now: Date.now, random: Math.random });
}
