// Outputs as variables, and what a reader gets for one that has no value.
import { extendScope, type Variables } from "../../expression/layers.ts";
import { type Scope, type StandIn, WithheldError } from "../../expression/scope.ts";
import type { NodeValues } from "../../model/run/stored-run.ts";
import { type StoredParameter, whyWithheld, WITHHELD_RESULT } from "../../model/run/stored-values.ts";

const WAY_OUT = "Pass it on as an artifact, or have the step write less, or write it as text such as base64";

/** Throws if the output is withheld. `step` is the one that wrote it, where the name does not say. */
export function refuseWithheld(variable: string, parameter: StoredParameter, step?: string): undefined {
  const why = whyWithheld(parameter);
  if (why === undefined) return;
  throw new WithheldError(`${variable}${step ? ` of step ${step}` : ""} cannot be used: ${why}. ${WAY_OUT}`);
}

/** `prefix.result` and `prefix.parameters.<name>`. Reading one that is withheld is an error. */
export function outputVariables(
  prefix: string,
  { result, parameters = [] }: NodeValues = {},
  step?: string,
): Variables {
  const variables: Variables = new Map();
  if (result !== undefined) variables.set(`${prefix}.result`, result);
  for (const parameter of parameters) {
    const { name, value } = parameter;
    const variable = name === WITHHELD_RESULT ? `${prefix}.result` : `${prefix}.parameters.${name}`;
    variables.set(variable, value ?? (() => refuseWithheld(variable, parameter, step)));
  }
  return variables;
}

/** For the templates of a handler. As in Argo, a global output that was never set stays a tag. */
export function forHandler(globals: Scope): Scope {
  return extendScope(globals, new Map(), (name) =>
    /^(?:workflow\.outputs|inputs\.artifacts)\./.test(name) ? "tag" : undefined,
  );
}

/** For a hook's call. As in Argo, an output parameter that was never written is empty, and all else stays a tag. */
export function forHookCall(scope: Scope): Scope {
  return extendScope(forHandler(scope), new Map(), (name): StandIn | undefined => {
    const field = /^(?:steps|tasks)\.[^.]+\.(.+)/.exec(name)?.[1];
    if (field === undefined) return undefined;
    return field.startsWith("outputs.parameters.") ? "empty" : "tag";
  });
}
