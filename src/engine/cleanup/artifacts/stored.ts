// Keeps the ledger's artifacts in step with what the run's pods may store, and have stored.
import { keyOf } from "../../../model/children/address.ts";
import type { Pod } from "../../../model/children/child.ts";
import { isAlive, isBeingEnded, isDeleting } from "../../../model/children/pod-facts.ts";
import { transferRequestOf } from "../../../model/children/transfers.ts";
import { artifactEntries, locate, type Stored, storedBy, storedByAll } from "../../../model/run/stored-objects.ts";
import { hasEnded, isFinal, type NodeStatus, type StoredArtifact } from "../../../model/run/stored-run.ts";
import { verdictOf } from "../../../model/run/verdict.ts";
import type { RunState } from "../../state/run-state.ts";
import { statusOwnerOf } from "./ownership.ts";

function enter({ ledger, nodes, record, workQueue }: RunState, stored: readonly Stored[], isNew: boolean): void {
  const terms = { since: workQueue.now, isNew };
  let entries = artifactEntries(record.run, stored, terms);
  // By now nothing but a node may tell that one of these keys is kept for good.
  if (entries.length > 0 && isFinal(record.status.phase)) {
    const keys = new Set(entries.map(([key]) => key));
    entries = artifactEntries(record.run, [...stored, ...storedByAll(nodes.all())], terms).filter(([key]) =>
      keys.has(key),
    );
  }
  for (const [key, entry] of entries) ledger.set(key, entry);
}

/** Where it is to store under keys that can only be its own. What is at any other key may be another run's. */
function expectedOf({ record: { run } }: RunState, pod: Pod): Stored[] {
  const { name, uid } = pod.metadata;
  const request = transferRequestOf(pod);
  // A run that was restored takes over the pods of its original, but not what they store.
  if (!request || request.owner !== statusOwnerOf(run)) return [];
  return [...request.outputs, ...request.logs]
    .filter((artifact) => [name, run.metadata.uid].some((mark) => keyOf(artifact)?.split("/").includes(mark)))
    .map((artifact) => ({ artifact, expectedFrom: uid }));
}

/** For a pod that has just been seen. It may be cut off before it tells what it has stored. */
export function expectArtifacts(state: RunState, pod: Pod): void {
  if (isAlive(pod)) enter(state, expectedOf(state, pod), true);
}

/** For a step that has just ended. */
export function confirmArtifacts(state: RunState, node: NodeStatus): void {
  enter(state, storedByAll([node]), true);
}

/** For a run that has ended. Its strategy may have been edited since its steps did. */
export function confirmAllArtifacts(state: RunState): void {
  enter(state, storedByAll(state.nodes.all()), false);
}

/** For a pod that no task uses. Drops what it is known not to have stored. */
export function reviseArtifacts(state: RunState, pod: Pod, node: NodeStatus | undefined): void {
  const { ledger, record } = state;
  const expected = expectedOf(state, pod);
  const hasRun = Boolean(pod.spec.nodeName);
  if (hasRun ? !node || !hasEnded(node) : !isDeleting(pod)) return;
  // A step that ended by itself has told of all that it stored.
  const isOwnEnd = node?.phase === "Succeeded" || verdictOf(node)?.fault === "User";
  const hasToldAll = isOwnEnd && node?.outputs?.exitCode !== undefined && !isBeingEnded(pod);
  if (hasRun && !hasToldAll) return enter(state, expected, false);
  for (const key of expected.flatMap((each) => locate(each, record.status)?.key ?? [])) {
    const entry = ledger.get(key);
    if (entry?.kind === "Artifact" && entry.expectedFrom === pod.metadata.uid) ledger.remove(key);
  }
}

/** Says so in the nodes, for Argo's clients and for a retry. */
export function markDeleted({ nodes, record }: RunState, keys: ReadonlySet<string>): void {
  const isDeleted = (artifact: StoredArtifact): boolean => keys.has(locate({ artifact }, record.status)?.key ?? "");
  for (const node of nodes.all()) {
    if (!storedBy(node).some(isDeleted)) continue;
    const artifacts = storedBy(node).map((each) => (isDeleted(each) ? { ...each, deleted: true } : each));
    nodes.update(node, { outputs: { ...node.outputs, artifacts } });
  }
}
