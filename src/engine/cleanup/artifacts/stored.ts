// What a run has put in artifact stores, and when each object is to go.
import type { Pod } from "../../../model/children/child.ts";
import { isBeingEnded } from "../../../model/children/pod-facts.ts";
import { completeLocation, recordedLocation } from "../../../model/children/repository.ts";
import { transferRequestOf } from "../../../model/children/transfers.ts";
import { catchTemplateError, TemplateError } from "../../../model/errors.ts";
import { ANNOTATION } from "../../../model/keys.ts";
import { type Artifact, artifactSchema } from "../../../model/manifest/schema/artifacts.ts";
import { hasEnded, type NodeStatus, type StoredArtifact, type StoredRun } from "../../../model/run/stored-run.ts";
import { verdictOf } from "../../../model/run/verdict.ts";
import type { RunState } from "../../state/run-state.ts";
import { isInherited, storedBy } from "./ownership.ts";
import { ownFieldsOf, type Strategy } from "./policy.ts";

/** From the first to go to the last. */
const STRATEGIES: readonly Strategy[] = ["OnWorkflowCompletion", "OnWorkflowDeletion", "Never"];

export type Store = NonNullable<Artifact["s3"]>;

/** One key, which several attempts may have written in turn. */
export interface StoredObject {
  /** Its key, or else the names of its step and its artifact. A URL may hold credentials. */
  readonly name: string;
  /** Complete and with no key, or why the object cannot be deleted. */
  readonly store: Store | string;
  /** One with no node is among the run's `discardedArtifacts`. */
  readonly records: { readonly node: NodeStatus | undefined; readonly artifact: StoredArtifact }[];
  strategy: Strategy;
}

/** The objects that `artifactGC` has yet to delete, in an order that a restart does not change. */
export function collectableObjects({ nodes, record }: RunState, fallback: Strategy = "Never"): StoredObject[] {
  const repository = record.status.artifactRepositoryRef?.artifactRepository;
  const objects = new Map<string, StoredObject>();
  const discarded = record.status.discardedArtifacts ?? [];
  for (const node of [...nodes.all(), undefined]) {
    for (const artifact of node ? storedBy(node) : discarded) {
      const { s3, http, deleted, artifactGC } = artifact;
      if (deleted || !(s3?.key || http)) continue;
      const name = s3?.key || `${node?.displayName ?? node?.name}/${artifact.name}`;
      const store = storeOf(catchTemplateError(() => completeLocation({ s3 }, repository).s3));
      const address = JSON.stringify([typeof store === "string" ? store : [store.endpoint, store.bucket], name]);
      const strategy = artifactGC?.strategy ?? fallback;
      const object = objects.get(address) ?? { name, store, records: [], strategy };
      objects.set(address, object);
      object.records.push({ node, artifact });
      // Where two artifacts share a key, the strategy that keeps it longer wins.
      if (STRATEGIES.indexOf(strategy) > STRATEGIES.indexOf(object.strategy)) object.strategy = strategy;
    }
  }
  return [...objects]
    .filter(([, { strategy }]) => strategy !== "Never")
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .map(([, object]) => object);
}

function storeOf(location: Store | TemplateError | undefined): Store | string {
  if (location instanceof TemplateError) return location.message;
  if (!location) return "artifactGC cannot delete from an http location";
  // The schema puts the fields in one order, and the API server in another.
  return { ...artifactSchema.shape.s3.parse(location), key: undefined };
}

export function markDeleted({ nodes, record }: RunState, objects: readonly StoredObject[]): void {
  const records = objects.flatMap((object) => object.records);
  const deleted = new Set(records.map(({ artifact }) => artifact));
  const mark = (artifacts: StoredArtifact[] | undefined): StoredArtifact[] | undefined =>
    artifacts?.some((each) => deleted.has(each))
      ? artifacts.map((each) => (deleted.has(each) ? { ...each, deleted: true } : each))
      : artifacts;
  for (const node of new Set(records.flatMap((each) => each.node ?? []))) {
    const outputs = node.outputs?.artifacts
      ? { ...node.outputs, artifacts: mark(node.outputs.artifacts) }
      : node.outputs;
    nodes.update(node, { outputs, unconfirmedArtifacts: mark(node.unconfirmedArtifacts) });
  }
  record.update({ discardedArtifacts: mark(record.status.discardedArtifacts) });
}

/**
 * A pod that is cut off may have stored files that its node never heard of. The pod is the only record of their keys,
 * so they are noted on the node before it is released.
 */
export function noteUnconfirmed({ nodes, record }: RunState, pod: Pod, fallback: () => Strategy | undefined): void {
  const { name: podName, annotations = {} } = pod.metadata;
  const node = nodes.named(annotations[ANNOTATION.nodeName] ?? "");
  if (!node || !hasEnded(node) || !pod.spec.nodeName || !(ANNOTATION.transfers in annotations)) return;
  // A step that failed by itself has told of all that it stored.
  if (verdictOf(node)?.fault === "User" && node.outputs?.exitCode !== undefined && !isBeingEnded(pod)) return;

  const { outputs = [], logs = [] } = transferRequestOf(pod) ?? {};
  const known = [...(node.outputs?.artifacts ?? []), ...(node.unconfirmedArtifacts ?? [])];
  const repository = record.status.artifactRepositoryRef?.artifactRepository;
  const unconfirmed = [...outputs, ...logs].flatMap(({ name, s3, archive, artifactGC }): StoredArtifact[] => {
    if (known.some((artifact) => artifact.name === name)) return [];
    // What is at any other key may be another run's.
    const isOwnKey = [podName, record.run.metadata.uid].some((mark) => s3?.key?.split("/").includes(mark));
    if (!isOwnKey || (artifactGC?.strategy ?? fallback() ?? "Never") === "Never") return [];
    return [recordedLocation({ name, s3, archive, artifactGC }, repository)];
  });
  if (unconfirmed.length > 0)
    nodes.update(node, { unconfirmedArtifacts: [...(node.unconfirmedArtifacts ?? []), ...unconfirmed] });
}

/** What `artifactGC` is still to delete once a retry has removed these nodes, the only record of what they stored. */
export function withDiscarded(run: StoredRun, forgotten: readonly NodeStatus[]): StoredArtifact[] | undefined {
  const { strategy: fallback = "Never" } = ownFieldsOf(run);
  const own = forgotten.filter((node) => !isInherited(run, node));
  const collectable = [...(run.status?.discardedArtifacts ?? []), ...own.flatMap(storedBy)].filter(
    ({ s3, deleted, artifactGC }) => s3?.key && !deleted && (artifactGC?.strategy ?? fallback) !== "Never",
  );
  if (collectable.length === 0) return undefined;
  const byLocation = new Map(collectable.map((artifact) => [JSON.stringify(artifact.s3), artifact]));
  return Array.from(byLocation.values(), ({ name, s3, archive, artifactGC }) => ({ name, s3, archive, artifactGC }));
}
