// From documents, and what the caller changes in them, to one checked Workflow. A template, a
// CronWorkflow or a workload becomes one.
import { formatTime } from "../../expression/time.ts";
import { accept, type Report } from "../../model/feedback.ts";
import { errorIn, isTemplate, kindOf, nameOf, namespaceOf } from "../../model/input/documents.ts";
import { locate, type Overrides, type WorkflowInput } from "../../model/input/workflow-input.ts";
import { ANNOTATION, LABEL } from "../../model/keys.ts";
import { checkCronWorkflow, checkWorkflow } from "../../model/manifest/check.ts";
import { isDataMap } from "../../model/manifest/data.ts";
import type { SourceDocument } from "../../model/manifest/documents.ts";
import { Findings } from "../../model/manifest/findings.ts";
import { applyOverrides } from "../../model/manifest/overrides.ts";
import { isError, type Path } from "../../model/manifest/problem.ts";
import { API_GROUP, API_VERSION } from "../../model/manifest/schema/workflow.ts";
import { WORKLOAD_KINDS, type WorkloadKind } from "../../model/manifest/workloads/workloads.ts";
import { InvalidInputError, UsageError } from "../../model/service-errors.ts";

const WORKFLOW_TYPE = { apiVersion: `${API_GROUP}/${API_VERSION}`, kind: "Workflow" };

interface Translation {
  readonly object: unknown;
  /** Locates a problem of `object` in what was written. */
  readonly document: SourceDocument;
}

function relocated(document: SourceDocument, sourcePath: (path: Path) => Path): SourceDocument {
  return { ...document, locate: (problem) => document.locate({ ...problem, path: sourcePath(problem.path) }) };
}

function fromTemplate(document: SourceDocument): Translation {
  const name = nameOf(document);
  if (name === undefined) throw new InvalidInputError([errorIn(document, ["metadata"], "a template needs a name")]);
  const isClusterWide = kindOf(document) === "ClusterWorkflowTemplate";
  const label = isClusterWide ? LABEL.clusterWorkflowTemplate : LABEL.workflowTemplate;
  const namespace = isClusterWide ? undefined : namespaceOf(document);
  const metadata = { generateName: `${name}-`, ...(namespace && { namespace }), labels: { [label]: name } };
  const workflowTemplateRef = isClusterWide ? { name, clusterScope: true } : { name };
  return { object: { ...WORKFLOW_TYPE, metadata, spec: { workflowTemplateRef } }, document };
}

/** One run, as if it were due now. */
function fromCron(document: SourceDocument): Translation {
  const { cron, problems } = checkCronWorkflow(document.value);
  if (!cron) throw new InvalidInputError(problems.filter(isError).map((problem) => document.locate(problem)));
  const { name = cron.metadata.generateName?.replace(/-$/, "") ?? "", namespace } = cron.metadata;
  const { labels, annotations } = cron.spec.workflowMetadata ?? {};
  const metadata = {
    generateName: `${name}-`,
    ...(namespace && { namespace }),
    labels: { ...labels, [LABEL.cronWorkflow]: name },
    annotations: { ...annotations, [ANNOTATION.scheduledTime]: formatTime(Date.now()) },
  };
  const written = isDataMap(document.value) && isDataMap(document.value.spec) ? document.value.spec : {};
  return {
    object: { ...WORKFLOW_TYPE, metadata, spec: written.workflowSpec },
    document: relocated(document, ([section, ...rest]) => [
      "spec",
      section === "spec" ? "workflowSpec" : "workflowMetadata",
      ...rest,
    ]),
  };
}

function fromWorkload(kind: WorkloadKind, subject: SourceDocument, overrides: Overrides, report: Report): Translation {
  const [flag] =
    Object.entries({
      "--entrypoint": overrides.entrypoint,
      "--serviceaccount": overrides.serviceAccountName,
      "--priority": overrides.priority,
      "-p": overrides.parameters?.size || undefined,
    }).find(([, given]) => given !== undefined) ?? [];
  if (flag !== undefined) throw new UsageError(`${flag} applies to a Workflow, not to a ${kindOf(subject)}`);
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
