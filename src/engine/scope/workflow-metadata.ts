import type { Scope } from "../../expression/scope.ts";
import { typeName } from "../../expression/value.ts";
import { prefixError, TemplateError } from "../../model/errors.ts";
import { LABEL } from "../../model/keys.ts";
import { labelFault, qualifiedNameFault } from "../../model/manifest/rules/names.ts";
import type { WorkflowSpec } from "../../model/manifest/schema/workflow.ts";
import { holdsJob, JOB_ANNOTATION } from "../../model/manifest/workloads/job.ts";
import type { RunRecord } from "../state/record.ts";
import { resolveExpression, resolveFully } from "./resolve.ts";

/** With one of these a template could hand the run to another controller, or have it pass for finished. */
const RESERVED_LABELS: readonly string[] = [LABEL.phase, LABEL.completed, LABEL.instanceId];

/** Checks them first, since the API server would refuse every later write of a run that has a bad one. */
export function applyWorkflowMetadata(record: RunRecord, { workflowMetadata = {} }: WorkflowSpec, scope: Scope): void {
  prefixError("workflowMetadata", () => {
    const labels = { ...resolveFully(workflowMetadata.labels, scope) };
    for (const [key, { expression }] of Object.entries(workflowMetadata.labelsFrom ?? {})) {
      const value = resolveExpression(expression, scope) ?? null;
      if (typeof value !== "string")
        throw new TemplateError(`the label ${key} must be a string, not ${typeName(value)}`);
      labels[resolveFully(key, scope)] = value;
    }
    const annotations = resolveFully(workflowMetadata.annotations ?? {}, scope);
    const faults = [
      ...Object.entries(labels).map(([key, value]) =>
        RESERVED_LABELS.includes(key) && record.run.metadata.labels?.[key] !== value
          ? `the label ${key} is the controller's`
          : labelFault(key, value),
      ),
      ...Object.keys(annotations).map(qualifiedNameFault),
      holdsJob({ annotations }) && `the annotation ${JOB_ANNOTATION} would turn the run into a Job`,
    ];
    const fault = faults.find(Boolean);
    if (fault) throw new TemplateError(fault);
    record.updateMetadata("labels", labels);
    record.updateMetadata("annotations", annotations);
  });
}
