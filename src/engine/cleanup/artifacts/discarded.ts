// A retry forgets nodes, which are the only record of what they stored. What `artifactGC` is still to delete moves to
// the run's own outputs, which every client keeps.
import type { NodeStatus, NodeValues, StoredRun } from "../../status/stored-run.ts";
import { DISCARDED_PREFIX, isDiscarded, isInherited, storedBy } from "./ownership.ts";
import { ownFieldsOf } from "./policy.ts";

/** That part of the status is never compressed, and the retried run must fit in the store. */
const MAX_DISCARDED = 1000;

/** The run's outputs once these nodes have lost theirs. */
export function withDiscarded(run: StoredRun, forgotten: readonly NodeStatus[]): NodeValues | undefined {
  const outputs = run.status?.outputs;
  const { artifacts = [] } = outputs ?? {};
  const { strategy: fallback = "Never" } = ownFieldsOf(run);
  const own = forgotten.filter((node) => !isInherited(run, node));
  const doomed = [...artifacts.filter(isDiscarded), ...own.flatMap(storedBy)].filter(
    ({ s3, deleted, artifactGC }) => s3?.key && !deleted && (artifactGC?.strategy ?? fallback) !== "Never",
  );
  if (doomed.length === 0) return outputs;
  const byLocation = new Map(doomed.map((artifact) => [JSON.stringify(artifact.s3), artifact]));
  const discarded = [...byLocation.values()]
    .slice(0, MAX_DISCARDED)
    .map(({ s3, archive, artifactGC }, index) => ({ name: DISCARDED_PREFIX + index, s3, archive, artifactGC }));
  return { ...outputs, artifacts: [...artifacts.filter((artifact) => !isDiscarded(artifact)), ...discarded] };
}
