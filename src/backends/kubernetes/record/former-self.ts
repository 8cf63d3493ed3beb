// A run that is restored from a backup has a new UID, and what was restored with it still carries the old one.
//
// A name has one holder at a time. So whatever is labelled, in the run's namespace, with its name and the UID in its
// status was made by its former self. Nothing shows that of artifacts: the original may be alive on another cluster.
import { unlessOvertaken } from "../../../kube/api-error.ts";
import { isObjectName, RECORD_PAGES, RECORDS } from "../../../kube/resources.ts";
import type { StoredMetadata } from "../../../model/children/child.ts";
import { FINALIZERS, LABEL } from "../../../model/keys.ts";
import { MAX_RUN_NAME_LENGTH } from "../../../model/manifest/rules/names.ts";
import { childMetadata, isOrphaned } from "../../../model/run/ownership.ts";
import type { RunStatus, StoredRun } from "../../../model/run/stored-run.ts";
import { CHILD_KINDS, type RunScope } from "../adapters/selectors.ts";
import { ClusterRecord, DamagedRecordError, isGuarding, metadataSchema } from "./cluster-record.ts";

/**
 * Some backup tools restore a Workflow without its status. Only a record that was restored too tells such a run from one
 * that is submitted again, whose former record is gone or on its way out.
 */
export async function hasRestoredRecord(scope: RunScope, formerUid: string): Promise<boolean> {
  const head = await headOf(scope, formerUid);
  if (!head || head.deletionTimestamp || isGuarding(head)) return false;
  return !head.ownerReferences?.some(({ uid }) => uid === formerUid);
}

async function headOf({ client, run }: RunScope, formerUid: string): Promise<StoredMetadata | undefined> {
  if (!isObjectName(formerUid)) return undefined;
  const target = { resource: RECORDS, namespace: run.namespace, name: formerUid, flow: run.uid, metadataOnly: true };
  return metadataSchema.optional().parse(await client.get(target))?.metadata;
}

/** Makes all that the former self left the run's own. Resolves to the status in its record, if that is here too. */
export async function adoptFormerSelf(
  scope: RunScope,
  run: StoredRun,
  formerUid: string,
): Promise<RunStatus | undefined> {
  const { client, clock } = scope;
  const { name, namespace, uid } = run.metadata;
  // Such a run has made nothing, and its name is no valid selector.
  if (name.length > MAX_RUN_NAME_LENGTH) return undefined;
  const { ownerReferences } = childMetadata(run, name);
  const selectors = { labelSelector: `${LABEL.runUid}=${formerUid},${LABEL.workflow}=${name}` };
  // A former self that was deleted here cleans up after itself, and keeps its record and all that is still its own.
  const head = await headOf(scope, formerUid);
  const isCleaningUp = head !== undefined && isGuarding(head);
  const parts = isCleaningUp ? [] : [RECORD_PAGES, RECORDS];
  let hasRecord = false;
  for (const resource of [...Object.values(CHILD_KINDS).map((kind) => kind.resource), ...parts]) {
    const collection = { resource, namespace, flow: uid, metadataOnly: true };
    for (const { metadata } of await client.list(collection, selectors, (item) => metadataSchema.parse(item))) {
      if (isCleaningUp && (!isOrphaned({ metadata }) || metadata.labels?.[LABEL.component])) continue;
      // The former record keeps its label, by which its pages are found, and only goes with this run.
      const changes =
        resource === RECORDS || resource === RECORD_PAGES
          ? { finalizers: metadata.finalizers?.filter((entry) => entry !== FINALIZERS.record) }
          : { labels: { [LABEL.runUid]: uid } };
      const patch = { metadata: { uid: metadata.uid, ownerReferences, ...changes } };
      await client.mergePatch({ ...collection, name: metadata.name }, patch).catch(unlessOvertaken);
      hasRecord = resource === RECORDS;
    }
  }
  const record = new ClusterRecord(client, clock, { name, namespace, uid: formerUid });
  try {
    if (!hasRecord || !(await record.read())) return undefined;
  } catch (error) {
    if (error instanceof DamagedRecordError) return undefined;
    throw error;
  }
  record.recorded.rebase(run);
  return record.recorded.copy().status;
}
