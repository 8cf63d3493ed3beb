// The `steps.<name>.*` and `tasks.<name>.*` variables.
import { parseJson, toJson } from "../../expression/json.ts";
import { type Layer, layerOf, type Variables } from "../../expression/layers.ts";
import { hidesValue } from "../../expression/tags.ts";
import { isList, isMap, type Value } from "../../expression/value.ts";
import { catchTemplateError, prefixError, TemplateError } from "../../model/errors.ts";
import { hasTag } from "../../model/manifest/rules/tags.ts";
import type { Template } from "../../model/manifest/schema/template.ts";
import { isCarriedOver, isPassedOver, type NodeStatus, stepNameOf } from "../../model/run/stored-run.ts";
import { WITHHELD_RESULT } from "../../model/run/stored-values.ts";
import { wholeSeconds } from "../../model/time.ts";
import { once } from "../../util/memoize.ts";
import type { NodeTable } from "../state/node-table.ts";
import { artifactVariables } from "./artifacts.ts";
import { outputVariables, refuseWithheld } from "./outputs.ts";

export type SiblingKind = "steps" | "tasks";

/** The ended steps of one template. A look-up costs the same however many there are. */
export class Siblings implements Layer {
  readonly #kind: SiblingKind;
  readonly #byName = new Map<string, () => Variables>();

  constructor(kind: SiblingKind) {
    this.#kind = kind;
  }

  /** `variables` is given the prefix of its names, and is called only if one of them is read. */
  add(name: string, variables: (prefix: string) => Variables): void {
    const build = (): Variables => variables(`${this.#kind}.${name}`);
    this.#byName.set(name, once(build));
  }

  get(name: string): Value | undefined {
    return this.#layerFor(name)?.get(name);
  }

  *namesUnder(prefix: string): Iterable<string> {
    if (prefix !== this.#kind) yield* this.#layerFor(prefix)?.namesUnder(prefix) ?? [];
    else for (const variables of this.#byName.values()) yield* variables().keys();
  }

  #layerFor(name: string): Layer | undefined {
    const [kind, sibling = ""] = name.split(".", 2);
    const variables = kind === this.#kind ? this.#byName.get(sibling) : undefined;
    return variables && layerOf(variables());
  }
}

function identityVariables(prefix: string, node: NodeStatus): Variables {
  const { id, phase, startedAt, finishedAt, hostNodeName } = node;
  const known = Object.entries({
    id,
    status: isCarriedOver(node) ? "Succeeded" : phase,
    startedAt: startedAt && wholeSeconds(startedAt),
    finishedAt: finishedAt && wholeSeconds(finishedAt),
    hostNodeName,
  });
  return new Map(known.flatMap(([field, value]) => (value ? [[`${prefix}.${field}`, value] as const] : [])));
}

/** `template` is the one that the step calls: it says which outputs a skipped step would have had. */
export function nodeVariables(
  prefix: string,
  node: NodeStatus,
  template: Template | undefined,
  nodes: NodeTable,
): Variables {
  const lastAttempt = nodes.withIds(node.type === "Retry" ? node.children : []).findLast((n) => n.nodeFlag?.retried);
  const variables = identityVariables(prefix, lastAttempt ?? node);
  if (isPassedOver(node)) {
    variables.set(`${prefix}.outputs.result`, null);
    for (const { name, valueFrom } of template?.outputs?.parameters ?? []) {
      variables.set(`${prefix}.outputs.parameters.${name}`, valueFrom?.default ?? null);
    }
    for (const { name } of template?.outputs?.artifacts ?? [])
      variables.set(`${prefix}.outputs.artifacts.${name}`, null);
  }
  // A daemon goes on changing after later steps have first looked at it.
  if (node.daemoned) {
    const chain = (): NodeStatus[] => nodes.replacementChain(stepNameOf(node));
    variables.set(`${prefix}.ip`, () => chain().findLast(({ daemoned }) => daemoned)?.podIP);
    variables.set(`${prefix}.status`, () => chain().at(-1)?.phase);
  }
  const { exitCode, artifacts } = node.outputs ?? {};
  for (const [name, value] of artifactVariables(`${prefix}.outputs.artifacts`, artifacts)) variables.set(name, value);
  if (exitCode !== undefined) variables.set(`${prefix}.exitCode`, exitCode);
  for (const [name, value] of outputVariables(`${prefix}.outputs`, node.outputs, node.displayName)) {
    variables.set(name, value);
  }
  return variables;
}

/** A loop's outputs are JSON lists, from the items that succeeded: here, or in the run that was resubmitted. */
export function loopVariables(
  prefix: string,
  group: NodeStatus,
  items: readonly NodeStatus[],
  template: Template | undefined,
): Variables {
  const succeeded = items.filter(({ phase, outputs }) => phase === "Succeeded" || (phase === "Skipped" && outputs));
  const parameterMaps = succeeded.flatMap(({ outputs }) => {
    const parameters = outputs?.parameters?.filter(({ name }) => name !== WITHHELD_RESULT) ?? [];
    return parameters.length > 0 ? [new Map(parameters.map(({ name, value }) => [name, value ?? ""]))] : [];
  });
  const variables = identityVariables(prefix, group);
  // Whether an output is gathered from the stored parameter of this name.
  const isPart = (output: string, name: string): boolean =>
    output === `parameters.${name}` || output === (name === WITHHELD_RESULT ? "result" : "parameters");
  const gather = (output: string, list: () => string): void => {
    const variable = `${prefix}.outputs.${output}`;
    const whole = (): string => {
      for (const { outputs, displayName } of succeeded) {
        for (const part of outputs?.parameters ?? [])
          if (isPart(output, part.name)) refuseWithheld(variable, part, displayName);
      }
      return list();
    };
    // Every item of a later loop may read the same list.
    variables.set(variable, once(whole));
  };
  gather("result", () => aggregateResults(succeeded));
  gather("parameters", () => toJson(parameterMaps));
  const written = template?.outputs?.parameters?.map(({ name }) => name);
  const declared = written && !written.some(hasTag) ? written : (parameterMaps[0]?.keys() ?? written ?? []);
  for (const name of declared) {
    const values = (): string[] =>
      succeeded.map(
        (item) => item.outputs?.parameters?.find((each) => each.name === name)?.value ?? lacking(item, name),
      );
    gather(`parameters.${name}`, () => aggregateValues(values()));
  }
  return variables;
}

/** A list with an item left out would pass for the whole. */
function lacking({ displayName }: NodeStatus, output: string): never {
  throw new TemplateError(`the outputs of a loop cannot be gathered: ${displayName} has succeeded without '${output}'`);
}

function aggregateResults(items: readonly NodeStatus[]): string {
  // Some templates have no result.
  if (items.every(({ outputs }) => outputs?.result === undefined)) return "[]";
  const parse = (item: NodeStatus): Value => {
    const { displayName, outputs: { result = lacking(item, "result") } = {} } = item;
    const context = `the results of a loop are gathered as JSON, and that of ${displayName} is not JSON`;
    return prefixError(context, () => parseJson(result));
  };
  return toJson(items.map(parse));
}

/** Values are embedded as JSON only if every one of them is an object or a list. */
function aggregateValues(values: readonly string[]): string {
  const parsed = catchTemplateError(() => values.map((value) => parseJson(value)));
  if (parsed instanceof Error && hidesValue(parsed)) throw parsed;
  const allStructured = Array.isArray(parsed) && parsed.every((value) => isList(value) || isMap(value));
  return toJson(allStructured ? parsed : values);
}
