// What `submit` sends to a cluster. All of it is settled without one, so a dry run needs no credentials.
import * as z from "zod";
import type { ClusterCaller, Submission } from "../../backends/backend.ts";
import { runHeaderSchema } from "../../backends/kubernetes/record/cluster-store.ts";
import { checkClusterOptions } from "../../backends/kubernetes/connect.ts";
import { CRON_TYPE } from "../../engine/schedule/scheduled-run.ts";
import { accept, type Report } from "../../model/feedback.ts";
import { errorIn, isTemplate, kindOf } from "../../model/input/documents.ts";
import { type Overrides, withAdditionsAnnotated, type WorkflowInput } from "../../model/input/workflow-input.ts";
import { LABEL } from "../../model/keys.ts";
import type { DataMap } from "../../model/manifest/data.ts";
import type { Diagnostic } from "../../model/manifest/diagnostic.ts";
import type { SourceDocument } from "../../model/manifest/documents.ts";
import { isError } from "../../model/manifest/problem.ts";
import { readTemplateSource } from "../../model/manifest/reuse.ts";
import { InvalidInputError } from "../../model/service-errors.ts";
import { checkSubject } from "./workflow.ts";

const JOB_ADVICE = "a cluster runs Jobs by itself: use `kubectl create -f`. `wakeless run` tries one on this machine";
const CRON_ADVICE = "this is one run of the CronWorkflow. To put it on its schedule, use `kubectl apply -f`";

/** `isStored` says that the subject came from the cluster. */
export function submissionForCluster(
  { subject, others }: { subject: SourceDocument; others: readonly SourceDocument[] },
  { overrides, isStored }: { overrides: Overrides; isStored: boolean },
  caller: ClusterCaller,
  report: Report,
): Submission {
  if (kindOf(subject) === "Job") throw new InvalidInputError([errorIn(subject, ["kind"], JOB_ADVICE)]);
  const isCron = kindOf(subject) === "CronWorkflow";
  const written = checkSubject(subject, overrides, report);
  const input = isCron && isStored ? ownedBy(subject, written) : written;
  const namespace = caller.namespace ?? (input.workflow.metadata.namespace || undefined);
  checkClusterOptions({ ...caller, namespace });
  accept(mismatchesIn(input, others, caller), report);
  if (isCron && !isStored) report({ severity: "notice", message: CRON_ADVICE });
  // A task is sent as a task, not as the workflow that it runs as.
  const manifest = kindOf(subject) === "TaskWorkload" ? input.document.value : withAdditionsAnnotated(input.object);
  return { input, others, manifest: placed(manifest, input, namespace, caller.instanceId) };
}

/** As a scheduled run is, so that it counts for the CronWorkflow's concurrency policy and history. */
function ownedBy(cron: SourceDocument, input: WorkflowInput): WorkflowInput {
  const { name, uid, labels } = runHeaderSchema.parse(cron.value).metadata;
  const instanceId = labels?.[LABEL.instanceId];
  const metadata = {
    ...input.workflow.metadata,
    labels: { ...input.workflow.metadata.labels, ...(instanceId && { [LABEL.instanceId]: instanceId }) },
  };
  const ownerReferences = [{ ...CRON_TYPE, name, uid, controller: true, blockOwnerDeletion: true }];
  return {
    ...input,
    workflow: { ...input.workflow, metadata },
    object: { ...input.object, metadata: { ...metadata, ownerReferences } },
  };
}

/** What the command would otherwise have to ignore or overrule, and templates that it could not create. */
function mismatchesIn(
  { workflow, document }: WorkflowInput,
  others: readonly SourceDocument[],
  options: ClusterCaller,
): Diagnostic[] {
  const { namespace, labels } = workflow.metadata;
  const instanceId = labels?.[LABEL.instanceId];
  const faults: Diagnostic[] = [];
  if (namespace && options.namespace !== undefined && namespace !== options.namespace) {
    const message = `this is not "${options.namespace}", which --namespace names`;
    faults.push(errorIn(document, ["metadata", "namespace"], message));
  }
  if (instanceId !== undefined && options.instanceId !== undefined && instanceId !== options.instanceId) {
    const message = `this is not "${options.instanceId}", which --instance-id names`;
    faults.push(errorIn(document, ["metadata", "labels", LABEL.instanceId], message));
  }
  for (const other of others.filter((each) => !isTemplate(each))) {
    const message = `submit creates only the run and its templates. Create this ${kindOf(other) ?? "object"} with kubectl`;
    faults.push(errorIn(other, ["kind"], message));
  }
  for (const { value, locate } of others.filter(isTemplate)) {
    const { spec, problems } = readTemplateSource(value);
    if (!spec) faults.push(...problems.filter(isError).map(locate));
  }
  return faults;
}

function placed(
  manifest: unknown,
  { workflow }: WorkflowInput,
  namespace: string | undefined,
  instanceId?: string,
): DataMap {
  const object = z.looseObject({}).parse(manifest);
  const metadata = z.looseObject({}).parse(object["metadata"]);
  if (namespace !== undefined) metadata["namespace"] = namespace;
  if (instanceId !== undefined) metadata["labels"] = { ...workflow.metadata.labels, [LABEL.instanceId]: instanceId };
  return { ...object, metadata };
}
