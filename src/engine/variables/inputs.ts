// From a caller's arguments to a template's inputs.
import type { Scope } from "../../expression/scope.ts";
import { substituteLeniently } from "../../expression/tags.ts";
import type { Arguments } from "../../manifest/schema/parameters.ts";
import type { Template } from "../../manifest/schema/template.ts";
import { TemplateError } from "../errors.ts";
import { resolveArguments } from "./resolve.ts";
import { extendScope, type Variables } from "./scope.ts";

export type NamedValue = { name: string; value?: string | undefined };

const LONE_TAG = /^\{\{\s*([^{}=\s][^{}]*?)\s*\}\}$/;

/** `prefix.<name>` for each parameter, and `prefix` itself for all of them as JSON. */
export function parameterVariables(prefix: string, parameters: readonly NamedValue[]): Variables {
  const variables: Variables = new Map([[prefix, () => JSON.stringify(parameters)]]);
  for (const { name, value } of parameters) if (value !== undefined) variables.set(`${prefix}.${name}`, value);
  return variables;
}

export function inputScope(outer: Scope, inputs: readonly NamedValue[]): Scope {
  return extendScope(outer, parameterVariables("inputs.parameters", inputs));
}

export function argumentValues(args: Arguments | undefined, scope: Scope): NamedValue[] {
  return (args?.parameters ?? []).flatMap(({ name, value }) => {
    if (value === undefined) return [];
    // An argument that is nothing but a skipped step's output is dropped, so that the input's default applies.
    const loneTag = LONE_TAG.exec(value)?.[1];
    if (loneTag !== undefined && scope.get(loneTag) === null) return [];
    return { name: resolveArguments(name, scope), value: resolveArguments(value, scope) };
  });
}

/** The caller's argument comes first, then the input's `value`, then its `default`. */
export function inputValues(template: Template, args: readonly NamedValue[], scope: Scope): NamedValue[] {
  const declared = template.inputs?.parameters ?? [];
  const unresolved = declared.map(({ name, value, default: fallback }) => {
    const argument = args.findLast((candidate) => candidate.name === name)?.value;
    const chosen = argument ?? value ?? fallback;
    if (chosen === undefined) throw new TemplateError(`inputs.parameters.${name} was not supplied`);
    return { name, value: chosen, isOwn: argument === undefined };
  });
  // A default may refer to another input.
  const withSiblings = inputScope(
    scope,
    unresolved.map(({ name, value }) => ({ name, value })),
  );
  return unresolved.map(({ name, value, isOwn }) => ({
    name,
    value: isOwn ? resolveArguments(value, withSiblings) : substituteLeniently(value, scope),
  }));
}
