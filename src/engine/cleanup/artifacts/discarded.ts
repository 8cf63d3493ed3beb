// A retry forgets nodes, which are the only record of what they stored. What `artifactGC` is still to delete moves to
// the run's own outputs, which every client keeps.
import { HELPER_PREFIX } from "../../keys.ts";
import type { NodeStatus, NodeValues, StoredArtifact, StoredRun } from "../../status/stored-run.ts";
import { ownFieldsOf } from "./policy.ts";

const PREFIX = `${HELPER_PREFIX}discarded-`;
/** That part of the status is never compressed, and the retried run must fit in the store. */
const MAX_DISCARDED = 1000;

/** Any other node only passes on what a pod stored, and a cache hit what another run did. */
export function storedBy({ type, memoizationStatus, outputs }: NodeStatus): readonly StoredArtifact[] {
  return type === "Pod" && !memoizationStatus?.hit ? (outputs?.artifacts ?? []) : [];
}

export function isDiscarded({ name }: StoredArtifact): boolean {
  return name.startsWith(PREFIX);
}

/** The run's outputs once these nodes have lost theirs. */
export function withDiscarded(run: StoredRun, forgotten: readonly NodeStatus[]): NodeValues | undefined {
  const outputs = run.status?.outputs;
  const { artifacts = [] } = outputs ?? {};
  const { strategy: fallback = "Never" } = ownFieldsOf(run);
  const doomed = [...artifacts.filter(isDiscarded), ...forgotten.flatMap(storedBy)].filter(
    ({ s3, deleted, artifactGC }) => s3?.key && !deleted && (artifactGC?.strategy ?? fallback) !== "Never",
  );
  if (doomed.length === 0) return outputs;
  const byLocation = new Map(doomed.map((artifact) => [JSON.stringify(artifact.s3), artifact]));
  const discarded = [...byLocation.values()]
    .slice(0, MAX_DISCARDED)
    .map(({ s3, archive, artifactGC }, index) => ({ name: PREFIX + index, s3, archive, artifactGC }));
  return { ...outputs, artifacts: [...artifacts.filter((artifact) => !isDiscarded(artifact)), ...discarded] };
}
