// A parameter's `enum`, for the values that show only at run time.
import type { Scope } from "../../expression/scope.ts";
import { masked, type Text } from "../../expression/text.ts";
import { prefixError, TemplateError } from "../../model/errors.ts";
import { outsideEnum } from "../../model/manifest/rules/parameters.ts";
import type { Arguments, Parameter } from "../../model/manifest/schema/parameters.ts";
import type { Template } from "../../model/manifest/schema/template.ts";
import type { NodeValues } from "../../model/run/stored-run.ts";
import { inputText } from "../../model/run/stored-values.ts";
import { errored, type Failure } from "../../model/run/verdict.ts";
import { resolveFully, resolveText } from "./resolve.ts";

/** It has its value only within an attempt. */
const ATTEMPT_TAG = /^\{\{\s*(?:retries|disruptions|lastRetry\.\w+)\s*\}\}$/;

export function choicesOf(parameter: Parameter, scope: Scope): string[] | undefined {
  return parameter.enum?.length ? resolveFully(parameter.enum, scope) : undefined;
}

/** Why the value is not allowed, if it is not. Its choices have no tags. */
function refusalOf({ name, enum: choices }: Parameter, value: string): string | undefined {
  return !choices?.length || choices.includes(value) ? undefined : outsideEnum(value, { name, enum: choices });
}

/** A handler runs with a stand-in, which is nobody's choice. */
export function checkChoice(field: string, parameter: Parameter, text: Text, scope: Scope): void {
  if (!parameter.enum || text.hasStandIn || ATTEMPT_TAG.test(masked(text))) return;
  prefixError(field, () => {
    const refusal = refusalOf({ name: parameter.name, enum: choicesOf(parameter, scope) }, text.value);
    if (refusal !== undefined) throw new TemplateError(refusal);
  });
}

/** An output's own default is always allowed. Its tags must have been replaced. */
export function outputRefusal(output: Parameter, value: string | undefined): string | undefined {
  return value === undefined || value === output.valueFrom?.default ? undefined : refusalOf(output, value);
}

/** A task that gives such an output is an Error, and the value is not passed on. */
export function refusedOutput(output: Parameter, value: string | undefined): Failure | undefined {
  const refusal = outputRefusal(output, value);
  if (refusal === undefined) return undefined;
  return errored(`outputs.parameters: ${refusal}`, { fault: "User", reason: "OutputRefused" });
}

/** A value from a ConfigMap, or one with tags, cannot be checked with the manifest. */
export function checkArgumentChoices(args: Arguments | undefined, scope: Scope): void {
  for (const parameter of args?.parameters ?? []) {
    const { value } = parameter;
    if (value === undefined || !parameter.enum) continue;
    const field = "spec.arguments.parameters";
    const text = prefixError(field, () => resolveText(value, scope));
    checkChoice(field, parameter, text, scope);
  }
}

/** A template's own default is not checked. Nor are a suspended step's inputs, which only suggest its answers. */
export function checkInputChoices(template: Template, inputs: NodeValues | undefined, scope: Scope): void {
  for (const input of template.inputs?.parameters ?? []) {
    if (!input.enum || template.suspend) continue;
    const stored = inputs?.parameters?.find(({ name }) => name === input.name);
    if (stored?.value === undefined || stored.value === (input.value ?? input.default)) continue;
    checkChoice("inputs.parameters", input, inputText(stored), scope);
  }
}
