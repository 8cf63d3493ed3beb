// A parameter's `enum`, for the values that show only at run time.
import type { Scope } from "../../expression/scope.ts";
import { prefixError, TemplateError } from "../../model/errors.ts";
import { outsideEnum } from "../../model/manifest/rules/parameters.ts";
import type { Parameter } from "../../model/manifest/schema/parameters.ts";
import type { Template } from "../../model/manifest/schema/template.ts";
import type { WorkflowSpec } from "../../model/manifest/schema/workflow.ts";
import type { NodeValues } from "../../model/run/stored-run.ts";
import { resolveFully } from "./resolve.ts";

/** It has its value only within an attempt. */
const ATTEMPT_TAG = /^\{\{\s*(?:retries|disruptions|lastRetry\.\w+)\s*\}\}$/;

export function choicesOf(parameter: Parameter, scope: Scope): string[] | undefined {
  return parameter.enum?.length ? resolveFully(parameter.enum, scope) : undefined;
}

function checkChoice(parameter: Parameter, value: string, scope: Scope): void {
  const choices = choicesOf(parameter, scope);
  if (!choices || choices.includes(value)) return;
  throw new TemplateError(outsideEnum(value, { name: parameter.name, enum: choices }));
}

/** A value from a ConfigMap, or one with tags, cannot be checked with the manifest. */
export function checkArgumentChoices(spec: WorkflowSpec, scope: Scope): void {
  for (const parameter of spec.arguments?.parameters ?? []) {
    const { value } = parameter;
    if (value === undefined || !parameter.enum) continue;
    prefixError("spec.arguments.parameters", () => checkChoice(parameter, resolveFully(value, scope), scope));
  }
}

/** A template's own default is not checked. Nor are a suspended step's inputs, which only suggest its answers. */
export function checkInputChoices(template: Template, inputs: NodeValues | undefined, scope: Scope): void {
  for (const input of template.inputs?.parameters ?? []) {
    if (!input.enum || template.suspend) continue;
    const value = inputs?.parameters?.find(({ name }) => name === input.name)?.value;
    if (value === undefined || value === (input.value ?? input.default) || ATTEMPT_TAG.test(value)) continue;
    prefixError("inputs.parameters", () => checkChoice(input, value, scope));
  }
}
