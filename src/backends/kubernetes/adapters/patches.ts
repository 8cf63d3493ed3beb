// JSON patches that take one of our entries out of a list that others write to as well. Each tests the object's UID
// and the entry at its index first, so it fails whole rather than touch what is not ours. An empty one means "done".
import type { PatchOperation } from "../../../kube/client.ts";
import type { Child } from "../../../model/children/child.ts";
import { CLAIM_PROTECTION_FINALIZER, FINALIZERS, LABEL, SCHEDULING_GATE } from "../../../model/keys.ts";

/**
 * As `managedFields`, this makes the API server stop tracking a pod's field owners, which is a quarter of the time of a
 * wide run. Nobody applies a pod that we made. A run, which people do apply, keeps its owners.
 */
const UNTRACKED_FIELDS = [{}];

export function ungatePatch(child: Child): PatchOperation[] {
  const gates = (child.kind === "Pod" && child.spec.schedulingGates) || [];
  const isOurs = (gate: { name: string }): boolean => gate.name === SCHEDULING_GATE;
  const operations = removals("/spec/schedulingGates", gates, isOurs);
  if (operations.length > 0) operations.push({ op: "add", path: "/metadata/managedFields", value: UNTRACKED_FIELDS });
  return guarded(child, operations);
}

export function releasePatch(child: Child): PatchOperation[] {
  const { finalizers = [], labels } = child.metadata;
  const operations = removals("/metadata/finalizers", finalizers, (entry) => entry === FINALIZERS.result);
  if (labels !== undefined && labels[LABEL.completed] !== "true") {
    operations.push({ op: "add", path: `/metadata/labels/${LABEL.completed.replaceAll("/", "~1")}`, value: "true" });
  }
  return guarded(child, operations);
}

export function unprotectPatch(child: Child): PatchOperation[] {
  const { finalizers = [], deletionTimestamp } = child.metadata;
  if (!deletionTimestamp) return [];
  const isProtection = (entry: string): boolean => entry === CLAIM_PROTECTION_FINALIZER;
  return guarded(child, removals("/metadata/finalizers", finalizers, isProtection));
}

function guarded(child: Child, operations: PatchOperation[]): PatchOperation[] {
  if (operations.length === 0) return [];
  return [{ op: "test", path: "/metadata/uid", value: child.metadata.uid }, ...operations];
}

/** From the end, so that one removal does not shift the next. */
function removals<T>(listPath: string, entries: readonly T[], isOurs: (entry: T) => boolean): PatchOperation[] {
  const operations: PatchOperation[] = [];
  for (const [index, value] of entries.entries()) {
    const path = `${listPath}/${index}`;
    if (isOurs(value)) operations.unshift({ op: "test", path, value }, { op: "remove", path });
  }
  return operations;
}
