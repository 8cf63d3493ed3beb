// What is to be run, as a Workflow: a template, a CronWorkflow or a workload becomes one.
import { formatTime } from "../../expression/time.ts";
import { ANNOTATION, LABEL } from "../../model/keys.ts";
import { checkCronWorkflow } from "../../model/manifest/check.ts";
import { isDataMap } from "../../model/manifest/data.ts";
import type { SourceDocument } from "../../model/manifest/documents.ts";
import { isError, type Path } from "../../model/manifest/problem.ts";
import { API_GROUP, API_VERSION } from "../../model/manifest/schema/workflow.ts";
import { InvalidInputError } from "../errors.ts";
import { errorIn, kindOf, nameOf, namespaceOf } from "./documents.ts";

const WORKFLOW_TYPE = { apiVersion: `${API_GROUP}/${API_VERSION}`, kind: "Workflow" };

export interface Translation {
  readonly object: unknown;
  /** Locates a problem of `object` in what was written. */
  readonly document: SourceDocument;
}

export function relocated(document: SourceDocument, sourcePath: (path: Path) => Path): SourceDocument {
  return { ...document, locate: (problem) => document.locate({ ...problem, path: sourcePath(problem.path) }) };
}

export function fromTemplate(document: SourceDocument): Translation {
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
export function fromCron(document: SourceDocument): Translation {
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
