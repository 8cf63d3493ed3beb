// A CronWorkflow's `when` and `stopStrategy`. Both throw an `ExpressionError` for a fault of the user's.
import { ExpressionError } from "../../expression/errors.ts";
import { evaluateExpression } from "../../expression/expr/evaluate.ts";
import type { Scope } from "../../expression/scope.ts";
import { substitute } from "../../expression/tags.ts";
import { Instant } from "../../expression/time/instant.ts";
import { toText, typeName, type Value } from "../../expression/value.ts";
import { evaluateWhen } from "../../expression/when.ts";
import { timeOf } from "../status/time.ts";
import { layerOf, type Variables } from "../variables/scope.ts";
import type { StoredCron } from "./stored-cron.ts";

export function cronScope({ metadata, status }: StoredCron, world: Pick<Scope, "now" | "random">): Scope {
  const lastScheduledAt = timeOf(status.lastScheduledTime);
  const variables: Variables = new Map<string, Value>([
    ["cronworkflow.name", metadata.name],
    ["cronworkflow.namespace", metadata.namespace],
    [
      "cronworkflow.lastScheduledTime",
      lastScheduledAt === undefined ? null : Instant.fromMilliseconds(lastScheduledAt),
    ],
    ["cronworkflow.succeeded", BigInt(status.succeeded)],
    ["cronworkflow.failed", BigInt(status.failed)],
  ]);
  for (const section of ["labels", "annotations"] as const) {
    const entries = new Map(Object.entries(metadata[section] ?? {}));
    variables.set(`cronworkflow.${section}`, entries).set(`cronworkflow.${section}.json`, toText(entries));
    for (const [key, value] of entries) variables.set(`cronworkflow.${section}.${key}`, value);
  }
  return { ...layerOf(variables), ...world };
}

export function isWanted(when: string | undefined, scope: Scope): boolean {
  return evaluateWhen(substitute(when ?? "", scope, () => true));
}

export function shouldStop(expression: string | undefined, scope: Scope): boolean {
  const result = expression === undefined ? false : evaluateExpression(expression, scope);
  if (typeof result !== "boolean") throw new ExpressionError(`the result is of type ${typeName(result)}, not bool`);
  return result;
}
