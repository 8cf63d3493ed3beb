// The templates of a run that is submitted: those among the files, and those that the cluster has.
import { isDeepStrictEqual } from "node:util";
import { hasStatus } from "../../../kube/api-error.ts";
import {
  CLUSTER_WORKFLOW_TEMPLATES,
  type Collection,
  CRON_WORKFLOWS,
  isObjectName,
  WORKFLOW_TEMPLATES,
} from "../../../kube/resources.ts";
import type { Feedback, Report } from "../../../model/feedback.ts";
import { documentOf, errorIn, namespaceOf, type Origin, titleOf } from "../../../model/input/documents.ts";
import { checkSupplied } from "../../../model/input/supplied.ts";
import {
  checkChoices,
  gatherTemplates,
  refOf,
  resolveTemplates,
  warnOfUnknownParameters,
} from "../../../model/input/templates.ts";
import { withAdditionsAnnotated, type WorkflowInput } from "../../../model/input/workflow-input.ts";
import { isDataMap } from "../../../model/manifest/data.ts";
import type { SourceDocument } from "../../../model/manifest/documents.ts";
import { readTemplateSource } from "../../../model/manifest/reuse.ts";
import { sourceOf } from "../../../model/manifest/rules/imports.ts";
import type { Workflow } from "../../../model/manifest/schema/workflow.ts";
import { executedSpec } from "../../../model/run/spec.ts";
import type { StoredRun } from "../../../model/run/stored-run.ts";
import { InvalidInputError } from "../../../model/service-errors.ts";
import type { Cluster } from "../connect.ts";

function collectionOf(kind: Origin["kind"], { namespace }: Cluster): Collection {
  if (kind === "ClusterWorkflowTemplate") return { resource: CLUSTER_WORKFLOW_TEMPLATES };
  return { resource: kind === "CronWorkflow" ? CRON_WORKFLOWS : WORKFLOW_TEMPLATES, namespace };
}

export async function fetchDocument(cluster: Cluster, { kind, name }: Origin): Promise<SourceDocument | undefined> {
  const object = isObjectName(name) ? await cluster.client.get({ ...collectionOf(kind, cluster), name }) : undefined;
  return object === undefined ? undefined : documentOf(object, `${kind.toLowerCase()}/${name}`);
}

/** The same however our additions to the format are spelled. */
function meaningOf({ value }: SourceDocument): unknown {
  return readTemplateSource(isDataMap(value) ? withAdditionsAnnotated(value) : value).spec;
}

/** Other runs may rely on the template that is there, so it is never replaced. */
async function isMissing(cluster: Cluster, document: SourceDocument): Promise<boolean> {
  const ref = refOf(document);
  const { namespace } = collectionOf(ref.kind, cluster);
  if (namespace !== undefined && (namespaceOf(document) ?? namespace) !== namespace) {
    const message = `the run is created in "${namespace}", and can use only that namespace's templates`;
    throw new InvalidInputError([errorIn(document, ["metadata", "namespace"], message)]);
  }
  const stored = await fetchDocument(cluster, ref);
  if (!stored) return true;
  if (isDeepStrictEqual(meaningOf(stored), meaningOf(document))) return false;
  const message = `the cluster has a different ${titleOf(document)}. Replace it with \`kubectl apply\`, or leave this one out`;
  throw new InvalidInputError([errorIn(document, ["metadata", "name"], message)]);
}

/** Checks the run with its templates, then creates those that the cluster lacks. Resolves to the run as it will be. */
export async function provideTemplates(
  cluster: Cluster,
  input: WorkflowInput,
  given: readonly SourceDocument[],
  { report, say }: Feedback,
): Promise<Workflow> {
  const missing: SourceDocument[] = [];
  for (const document of checkSupplied(given, report)) if (await isMissing(cluster, document)) missing.push(document);
  // The controller reads templates with its own rights, so whoever may not read them may still submit.
  const templates = await gatherTemplates(input.workflow, given, (ref) => fetchDocument(cluster, ref)).catch(
    (error: unknown) => {
      if (!hasStatus(error, 403)) throw error;
      report({ severity: "warning", message: `the run's templates are not checked: ${error.message}` });
    },
  );
  const { workflow } = templates ? resolveTemplates(input, templates, report) : input;
  for (const document of missing) {
    if (!isDataMap(document.value)) continue;
    await cluster.client.create(collectionOf(refOf(document).kind, cluster), withAdditionsAnnotated(document.value));
    say("info", `Created ${titleOf(document)}, which stays after the run`);
  }
  return workflow;
}

/** A value that the run cannot take would, once stored, end it as invalid. */
export async function checkParameters(
  cluster: Cluster,
  run: StoredRun,
  { workflow, overrides }: WorkflowInput,
  report: Report,
): Promise<void> {
  const source = overrides.parameters?.size ? sourceOf(workflow.spec.workflowTemplateRef) : undefined;
  const template = source && (await fetchDocument(cluster, source));
  if (template) checkChoices(template, overrides);
  warnOfUnknownParameters(overrides, [executedSpec(run), run.status?.storedTemplates], report);
}
