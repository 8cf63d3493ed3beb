// A workflow that has been checked, with what is needed to say where a later problem lies.
import { annotateAdditions } from "../manifest/annotate-additions.ts";
import { type DataMap, mapAt } from "../manifest/data.ts";
import type { Diagnostic } from "../manifest/diagnostic.ts";
import type { SourceDocument } from "../manifest/documents.ts";
import type { WorkflowChanges } from "../manifest/overrides.ts";
import { formatPath, type Problem } from "../manifest/problem.ts";
import type { Workflow } from "../manifest/schema/workflow.ts";

export interface Overrides extends WorkflowChanges {
  /** Where some of the parameters were written. */
  readonly parameterFile?: SourceDocument | undefined;
}

export interface WorkflowInput {
  /** The Workflow as it was written, with the overrides, or the one that something else became. */
  readonly object: DataMap;
  /** The same, checked and typed. */
  readonly workflow: Workflow;
  /** What was written. It locates a problem of the workflow also where that is of another kind. */
  readonly document: SourceDocument;
  readonly overrides: Overrides;
}

/** A value that a flag has replaced is not the file's fault. */
export function locate(problem: Problem, document: SourceDocument, overrides: Overrides): Diagnostic {
  const replacements = [
    { flag: "--name", field: "metadata.name", value: overrides.name },
    { flag: "--generate-name", field: "metadata.generateName", value: overrides.generateName },
    { flag: "--entrypoint", field: "spec.entrypoint", value: overrides.entrypoint },
    { flag: "--serviceaccount", field: "spec.serviceAccountName", value: overrides.serviceAccountName },
    { flag: "--priority", field: "spec.priority", value: overrides.priority },
    ...Object.entries(overrides.labels ?? {}).map(([key, value]) => ({
      flag: "--labels",
      field: formatPath(["metadata", "labels", key]),
      value,
    })),
  ];
  const { severity, path, message } = problem;
  const culprit = replacements.find(({ field, value }) => value !== undefined && field === formatPath(path));
  return culprit ? { severity, fileName: culprit.flag, message } : document.locate(problem);
}

/** Argo's own definitions make the API server drop the fields that we add to the format, but never an annotation. */
export function withAdditionsAnnotated(object: DataMap): DataMap {
  const { spec, annotations } = annotateAdditions(object.spec);
  if (Object.keys(annotations).length === 0) return { ...object, spec };
  const written = mapAt(object, "metadata", "annotations");
  return { ...object, spec, metadata: { ...mapAt(object, "metadata"), annotations: { ...written, ...annotations } } };
}
