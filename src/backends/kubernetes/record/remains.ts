// A run whose Workflow was stripped of our finalizers and deleted. Its record stays for as long as it owes anything, and
// stands in for the Workflow: as a run that is being deleted.
import { isDeepStrictEqual } from "node:util";
import { formatTime } from "../../../expression/time.ts";
import type { StoredMetadata } from "../../../model/children/child.ts";
import { LABEL } from "../../../model/keys.ts";
import { mapAt, memberAt } from "../../../model/manifest/data.ts";
import type { Entry } from "../../../model/record/entries.ts";
import { type RunObject, withoutOwnKeys } from "../../../model/record/recorded-run.ts";
import type { StoredRun } from "../../../model/run/stored-run.ts";
import type { ClusterRecord } from "./cluster-record.ts";

/** Later than any version of the Workflow that a lagging watch may still show. */
export const LAST_VERSION = "9".repeat(20);
/** It repeats the whole spec. */
const LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration";

/** What the cleanup needs of the Workflow and no other entry has: what tags can see of it, and its live `artifactGC`. */
export function likenessOf({ apiVersion, kind, metadata, spec }: StoredRun): RunObject {
  const { name, namespace, uid, creationTimestamp } = metadata;
  const { [LAST_APPLIED]: _, ...annotations } = withoutOwnKeys(metadata.annotations ?? {});
  const labels = withoutOwnKeys(metadata.labels ?? {});
  const artifactGC = memberAt(spec, "artifactGC");
  return {
    apiVersion,
    kind,
    metadata: { name, namespace, uid, resourceVersion: "", creationTimestamp, labels, annotations },
    spec: artifactGC ? { artifactGC } : {},
  };
}

export function likenessEntries(run: StoredRun, { likeness }: ClusterRecord): Entry[] {
  const object = likenessOf(run);
  return isDeepStrictEqual(object, likeness) ? [] : [{ type: "created", object }];
}

/** Lays a record that has been read over a stand-in for its Workflow. */
export function standIn({ recorded, likeness }: ClusterRecord, head: StoredMetadata, now: number): void {
  const { name: uid, namespace, creationTimestamp, labels } = head;
  const own = { name: labels?.[LABEL.workflow] ?? uid, creationTimestamp, ...likeness?.metadata };
  // The instance that holds the record must see what is made for it.
  const { [LABEL.instanceId]: _, ...theirs } = own.labels ?? {};
  const instanceId = labels?.[LABEL.instanceId];
  const metadata = {
    ...own,
    // Whatever its entries say, a record speaks for no other run.
    uid,
    namespace,
    labels: { ...theirs, ...(instanceId !== undefined && { [LABEL.instanceId]: instanceId }) },
    resourceVersion: LAST_VERSION,
    deletionTimestamp: head.deletionTimestamp ?? formatTime(now),
  };
  const object = { apiVersion: "argoproj.io/v1alpha1", kind: "Workflow", metadata } as const;
  recorded.rebase(object);
  recorded.rebase({ ...object, spec: { ...mapAt(recorded.outline().status?.resolvedSpec), ...mapAt(likeness?.spec) } });
}
