// From a caller's arguments to a template's inputs.
import type { Scope } from "../../expression/scope.ts";
import { substituteLeniently } from "../../expression/tags.ts";
import type { Arguments } from "../../manifest/schema/parameters.ts";
import type { Template } from "../../manifest/schema/template.ts";
import { artifactArguments, inputArtifacts } from "../artifacts/passing.ts";
import { artifactVariables } from "../artifacts/variables.ts";
import { explainMistake, TemplateError } from "../errors.ts";
import { configuredValue, type FindConfigMap } from "../outside/config-maps.ts";
import { type NodeValues, valuesOf } from "../status/stored-run.ts";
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

export function inputScope(outer: Scope, { parameters = [], artifacts }: NodeValues = {}): Scope {
  const scope = extendScope(outer, parameterVariables("inputs.parameters", parameters));
  return artifacts ? extendScope(scope, artifactVariables("inputs.artifacts", artifacts)) : scope;
}

/** What a caller gives, and the scope that it is written in. */
export interface Given {
  readonly args: Arguments | undefined;
  readonly scope: Scope;
}

/** `scope` is the template's own, without its inputs. */
export function inputsOf(template: Template, given: Given, scope: Scope, find: FindConfigMap): NodeValues | undefined {
  const parameters = inputValues(template, argumentValues(given, find), scope, find);
  if (!template.inputs?.artifacts) return valuesOf(parameters);
  const args = artifactArguments(given.args, given.scope);
  return valuesOf(parameters, inputArtifacts(template, args, inputScope(scope, { parameters })));
}

function argumentValues({ args, scope }: Given, find: FindConfigMap): NamedValue[] {
  return (args?.parameters ?? []).flatMap((parameter) => {
    const { name, value } = parameter;
    if (value === undefined) {
      const configured = explainMistake(`arguments.parameters.${name}`, () => configuredValue(parameter, scope, find));
      return configured === undefined ? [] : { name, value: configured };
    }
    // An argument that is nothing but a skipped step's output is dropped, so that the input's default applies.
    const loneTag = LONE_TAG.exec(value)?.[1];
    if (loneTag !== undefined && scope.get(loneTag) === null) return [];
    return { name: resolveArguments(name, scope), value: resolveArguments(value, scope) };
  });
}

/** The caller's argument comes first, then the input's `value`, then its ConfigMap, then its `default`. */
function inputValues(template: Template, args: readonly NamedValue[], scope: Scope, find: FindConfigMap): NamedValue[] {
  const given = new Map(args.map(({ name, value }) => [name, value]));
  const choices = (template.inputs?.parameters ?? []).map((input) => {
    const argument = given.get(input.name);
    const value = argument ?? input.value ?? (input.valueFrom?.configMapKeyRef ? undefined : input.default);
    return { input, value, isOwn: argument === undefined };
  });
  // A default, or the name of a ConfigMap, may refer to another input.
  const withSiblings = inputScope(scope, {
    parameters: choices.map(({ input: { name }, value }) => ({ name, value })),
  });
  return choices.map(({ input, value, isOwn }) => {
    const { name, valueFrom } = input;
    if (value !== undefined) {
      return { name, value: isOwn ? resolveArguments(value, withSiblings) : substituteLeniently(value, scope) };
    }
    const source = { ...input, valueFrom: { default: input.default, ...valueFrom } };
    const configured = explainMistake(`inputs.parameters.${name}`, () => configuredValue(source, withSiblings, find));
    if (configured === undefined) throw new TemplateError(`inputs.parameters.${name} was not supplied`);
    return { name, value: configured };
  });
}
