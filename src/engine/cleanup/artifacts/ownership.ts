// A status can be copied into another object, as backups do. What its nodes stored stays the original's.
import { ANNOTATION } from "../../../model/keys.ts";
import { storedBy } from "../../../model/run/stored-objects.ts";
import type { NodeStatus, StoredRun } from "../../../model/run/stored-run.ts";
import { timeOf } from "../../../model/time.ts";
import type { RunState } from "../../state/run-state.ts";

/** The UID of the run that wrote the status, if that is recorded. */
export function statusOwnerOf({ metadata }: Pick<StoredRun, "metadata">): string | undefined {
  return metadata.annotations?.[ANNOTATION.statusOf];
}

/** Whether the status is another run's. With no owner recorded, a pod that ran before this run existed shows it. */
export function isCopy(run: StoredRun): boolean {
  const owner = statusOwnerOf(run);
  if (owner !== undefined) return owner !== run.metadata.uid;
  return Object.values(run.status?.nodes ?? {}).some((node) => storedBy(node).length > 0 && isInherited(run, node));
}

function isInherited(run: StoredRun, { startedAt, finishedAt }: NodeStatus): boolean {
  const owner = statusOwnerOf(run);
  if (owner !== undefined) return owner !== run.metadata.uid;
  const createdAt = timeOf(run.metadata.creationTimestamp) ?? 0;
  // The start alone would not do, since a controller's clock may be a little behind the API server's.
  return (timeOf(startedAt) ?? Infinity) < createdAt && (timeOf(finishedAt) ?? Infinity) <= createdAt;
}

/** Records a new run as the owner of its status. A copy first gives up the original's artifacts, but may read them. */
export function takeOwnership({ ledger, nodes, record }: RunState, wasCopied: boolean): void {
  const { run, status } = record;
  if (wasCopied) {
    for (const node of nodes.all()) {
      if (storedBy(node).length > 0 && isInherited(run, node)) nodes.update(node, withoutGc(node));
    }
    for (const [key, { kind }] of ledger.entries()) if (kind === "Artifact") ledger.remove(key);
  } else if (status.phase || status.nodes) return;
  record.updateMetadata("annotations", { [ANNOTATION.statusOf]: run.metadata.uid });
}

function withoutGc({ outputs }: NodeStatus): Partial<NodeStatus> {
  const artifacts = outputs?.artifacts?.map((each) => ({ ...each, artifactGC: { strategy: "Never" as const } }));
  return { outputs: outputs && { ...outputs, artifacts } };
}
