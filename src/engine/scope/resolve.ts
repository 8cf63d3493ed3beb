// Putting values in place of tags, and reading typed settings from the result. That may hold data, so it must never
// be resolved again.
import { extendScope } from "../../expression/layers.ts";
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

/** Variables that only some runs or some templates have. Where one does not apply, its tag is text, as in Argo. */
const OCCASIONAL_NAMES =
  /^(?:(?:steps|tasks)\.name$|(?:inputs|pod)\.|workflow\.(?:scheduledTime|failures|priority|creationTimestamp|duration))/;

/** What other steps of the run are to give. To go on without it would hide that they have not. */
const PRODUCED_NAMES = /^(?:(?:steps|tasks)\.(?!name$)|item\.|workflow\.outputs\.)/;

/** One letter away from a variable, and so meant for nobody else. */
const MISSPELT_NAMES = /^(?:input|step|task|workflows|items)\./;

/** For a value that has a default to fall back on, and is of no use with a tag left in it. */
export const isVariable: IsRequired = (name, reading) => reading !== "simple" || WORKFLOW_VARIABLE.test(name);

/** For text that the engine itself goes on to read. */
export const isOurs: IsRequired = (name, reading) =>
  isVariable(name, reading) && (reading !== "simple" || !OCCASIONAL_NAMES.test(name));

/** For values that are handed to a template, which resolves the rest. */
export const isCallers: IsRequired = (name, reading) =>
  !CALLEE_NAMES.test(name) &&
  (reading === "expression" ? PRODUCED_NAMES.test(name) || MISSPELT_NAMES.test(name) : isOurs(name, reading));

/** For an input's own value, which Argo passes on whatever it names. */
export const isDefaults: IsRequired = (name, reading) => reading === "guarded" && isCallers(name, reading);

/** For text that is used as it comes out. An expression over unknown names may be meant for a child workflow. */
export function resolveFully<T>(data: T, scope: Scope, render?: Render): T {
  const isOfThisRun = (name: string): boolean =>
    PRODUCED_NAMES.test(name) && (name.startsWith("workflow.") || scope.get(ownerOf(name)) !== undefined);
  const isRequired: IsRequired = (name, reading) =>
    reading === "expression" ? isOfThisRun(name) || MISSPELT_NAMES.test(name) : isOurs(name, reading);
  return substitute(data, scope, isRequired, render);
}

/** A variable that exists if the item or the step does that this name is about. */
function ownerOf(name: string): string {
  return name.startsWith("item.") ? "item" : `${name.split(".", 2).join(".")}.id`;
}

/** For what a spec says of every pod, whichever variables that pod has. */
export function resolveShared<T>(data: T, scope: Scope, render?: Render): T {
  return substitute(data, scope, (_, reading) => reading === "guarded", render);
}

/** Adds the inputs and the steps of the templates that have called this one, where it has none of that name. */
export function withCallers(scope: Scope, callers: Scope | undefined): Scope {
  if (!callers) return scope;
  const isLocal = (name: string): boolean => /^(?:inputs|steps|tasks)\b/.test(name);
  return extendScope(scope, {
    get: (name) => (isLocal(name) && scope.get(name) === undefined ? callers.get(name) : undefined),
    namesUnder: (prefix) => (isLocal(prefix) ? callers.namesUnder(prefix) : []),
  });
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
  return substitute(when, scope, isOurs, (text, _, budget) => sourceIn(WHEN, text, budget));
}

export function resolveInteger(field: string, value: string | number, scope: Scope): number {
  return integerOf(field, substitute(value, scope, isOurs));
}

export function integerOf(field: string, resolved: string | number): number {
  const text = String(resolved).trim();
  if (/^[+-]?\d+$/.test(text) && Number.isSafeInteger(Number(text))) return Number(text);
  throw new TemplateError(`${field} must be a whole number, not '${text}'`);
}

export function resolveDurationMs(field: string, value: string | number, scope: Scope): number {
  return durationMsOf(field, substitute(value, scope, isOurs));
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
