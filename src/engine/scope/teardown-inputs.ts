// The inputs of a teardown. They are evaluated before its step begins, so that it can run whatever becomes of the step,
// and those that read the step's outputs are evaluated again when it has ended.
import { attempt } from "../../expression/errors.ts";
import { readsOf } from "../../expression/expr/reads.ts";
import { extendScope, type Variables } from "../../expression/layers.ts";
import type { Scope } from "../../expression/scope.ts";
import { findTags } from "../../expression/tags.ts";
import { catchTemplateError, TemplateError } from "../../model/errors.ts";
import type { Arguments, Parameter } from "../../model/manifest/schema/parameters.ts";
import type { Template } from "../../model/manifest/schema/template.ts";
import type { NodeValues } from "../../model/run/stored-run.ts";
import { artifactVariables } from "./artifacts.ts";
import type { FindConfigMap } from "./config-maps.ts";
import { inputsOf } from "./inputs.ts";
import { resolveFully } from "./resolve.ts";

const OWN_OUTPUTS = /(?<![\w.-])outputs\b/;
const OWN_RESULT = /(?<![\w.-])outputs\W+result\b/;

export interface TeardownCall {
  /** The template of the step that owes the teardown, and the scope of its attempt. */
  readonly maker: Template;
  readonly scope: Scope;
  readonly arguments: Arguments | undefined;
  readonly callee: Template;
  readonly globals: Scope;
}

export function readsResult(args: Arguments | undefined): boolean {
  return OWN_RESULT.test(JSON.stringify(args ?? {}));
}

export function readsOutputs(written: object | undefined): boolean {
  return OWN_OUTPUTS.test(JSON.stringify(written ?? {}));
}

/** May throw a `TemplateError`. */
export function firstInputs(call: TeardownCall, find: FindConfigMap): NodeValues | undefined {
  return inputsOf(call.callee, argumentsUnder(call, {}), call.globals, find);
}

/** Outputs that the teardown cannot take leave it with the inputs that it had. */
export function finalInputs(
  call: TeardownCall,
  first: NodeValues | undefined,
  outputs: NodeValues,
): NodeValues | undefined {
  const isKept = ({ name }: { name: string }): boolean => {
    const argument = call.arguments?.parameters?.find((each) => each.name === name);
    if (argument) return !readsOutputs(argument);
    // A default may be built from an argument. A ConfigMap is read only once.
    return call.callee.inputs?.parameters?.find((each) => each.name === name)?.valueFrom !== undefined;
  };
  const parameters = call.arguments?.parameters?.filter((argument) => !isKept(argument));
  const again = { ...call, arguments: { ...call.arguments, parameters } };
  const given = { ...argumentsUnder(again, outputs), kept: first?.parameters?.filter(isKept) };
  const inputs = catchTemplateError(() => inputsOf(call.callee, given, call.globals, () => undefined));
  return inputs instanceof TemplateError ? first : inputs;
}

function argumentsUnder(call: TeardownCall, outputs: NodeValues): { args: Arguments; scope: Scope } {
  const scope = extendScope(call.scope, outputVariablesOf(call.maker, outputs, call.scope));
  const parameters = call.arguments?.parameters?.map((parameter) => withFallback(parameter, scope));
  return { args: { ...call.arguments, parameters }, scope };
}

/** An output that is missing has its own default, or else no value, which `??` and an argument's default make up for. */
function outputVariablesOf(maker: Template, outputs: NodeValues, scope: Scope): Variables {
  const variables: Variables = new Map([
    ["outputs.result", outputs.result ?? null],
    ["outputs.exitCode", outputs.exitCode ?? null],
  ]);
  for (const { name, valueFrom } of maker.outputs?.parameters ?? []) {
    const written = outputs.parameters?.find((output) => output.name === name)?.value;
    variables.set(`outputs.parameters.${name}`, () => written ?? resolveFully(valueFrom?.default, scope) ?? null);
  }
  return new Map([...variables, ...artifactVariables("outputs.artifacts", outputs.artifacts)]);
}

function withFallback(parameter: Parameter, scope: Scope): Parameter {
  const { name, valueFrom, default: fallback = valueFrom?.default } = parameter;
  if (valueFrom?.configMapKeyRef) return parameter;
  const value = valueFrom?.expression ? `{{=${valueFrom.expression}}}` : (valueFrom?.parameter ?? parameter.value);
  const lacksValue =
    value === undefined ||
    readsMissingOutput(value, scope) ||
    catchTemplateError(() => resolveFully(value, scope)) instanceof Error;
  return { name, value: lacksValue ? (fallback ?? value) : value };
}

/** An expression may well make something of nil, such as the text `vm-<nil>`. */
function readsMissingOutput(value: string, scope: Scope): boolean {
  const reads = findTags(value).flatMap(({ kind, content }) => (kind === "expression" ? readsOf(content) : []));
  return reads.some(({ path, hasFallback }) => {
    const name = path.slice(0, path[1] === "parameters" ? 3 : 2).join(".");
    return path[0] === "outputs" && !hasFallback && attempt(() => scope.get(name)) === null;
  });
}
