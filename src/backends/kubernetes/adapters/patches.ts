// JSON patches that take one of our entries out of a list that others write to as well. Each tests the object's UID
// and the entry at its index first, so it fails whole rather than touch what is not ours. An empty one means "done".
import type { PatchOperation } from "../../../kube/client.ts";
import { USER_AGENT } from "../../../kube/https-transport.ts";
import type { Child, Pod } from "../../../model/children/child.ts";
import type { Tie } from "../../../model/effects.ts";
import { ANNOTATION, CLAIM_PROTECTION_FINALIZER, FINALIZERS, LABEL, SCHEDULING_GATE } from "../../../model/keys.ts";
import { runUidOf } from "../../../model/run/ownership.ts";

export function ungatePatch(child: Child): PatchOperation[] {
  if (child.kind !== "Pod") return [];
  const gates = child.spec.schedulingGates ?? [];
  const isOurs = (gate: { name: string }): boolean => gate.name === SCHEDULING_GATE;
  const operations = removals("/spec/schedulingGates", gates, isOurs);
  return operations.length > 0 ? guarded(child, [...operations, ...disowning(child)]) : [];
}

/**
 * Gives up our own claim to a pod's fields. The API server does not track a pod that has no owners until someone
 * applies to it, which saves a third of the time of a wide run.
 */
function disowning({ metadata: { managedFields = [] } }: Pod): PatchOperation[] {
  const index = managedFields.findIndex(({ manager }) => manager === USER_AGENT);
  if (index === -1) return [];
  const path = `/metadata/managedFields/${index}`;
  return [
    { op: "test", path: `${path}/manager`, value: USER_AGENT },
    { op: "remove", path },
  ];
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

/** A merge patch replaces the whole list of owners, so it names the version that it was made from. */
export function tiePatch({ metadata }: Pick<Child, "metadata">, tie: Tie): { metadata: Record<string, unknown> } {
  const { uid, resourceVersion, ownerReferences = [] } = metadata;
  const others = ownerReferences.filter((owner) => owner.uid !== runUidOf({ metadata }));
  const annotations = { [ANNOTATION.detached]: tie === "detached" ? uid : null };
  return {
    metadata: { resourceVersion, annotations, ownerReferences: typeof tie === "string" ? others : [...others, tie] },
  };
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
