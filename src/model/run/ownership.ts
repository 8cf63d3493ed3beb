import type { Child, OwnerReference } from "../children/child.ts";
import type { NewMetadata } from "../children/manifests.ts";
import { ANNOTATION, LABEL } from "../keys.ts";
import type { StoredRun } from "./stored-run.ts";

/** What ties a child to its run. The label stays when deletion with `Orphan` strips the owner reference. */
export function childMetadata(run: StoredRun, name: string, labels: Record<string, string> = {}): NewMetadata {
  const { name: runName, namespace, uid } = run.metadata;
  const instanceId = run.metadata.labels?.[LABEL.instanceId];
  // A label of the user's own must not hand the child to another instance.
  const { [LABEL.instanceId]: _, ...ownLabels } = labels;
  return {
    name,
    namespace,
    labels: {
      ...ownLabels,
      ...(instanceId === undefined ? {} : { [LABEL.instanceId]: instanceId }),
      [LABEL.workflow]: runName,
      [LABEL.runUid]: uid,
    },
    ownerReferences: [referenceToRun(run)],
  };
}

/** A pod that cleans up after a deleted run has no owner, or a deletion in the foreground would take it at once. */
export function podMetadataFor({ metadata: run }: StoredRun, metadata: NewMetadata): NewMetadata {
  const annotations = { ...metadata.annotations, [ANNOTATION.runUid]: run.uid };
  return { ...metadata, annotations, ownerReferences: run.deletionTimestamp ? [] : metadata.ownerReferences };
}

/** The UID of the run that made it, whatever has become of its labels. */
export function makerUidOf({ metadata }: Pick<Child, "metadata">): string | undefined {
  return (
    metadata.ownerReferences?.find(({ controller }) => controller)?.uid ?? metadata.annotations?.[ANNOTATION.runUid]
  );
}

export function referenceToRun({ apiVersion, kind, metadata: { name, uid } }: StoredRun): OwnerReference {
  return { apiVersion, kind, name, uid, controller: true, blockOwnerDeletion: true };
}

export function runUidOf(child: { metadata: { labels?: Record<string, string> | undefined } }): string | undefined {
  return child.metadata.labels?.[LABEL.runUid];
}

/** By its node's name, which begins with the run's and an `@`. Labels can be lost. */
export function isTeardownPod({ metadata }: Pick<Child, "metadata">): boolean {
  return /^[a-z0-9.-]+@/.test(metadata.annotations?.[ANNOTATION.nodeName] ?? "");
}

/** Whether we have taken its owner off, so that it outlasts a deletion of its run for a teardown's sake. */
export function isDetached({ metadata }: Pick<Child, "metadata">): boolean {
  return metadata.annotations?.[ANNOTATION.detached] === metadata.uid;
}

export function isOwnedBy({ metadata }: Pick<Child, "metadata">, runUid: string | undefined): boolean {
  return metadata.ownerReferences?.some(({ uid }) => uid === runUid) ?? false;
}

/**
 * Whether someone has cut it loose from its run, so that it is no longer ours to stop or delete. A teardown's pod has no
 * owner if its run was being deleted.
 */
export function isOrphaned(child: Pick<Child, "metadata">): boolean {
  return !isOwnedBy(child, runUidOf(child)) && !isTeardownPod(child) && !isDetached(child);
}

/** The name of the run that its nodes are named after, if that is another. Only a root has its name as its ID. */
export function copiedFrom({ metadata, status }: StoredRun): string | undefined {
  const nodes = status?.nodes ?? {};
  if (Object.hasOwn(nodes, metadata.name)) return undefined;
  return Object.values(nodes).find(({ id, name }) => id === name)?.name;
}
