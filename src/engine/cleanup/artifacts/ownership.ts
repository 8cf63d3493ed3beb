// A status can be copied into another object, as backups do. What its nodes stored stays the original's.
import { ANNOTATION } from "../../../model/keys.ts";
import type { NodeStatus, StoredArtifact, StoredRun } from "../../../model/run/stored-run.ts";
import { timeOf } from "../../../model/time.ts";
import type { RunState } from "../../state/run-state.ts";

/** Any other node only passes on what a pod stored, and a cache hit what another run did. */
export function storedBy(node: NodeStatus): readonly StoredArtifact[] {
  if (node.type !== "Pod" || node.memoizationStatus?.hit) return [];
  return [...(node.outputs?.artifacts ?? []), ...(node.unconfirmedArtifacts ?? [])];
}

/** The UID of the run that wrote the status, if that is recorded. */
export function statusOwnerOf({ metadata }: Pick<StoredRun, "metadata">): string | undefined {
  return metadata.annotations?.[ANNOTATION.statusOf];
}

/** Whether the status is another run's. With no owner recorded, a pod that ran before this run existed shows it. */
function isCopy(run: StoredRun): boolean {
  const owner = statusOwnerOf(run);
  if (owner !== undefined) return owner !== run.metadata.uid;
  return Object.values(run.status?.nodes ?? {}).some((node) => storedBy(node).length > 0 && isInherited(run, node));
}

export function isInherited(run: StoredRun, { startedAt, finishedAt }: NodeStatus): boolean {
  const owner = statusOwnerOf(run);
  if (owner !== undefined) return owner !== run.metadata.uid;
  const createdAt = timeOf(run.metadata.creationTimestamp) ?? 0;
  // The start alone would not do, since a controller's clock may be a little behind the API server's.
  return (timeOf(startedAt) ?? Infinity) < createdAt && (timeOf(finishedAt) ?? Infinity) <= createdAt;
}

/** Records a new run as the owner of its status. A copy first gives up the original's artifacts, but may read them. */
export function takeOwnership({ nodes, record }: Pick<RunState, "nodes" | "record">): void {
  const { run, status } = record;
  if (isCopy(run)) {
    for (const node of nodes.all()) {
      if (storedBy(node).length > 0 && isInherited(run, node)) nodes.update(node, withoutGc(node));
    }
    record.update({ discardedArtifacts: undefined });
  } else if (status.phase || status.nodes) return;
  record.updateMetadata("annotations", { [ANNOTATION.statusOf]: run.metadata.uid });
}

function withoutGc({ outputs }: NodeStatus): Partial<NodeStatus> {
  const artifacts = outputs?.artifacts?.map((each) => ({ ...each, artifactGC: { strategy: "Never" as const } }));
  return { outputs: outputs && { ...outputs, artifacts }, unconfirmedArtifacts: undefined };
}
