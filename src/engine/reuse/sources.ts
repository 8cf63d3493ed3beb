// The WorkflowTemplates and ClusterWorkflowTemplates that a run takes from.
import { isDataMap } from "../../manifest/data.ts";
import { describeProblem, isError } from "../../manifest/problem.ts";
import { readTemplateSource, type SourceRef } from "../../manifest/reuse.ts";
import { describeSource } from "../../manifest/rules/imports.ts";
import type { WorkflowSpec } from "../../manifest/schema/workflow.ts";
import { TemplateError } from "../errors.ts";
import type { Find } from "../outside/reader.ts";
import type { ObjectRef } from "../outside/requests.ts";

/** Undefined if there is no such object. Throws the user's mistake if it is invalid. */
export type FindSource = (source: SourceRef) => WorkflowSpec | undefined;

const readings = new WeakMap<object, ReturnType<typeof readTemplateSource>>();

export function objectRefOf({ kind, name }: SourceRef, namespace: string): ObjectRef {
  return kind === "WorkflowTemplate" ? { kind, namespace, name } : { kind, name };
}

export function sourcesIn(namespace: string, find: Find): FindSource {
  return (source) => {
    const object = find(objectRefOf(source, namespace));
    if (!isDataMap(object)) return undefined;
    const reading = readings.get(object) ?? readTemplateSource(object);
    readings.set(object, reading);
    if (reading.spec) return reading.spec;
    const problems = reading.problems.filter(isError).map(describeProblem);
    throw new TemplateError(`${describeSource(source)} is invalid: ${problems.join("; ")}`);
  };
}

/** As in a node's `templateScope`, and in the keys of `status.storedTemplates`. */
export function scopeNameOf({ kind, name }: SourceRef): string {
  return `${kind === "WorkflowTemplate" ? "namespaced" : "cluster"}/${name}`;
}
