// What a WorkflowEventBinding makes of an event. All that comes from the event is data, and never a tag.
import { evaluateExpression } from "../../expression/expr/evaluate.ts";
import { fromPlain, parseJson, toJson } from "../../expression/json.ts";
import { layerOf, type Variables } from "../../expression/layers.ts";
import type { Scope } from "../../expression/scope.ts";
import { typeName, type Value } from "../../expression/value.ts";
import { prefixError, TemplateError } from "../../model/errors.ts";
import { LABEL } from "../../model/keys.ts";
import type { EventBinding } from "../../model/manifest/schema/event-binding.ts";
import type { Workflow } from "../../model/manifest/schema/workflow.ts";
import type { Environment } from "../scope/globals.ts";

export interface IncomingEvent {
  readonly namespace: string;
  readonly discriminator: string;
  /** By their names in lower case. */
  readonly headers: Readonly<Record<string, string>>;
  /** As JSON. */
  readonly payload: string;
}

/** GitLab and Bitbucket send their secrets as they are. */
const SECRET_HEADERS = new Set(["x-gitlab-token", "x-hook-uuid"]);

/** Throws an `ExpressionError` if the payload is not JSON. */
export function eventScope({ namespace, discriminator, headers, payload }: IncomingEvent, env: Environment): Scope {
  const shown = Object.entries(headers).filter(([name]) => name.startsWith("x-") && !SECRET_HEADERS.has(name));
  const variables: Variables = new Map([
    ["namespace", namespace],
    ["discriminator", discriminator],
    ["metadata", fromPlain(Object.fromEntries(shown.map(([name, value]) => [name, [value]])))],
    ["payload", parseJson(payload.trim() || "null")],
  ]);
  return { ...layerOf(variables), ...env };
}

/** Undefined if the binding does not select the event, or submits nothing. Throws a `TemplateError` for a mistake in it. */
export function runForEvent(
  { metadata: own, spec: { event, submit } }: EventBinding,
  scope: Scope,
): Pick<Workflow, "metadata" | "spec"> | undefined {
  const evaluate = (field: string, source = ""): Value => prefixError(field, () => evaluateExpression(source, scope));
  const isSelected = evaluate("spec.event.selector", event.selector);
  if (typeof isSelected !== "boolean") {
    throw new TemplateError(`spec.event.selector: the result is of type ${typeName(isSelected)}, not bool`);
  }
  if (!isSelected || !submit) return undefined;

  const textOf = (field: string, source: string): string => {
    const value = evaluate(`spec.submit.metadata.${field}`, source);
    if (typeof value === "string") return value;
    throw new TemplateError(`spec.submit.metadata.${field}: the result is of type ${typeName(value)}, not string`);
  };
  const textsOf = (field: string, sources: Record<string, string> = {}): Record<string, string> =>
    Object.fromEntries(Object.entries(sources).map(([key, source]) => [key, textOf(`${field}.${key}`, source)]));
  const { workflowTemplateRef, metadata: { name, generateName, labels, annotations } = {} } = submit;
  const parameters = (submit.arguments?.parameters ?? []).map(({ name: parameter, valueFrom }) => {
    const field = `spec.submit.arguments.parameters.${parameter}`;
    const value = evaluate(field, valueFrom?.event);
    const json = prefixError(field, () => toJson(value));
    // As in Argo, a string loses its quotes and keeps its escapes. `valueFrom` marks the value as data.
    return { name: parameter, value: json.startsWith('"') ? json.slice(1, -1) : json, valueFrom };
  });
  const templateLabel = workflowTemplateRef.clusterScope ? LABEL.clusterWorkflowTemplate : LABEL.workflowTemplate;
  return {
    metadata: {
      ...(name && { name: textOf("name", name) }),
      generateName: generateName ? textOf("generateName", generateName) : `${workflowTemplateRef.name}-`,
      labels: {
        ...textsOf("labels", labels),
        [templateLabel]: workflowTemplateRef.name,
        [LABEL.eventBinding]: own.name ?? "",
      },
      annotations: textsOf("annotations", annotations),
    },
    spec: { workflowTemplateRef, arguments: { parameters } },
  };
}
