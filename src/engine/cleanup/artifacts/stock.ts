// What a run has put in artifact stores, and when each object is to go.
import { type Artifact, artifactSchema } from "../../../manifest/schema/artifacts.ts";
import { completeLocation } from "../../children/repository.ts";
import { catchMistake, TemplateError } from "../../errors.ts";
import type { RunState } from "../../state.ts";
import type { NodeStatus, NodeValues, StoredArtifact } from "../../status/stored-run.ts";
import { isDiscarded, storedBy } from "./ownership.ts";
import type { Strategy } from "./policy.ts";

/** From the first to go to the last. */
const STRATEGIES: readonly Strategy[] = ["OnWorkflowCompletion", "OnWorkflowDeletion", "Never"];

export type Store = NonNullable<Artifact["s3"]>;

/** One key, which several attempts may have written in turn. */
export interface StoredObject {
  /** Its key, or else the names of its step and its artifact. A URL may hold credentials. */
  readonly name: string;
  /** Complete and with no key, or why the object cannot be deleted. */
  readonly store: Store | string;
  /** One with no node is among the run's outputs. */
  readonly records: { readonly node: NodeStatus | undefined; readonly artifact: StoredArtifact }[];
  strategy: Strategy;
}

/** The objects that are not yet deleted and that a strategy dooms, in an order that a restart does not change. */
export function doomedObjects({ nodes, record }: RunState, fallback: Strategy = "Never"): StoredObject[] {
  const repository = record.status.artifactRepositoryRef?.artifactRepository;
  const objects = new Map<string, StoredObject>();
  const discarded = record.status.outputs?.artifacts?.filter(isDiscarded) ?? [];
  for (const node of [...nodes.all(), undefined]) {
    for (const artifact of node ? storedBy(node) : discarded) {
      const { s3, http, deleted, artifactGC } = artifact;
      if (deleted || !(s3?.key || http)) continue;
      const name = s3?.key || `${node?.displayName ?? node?.name}/${artifact.name}`;
      const store = storeOf(catchMistake(() => completeLocation({ s3 }, repository).s3));
      const address = JSON.stringify([typeof store === "string" ? store : [store.endpoint, store.bucket], name]);
      const strategy = artifactGC?.strategy ?? fallback;
      const object = objects.get(address) ?? { name, store, records: [], strategy };
      objects.set(address, object);
      object.records.push({ node, artifact });
      // Where two artifacts share a key, the one that wants it for longer decides.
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
  for (const { node, artifact } of objects.flatMap(({ records }) => records)) {
    const mark = (outputs: NodeValues | undefined): NodeValues => ({
      ...outputs,
      artifacts: outputs?.artifacts?.map((each) => (each === artifact ? { ...each, deleted: true } : each)),
    });
    if (node) nodes.update(node, { outputs: mark(node.outputs) });
    else record.update({ outputs: mark(record.status.outputs) });
  }
}
