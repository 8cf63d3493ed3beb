// The Workflow that a CronWorkflow makes for one of its times.
import { formatTime } from "../../expression/time.ts";
import { ANNOTATION, LABEL } from "../../model/keys.ts";
import { isDataMap } from "../../model/manifest/data.ts";
import { API_GROUP, API_VERSION, type CronWorkflow } from "../../model/manifest/schema/workflow.ts";
import type { RunReference, StoredCron } from "../../model/stored-cron.ts";

type Metadata = StoredCron["metadata"];

const apiVersion = `${API_GROUP}/${API_VERSION}`;
export const CRON_TYPE = { apiVersion, kind: "CronWorkflow" };
const WORKFLOW_TYPE = { apiVersion, kind: "Workflow" };

/** Who asked for the schedule also asked for its runs. */
const CREATOR_LABEL = /^workflows\.argoproj\.io\/creator(-|$)/;

export function runNameOf({ metadata }: StoredCron, scheduledAt: number): string {
  return `${metadata.name}-${scheduledAt / 1000}`;
}

export function referenceTo(name: string, namespace: string): RunReference {
  return { ...WORKFLOW_TYPE, name, namespace };
}

/** Whether a Workflow must not start yet. A copy of it, or an orphan, has nobody to wait for. */
export function isGated({ name, annotations, ownerReferences }: Metadata): boolean {
  return annotations?.[ANNOTATION.unrecorded] === name && cronUidOf({ ownerReferences }) !== undefined;
}

export function cronUidOf({ ownerReferences }: Pick<Metadata, "ownerReferences">): string | undefined {
  return ownerReferences?.find(({ kind, controller }) => controller && kind === CRON_TYPE.kind)?.uid;
}

export function scheduledRun(
  cron: StoredCron,
  { workflowMetadata }: CronWorkflow["spec"],
  scheduledAt: number,
): object {
  const { name, namespace, uid, labels = {} } = cron.metadata;
  const inherited = Object.entries(labels).filter(([key]) => key === LABEL.instanceId || CREATOR_LABEL.test(key));
  const runName = runNameOf(cron, scheduledAt);
  const metadata = {
    name: runName,
    namespace,
    labels: { ...Object.fromEntries(inherited), ...workflowMetadata?.labels, [LABEL.cronWorkflow]: name },
    annotations: {
      ...workflowMetadata?.annotations,
      [ANNOTATION.scheduledTime]: formatTime(scheduledAt),
      [ANNOTATION.unrecorded]: runName,
    },
    finalizers: workflowMetadata?.finalizers,
    ownerReferences: [{ ...CRON_TYPE, name, uid, controller: true, blockOwnerDeletion: true }],
  };
  // As it was written: the checked copy has our annotations folded into fields, which Argo's definition would refuse.
  return { ...WORKFLOW_TYPE, metadata, spec: isDataMap(cron.spec) ? cron.spec.workflowSpec : undefined };
}
