// Putting values in place of tags, and reading typed settings from the result. That may hold data, so it must never
// be resolved again.
import { sourceIn, WHEN } from "../../expression/quoting.ts";
import type { IsRequired, Scope } from "../../expression/scope.ts";
import { type Render, Resolver, substitute } from "../../expression/tags.ts";
import { authored, type Text } from "../../expression/text.ts";
import { toText, type Value } from "../../expression/value.ts";
import { TemplateError } from "../../model/errors.ts";
import { WORKFLOW_VARIABLE } from "../../model/manifest/rules/tags.ts";
import { parseDuration } from "../../model/time.ts";

/** These get their values in the template that a step calls, so an argument can pass them on as tags. */
const CALLEE_NAMES = /^(?:(?:pod|node|steps|tasks)\.name|retries|disruptions|(?:lastRetry|outputs)\..*)$/;

export const isOurs: IsRequired = (name, kind) => kind === "expression" || WORKFLOW_VARIABLE.test(name);

/** For values that are handed to a template, which resolves the rest. */
export const isCallers: IsRequired = (name, kind) => isOurs(name, kind) && !CALLEE_NAMES.test(name);

/** For text that is used as it comes out. */
export function resolveFully<T>(data: T, scope: Scope, render?: Render): T {
  return substitute(data, scope, isOurs, render);
}

/** Leaves as written a tag whose name is unknown. */
export function resolveKnown<T>(data: T, scope: Scope): T {
  return substitute(data, scope, () => false);
}

/** Keeps what is known of where each part came from. */
export function resolveText(text: string, scope: Scope): Text {
  return new Resolver(scope).expand(authored(text), isOurs);
}

/** As the record keeps it. */
export function plainText({ value, data, hasStandIn }: Text): Text {
  return hasStandIn ? { value, data, hasStandIn } : { value, data };
}

export function resolveCondition(when: string, scope: Scope): string {
  return resolveFully(when, scope, (text, _, budget) => sourceIn(WHEN, text, budget));
}

export function resolveInteger(field: string, value: string | number, scope: Scope): number {
  return integerOf(field, resolveFully(value, scope));
}

export function integerOf(field: string, resolved: string | number): number {
  const text = String(resolved).trim();
  if (/^[+-]?\d+$/.test(text) && Number.isSafeInteger(Number(text))) return Number(text);
  throw new TemplateError(`${field} must be a whole number, not '${text}'`);
}

export function resolveDurationMs(field: string, value: string | number, scope: Scope): number {
  return durationMsOf(field, resolveFully(value, scope));
}

export function durationMsOf(field: string, resolved: string | number): number {
  const text = String(resolved).trim();
  const durationMs = parseDuration(text);
  if (durationMs !== undefined && durationMs >= 0) return durationMs;
  throw new TemplateError(`${field} must be a duration such as 90s or 1h30m, not '${text}'`);
}

/** Evaluates a bare expression. Undefined if it is a handler's, and needs an output that has no value. */
export function resolveExpression(expression: string, scope: Scope): Value | undefined {
  const resolver = new Resolver(scope);
  return resolver.evaluate(resolver.expand(authored(expression), isOurs))?.value;
}

/** Evaluates a bare expression that must give true or false. `otherwise` is for a handler that lacks an output. */
export function holds(expression: string, scope: Scope, otherwise?: boolean): boolean {
  const found = resolveExpression(expression, scope);
  const value = found === undefined ? otherwise : found;
  if (typeof value === "boolean") return value;
  if (value === undefined) throw new TemplateError(`'${expression}' reads an output that has no value`);
  throw new TemplateError(`'${expression}' must give true or false, not ${toText(value)}`);
}
