// From a caller's arguments to a template's inputs.
import { attempt, ExpressionError } from "../../expression/errors.ts";
import { payForEscapes } from "../../expression/json.ts";
import { extendScope, type Variables } from "../../expression/layers.ts";
import type { Budget } from "../../expression/limits.ts";
import { Draft, type Expand, type Scope } from "../../expression/scope.ts";
import { hidesValue, Resolver } from "../../expression/tags.ts";
import { asData, authored, masked, partsOf, type Text, TextBuilder } from "../../expression/text.ts";
import { prefixError, TemplateError } from "../../model/errors.ts";
import type { Arguments, Parameter } from "../../model/manifest/schema/parameters.ts";
import type { Template } from "../../model/manifest/schema/template.ts";
import { type NodeValues, valuesOf } from "../../model/run/stored-run.ts";
import { inputText, storedInput, type StoredParameter, WITHHELD_INPUT } from "../../model/run/stored-values.ts";
import { artifactArguments, artifactVariables, inputArtifacts } from "./artifacts.ts";
import { checkChoice } from "./choices.ts";
import { configuredValue, type FindConfigMap } from "./config-maps.ts";
import { isCallers, isDefaults } from "./resolve.ts";

const LONE_TAG = /^\{\{\s*([^{}=\s][^{}]*?)\s*\}\}$/;
const LOCAL_NAME = /\b(?:inputs?|outputs|steps?|tasks?|items?|workflows|node)\b|\$env/;

/** `prefix.<name>` for each parameter, and `prefix` itself for all of them as JSON. */
export function parameterVariables(prefix: string, parameters: readonly StoredParameter[]): Variables {
  const listed = parameters.filter(({ name }) => name !== WITHHELD_INPUT);
  const variables: Variables = new Map([
    [prefix, new Draft((expand, budget) => asJson(prefix, listed, expand, budget))],
  ]);
  for (const parameter of listed) {
    if (parameter.value !== undefined) variables.set(`${prefix}.${parameter.name}`, new Draft(inputText(parameter)));
  }
  return variables;
}

/** One that is built from this very list is in it as it was written. */
function asJson(prefix: string, parameters: readonly StoredParameter[], expand: Expand, budget: Budget): Text {
  const readsList = new RegExp(String.raw`\{\{\s*${prefix}(?:\.json)?\s*\}\}`);
  const json = new TextBuilder().append(authored("["));
  for (const [index, parameter] of parameters.entries()) {
    json.append(authored(`${index > 0 ? "," : ""}{"name":${JSON.stringify(parameter.name)}`));
    if (parameter.value !== undefined) {
      const text = inputText(parameter);
      json.append(authored(',"value":"'));
      for (const [part, isData] of partsOf(readsList.test(masked(text)) ? asData(text.value) : expand(text))) {
        budget.spendOnText(part.length);
        payForEscapes(part, budget);
        json.append((isData ? asData : authored)(JSON.stringify(part).slice(1, -1)));
      }
      json.append(authored('"'));
    }
    json.append(authored("}"));
  }
  return json.append(authored("]"));
}

export function inputScope(outer: Scope, { parameters = [], artifacts }: NodeValues = {}): Scope {
  const scope = extendScope(outer, parameterVariables("inputs.parameters", parameters));
  return artifacts ? extendScope(scope, artifactVariables("inputs.artifacts", artifacts)) : scope;
}

/** What a caller gives, and the scope that it is written in. */
interface Given {
  readonly args: Arguments | undefined;
  readonly scope: Scope;
  /** Inputs that have their values already. */
  readonly kept?: readonly StoredParameter[] | undefined;
}

/** `scope` is the template's own, without its inputs. */
export function inputsOf(template: Template, given: Given, scope: Scope, find: FindConfigMap): NodeValues | undefined {
  const inputs = template.inputs?.parameters ?? [];
  const values = argumentValues(inputs, given, find);
  for (const parameter of given.kept ?? []) values.set(parameter.name, inputText(parameter));
  const parameters = inputValues(inputs, values, scope, find);
  if (!template.inputs?.artifacts) return valuesOf(parameters);
  const args = artifactArguments(template, given.args, given.scope);
  return valuesOf(parameters, inputArtifacts(template, args, inputScope(scope, { parameters })));
}

function argumentValues(inputs: readonly Parameter[], { args, scope }: Given, find: FindConfigMap): Map<string, Text> {
  const values = new Map<string, Text>();
  const { expand } = new Resolver(scope);
  for (const parameter of args?.parameters ?? []) {
    const name = expand(authored(parameter.name), isCallers).value;
    const { value } = parameter;
    const input = inputs.find((each) => each.name === name);
    // Nothing can read it.
    if (!input) continue;
    if (value === undefined) {
      const configured = prefixError(`arguments.parameters.${name}`, () => configuredValue(parameter, expand, find));
      if (configured !== undefined) values.set(name, authored(configured));
    } else if (!yieldsToDefault(value, input, scope)) values.set(name, argumentValue(value, expand));
    const given = values.get(name);
    if (given) checkChoice("arguments.parameters", { ...parameter, name }, given, scope);
  }
  return values;
}

/** One that fails on the run's variables alone fails in the same way in the template, so it waits to be read there. */
function argumentValue(written: string, expand: Expand): Text {
  const text = attempt(() => expand(authored(written), isCallers));
  if (!(text instanceof ExpressionError)) return text;
  if (hidesValue(text) || text.cause === undefined || LOCAL_NAME.test(written)) throw text;
  return authored(written);
}

/** An argument that is nothing but a skipped step's output is dropped, so that the input's default applies. */
function yieldsToDefault(argument: string, input: Parameter, scope: Scope): boolean {
  const name = LONE_TAG.exec(argument)?.[1];
  if (name === undefined || !/^(?:steps|tasks)\./.test(name)) return false;
  const needsStandIn = scope.standIn?.(name) && (input.value ?? input.default ?? input.valueFrom) === undefined;
  return !needsStandIn && attempt(() => scope.get(name)) === null;
}

/** The caller's argument comes first, then the input's `value`, then its ConfigMap, then its `default`. */
function inputValues(
  inputs: readonly Parameter[],
  args: ReadonlyMap<string, Text>,
  scope: Scope,
  find: FindConfigMap,
): StoredParameter[] {
  const draftOf = (input: Parameter): Draft => {
    const { name, valueFrom } = input;
    const argument = args.get(name);
    if (argument) return new Draft(argument);
    const value = ownValueOf(input);
    if (value !== undefined) return new Draft((expand) => expand(authored(value), isDefaults));
    const source = { ...input, valueFrom: { default: input.default, ...valueFrom } };
    return new Draft((expand) => {
      const configured = prefixError(`inputs.parameters.${name}`, () => configuredValue(source, expand, find));
      if (configured === undefined) throw new TemplateError(`inputs.parameters.${name} was not supplied`);
      return expand(authored(configured));
    });
  };
  // A default, or the name of a ConfigMap, may refer to any other input.
  const drafts: Variables = new Map(inputs.map((input) => [`inputs.parameters.${input.name}`, draftOf(input)]));
  const listed = (input: Parameter): StoredParameter => {
    const { name, value = input.valueFrom ? `{{inputs.parameters.${name}}}` : input.default } = input;
    return storedInput(name, args.get(name) ?? authored(value ?? ""));
  };
  drafts.set(
    "inputs.parameters",
    new Draft((expand, budget) => asJson("inputs.parameters", inputs.map(listed), expand, budget)),
  );
  const resolver = new Resolver(extendScope(scope, drafts));
  return inputs.map((input) => {
    const text = attempt(() => resolver.read(`inputs.parameters.${input.name}`));
    if (!(text instanceof ExpressionError)) return storedInput(input.name, text ?? authored(""));
    // It stays as it was written, and so fails whatever reads it.
    const own = ownValueOf(input);
    const written = args.get(input.name) ?? (own === undefined ? undefined : authored(own));
    if (written === undefined || hidesValue(text)) throw text;
    return storedInput(input.name, written);
  });
}

function ownValueOf({ value, valueFrom, default: fallback }: Parameter): string | undefined {
  return value ?? (valueFrom?.configMapKeyRef ? undefined : fallback);
}
