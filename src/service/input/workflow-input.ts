// From documents, and what the caller changes in them, to one checked workflow.
import { checkWorkflow } from "../../model/manifest/check.ts";
import { type DataMap, isDataMap } from "../../model/manifest/data.ts";
import type { Diagnostic } from "../../model/manifest/diagnostic.ts";
import type { SourceDocument } from "../../model/manifest/documents.ts";
import { Findings } from "../../model/manifest/findings.ts";
import { applyOverrides, type WorkflowChanges } from "../../model/manifest/overrides.ts";
import { formatPath, isError, type Problem } from "../../model/manifest/problem.ts";
import type { Workflow } from "../../model/manifest/schema/workflow.ts";
import { WORKLOAD_KINDS, type WorkloadKind } from "../../model/manifest/workloads/workloads.ts";
import { UsageError } from "../errors.ts";
import { accept, type Report } from "../remarks.ts";
import { isTemplate, kindOf } from "./documents.ts";
import { fromCron, fromTemplate, relocated, type Translation } from "./translation.ts";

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
  ];
  const { severity, path, message } = problem;
  const culprit = replacements.find(({ field, value }) => value !== undefined && field === formatPath(path));
  return culprit ? { severity, fileName: culprit.flag, message } : document.locate(problem);
}

function fromWorkload(kind: WorkloadKind, subject: SourceDocument, overrides: Overrides, report: Report): Translation {
  if (overrides.parameters?.size || overrides.entrypoint !== undefined) {
    const flag = overrides.entrypoint === undefined ? "-p" : "--entrypoint";
    throw new UsageError(`${flag} applies to a Workflow, not to a ${kindOf(subject)}`);
  }
  const value = applyOverrides(subject.value, overrides);
  const findings = new Findings();
  const object = kind.read(findings, value, "error");
  accept(
    findings.problems.map((problem) => locate(problem, subject, overrides)),
    report,
  );
  return { object, document: relocated({ ...subject, value }, kind.sourcePath) };
}

function fromWorkflow(subject: SourceDocument, overrides: Overrides): Translation {
  const translate = isTemplate(subject) ? fromTemplate : kindOf(subject) === "CronWorkflow" ? fromCron : undefined;
  const { object, document } = translate?.(subject) ?? { object: subject.value, document: subject };
  return { object: applyOverrides(object, overrides), document };
}

/** Throws a `UsageError` for input that cannot run. What the workflow refers to is not looked at. */
export function checkSubject(subject: SourceDocument, overrides: Overrides, report: Report): WorkflowInput {
  const workload = WORKLOAD_KINDS.get(kindOf(subject) ?? "");
  const { object, document } = workload
    ? fromWorkload(workload, subject, overrides, report)
    : fromWorkflow(subject, overrides);
  const { workflow, problems } = checkWorkflow(object);
  // A workload has had its warnings, in its own terms.
  const news = workload ? problems.filter(isError) : problems;
  accept(
    news.map((problem) => locate(problem, document, overrides)),
    report,
  );
  if (workflow === undefined || !isDataMap(object)) throw new Error("a workflow was refused with no reason");
  return { object, workflow, document, overrides };
}
