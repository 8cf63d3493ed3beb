// Putting values in place of tags, and reading typed settings from the result.
import { evaluateExpression } from "../../expression/expr/evaluate.ts";
import type { Scope } from "../../expression/scope.ts";
import { type IsRequired, substitute, substituteLeniently } from "../../expression/tags.ts";
import { toText } from "../../expression/value.ts";
import { parseDuration } from "../../manifest/duration.ts";
import { TemplateError } from "../errors.ts";

/** Any other simple tag may belong to Helm or Jinja, and is left alone. */
const OUR_NAMES = /^(?:item|steps|tasks|inputs|pod|workflow)\./;
/** These get their values in the template that a step calls, so an argument can pass them on as tags. */
const CALLEE_NAMES = /^(?:(?:pod|node|steps|tasks)\.name|retries|disruptions|(?:lastRetry|outputs)\..*)$/;

const isOurs: IsRequired = (name, kind) => kind === "expression" || OUR_NAMES.test(name);

function resolve<T>(data: T, scope: Scope, isRequired: IsRequired): T {
  // As in Argo, an inserted value may hold tags itself, and a tag may be built from another.
  return substituteLeniently(substitute(data, scope, isRequired), scope);
}

/** For text that is used as it comes out. */
export function resolveFully<T>(data: T, scope: Scope): T {
  return resolve(data, scope, isOurs);
}

/** For values that are handed to a template, which resolves the rest. */
export function resolveArguments<T>(data: T, scope: Scope): T {
  return resolve(data, scope, (name, kind) => isOurs(name, kind) && !CALLEE_NAMES.test(name));
}

/** Leaves as written whatever it cannot resolve. */
export function resolveLeniently<T>(data: T, scope: Scope): T {
  return substituteLeniently(substituteLeniently(data, scope), scope);
}

export function resolveInteger(field: string, value: string | number, scope: Scope): number {
  const text = resolveFully(String(value), scope).trim();
  if (/^[+-]?\d+$/.test(text) && Number.isSafeInteger(Number(text))) return Number(text);
  throw new TemplateError(`${field} must be a whole number, not '${text}'`);
}

export function resolveDurationMs(field: string, value: string | number, scope: Scope): number {
  const text = resolveFully(String(value), scope).trim();
  const durationMs = parseDuration(text);
  if (durationMs !== undefined && durationMs >= 0) return durationMs;
  throw new TemplateError(`${field} must be a duration such as 90s or 1h30m, not '${text}'`);
}

/** Evaluates a bare expression that must give true or false. */
export function holds(expression: string, scope: Scope): boolean {
  const value = evaluateExpression(resolveFully(expression, scope), scope);
  if (typeof value === "boolean") return value;
  throw new TemplateError(`'${expression}' must give true or false, not ${toText(value)}`);
}
