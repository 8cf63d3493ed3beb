// A status can be copied into another object, as backups do. What its nodes stored stays the original's.
import { ANNOTATION } from "../../../model/keys.ts";
import type { NodeStatus, NodeValues, StoredArtifact, StoredRun } from "../../../model/run/stored-run.ts";
import { isDiscarded } from "../../../model/run/stored-values.ts";
import { timeOf } from "../../../model/time.ts";
import type { RunState } from "../../state/run-state.ts";

/** Any other node only passes on what a pod stored, and a cache hit what another run did. */
export function storedBy({ type, memoizationStatus, outputs }: NodeStatus): readonly StoredArtifact[] {
  return type === "Pod" && !memoizationStatus?.hit ? (outputs?.artifacts ?? []) : [];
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
      if (storedBy(node).length > 0 && isInherited(run, node)) nodes.update(node, { outputs: withoutGc(node.outputs) });
    }
    const artifacts = status.outputs?.artifacts?.filter((artifact) => !isDiscarded(artifact));
    if (artifacts) record.update({ outputs: { ...status.outputs, artifacts } });
  } else if (status.phase || status.nodes) return;
  record.updateMetadata("annotations", { [ANNOTATION.statusOf]: run.metadata.uid });
}

function withoutGc(outputs: NodeValues | undefined): NodeValues {
  return { ...outputs, artifacts: outputs?.artifacts?.map((each) => ({ ...each, artifactGC: { strategy: "Never" } })) };
}
