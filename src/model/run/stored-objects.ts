// What a run has put in artifact stores, as entries of its ledger. One key may be written by several attempts in turn.
import { addressOf, keyedPartOf, keyOf, withKey } from "../children/address.ts";
import { completeLocation } from "../children/repository.ts";
import { catchTemplateError, TemplateError } from "../errors.ts";
import { mapAt } from "../manifest/data.ts";
import { artifactGCFields, artifactLocationSchema } from "../manifest/schema/artifacts.ts";
import { type EntryOfKind, isClosed } from "./ledger.ts";
import { executedSpec } from "./spec.ts";
import type { NodeStatus, RunStatus, StoredArtifact, StoredRun } from "./stored-run.ts";

export type ArtifactEntry = EntryOfKind<"Artifact">;
export type Strategy = NonNullable<NonNullable<ArtifactEntry["artifactGC"]>["strategy"]>;
type Specs = Pick<StoredRun, "spec" | "status">;

/** From the first to go to the last. */
const STRATEGIES: readonly Strategy[] = ["OnWorkflowCompletion", "OnWorkflowDeletion", "Never"];

export interface Stored {
  readonly artifact: StoredArtifact;
  /** Names an artifact that has no key, since its URL may hold credentials. */
  readonly step?: string | undefined;
  readonly expectedFrom?: string | undefined;
}

/** Any other node only passes on what a pod stored, and a cache hit what another run did. */
export function storedBy(node: NodeStatus): readonly StoredArtifact[] {
  return node.type !== "Pod" || node.memoizationStatus?.hit ? [] : (node.outputs?.artifacts ?? []);
}

export function storedByAll(nodes: Iterable<NodeStatus>): Stored[] {
  return [...nodes].flatMap((node) =>
    storedBy(node).map((artifact) => ({ artifact, step: node.displayName ?? node.name })),
  );
}

/** For the artifacts that have none of their own. The run's own spec counts over the one that was frozen. */
export function runStrategyOf(run: Specs): Strategy {
  const { strategy } = { ...mapAt(executedSpec(run), "artifactGC"), ...mapAt(run.spec, "artifactGC") };
  return artifactGCFields.strategy.safeParse(strategy).data ?? "Never";
}

/** Its key in the ledger, and where it is. Undefined if it is in no store. */
export function locate(
  { artifact, step }: Stored,
  { artifactRepositoryRef }: RunStatus,
): ({ key: string } & Pick<ArtifactEntry, "name" | "store" | "whyUndeletable">) | undefined {
  if (!keyOf(artifact) && !artifact.http) return undefined;
  const name = keyOf(artifact) ?? `${step}/${artifact.name}`;
  const keyed = keyedPartOf(artifact);
  const found = keyed && catchTemplateError(() => completeLocation(keyed, artifactRepositoryRef?.artifactRepository));
  if (!found || found instanceof TemplateError) {
    const whyUndeletable = found?.message ?? "artifactGC cannot delete from an http location";
    return { key: `Artifact///${name}`, name, whyUndeletable };
  }
  const store = artifactLocationSchema.parse(withKey(found, undefined));
  const { endpoint, bucket } = addressOf(store) ?? {};
  return { key: `Artifact/${endpoint}/${bucket}/${name}`, name, store };
}

/** The entries to set, so that the ledger has all of these that `artifactGC` covers. Only what `isNew` reopens one. */
export function artifactEntries(
  run: Specs,
  stored: readonly Stored[],
  { since, isNew }: { since: number; isNew: boolean },
): [string, ArtifactEntry][] {
  if (stored.length === 0) return [];
  const { status = {} } = run;
  const fallback = runStrategyOf(run);
  const strategyOf = ({ artifactGC }: ArtifactEntry): Strategy => artifactGC?.strategy ?? fallback;
  const openAt = (key: string): ArtifactEntry | undefined => {
    const entry = status.ledger?.[key];
    return entry?.kind === "Artifact" && !isClosed(entry) ? entry : undefined;
  };
  const entries = new Map<string, ArtifactEntry>();
  for (const each of stored) {
    const { artifact, expectedFrom } = each;
    const located = artifact.deleted ? undefined : locate(each, status);
    if (!located) continue;
    const { key, ...place } = located;
    const known = entries.get(key) ?? openAt(key);
    if (!known && !isNew && status.ledger?.[key]) continue;
    const terms = { isTree: artifact.archive?.none && true, artifactGC: artifact.artifactGC, expectedFrom };
    const entry: ArtifactEntry = { kind: "Artifact", state: "owed", since, ...place, ...terms };
    entries.set(key, known ? merged(known, entry, strategyOf) : entry);
  }
  return [...entries].filter(([key, entry]) => (openAt(key) ? entry !== openAt(key) : strategyOf(entry) !== "Never"));
}

/** Where two artifacts share a key, the strategy that keeps it longer wins. It is `known` itself if nothing differs. */
function merged(
  known: ArtifactEntry,
  next: ArtifactEntry,
  strategyOf: (entry: ArtifactEntry) => Strategy,
): ArtifactEntry {
  const lastsLonger = STRATEGIES.indexOf(strategyOf(next)) > STRATEGIES.indexOf(strategyOf(known));
  const expectedFrom = known.expectedFrom === next.expectedFrom ? known.expectedFrom : undefined;
  const isTree = known.isTree ?? next.isTree;
  if (!lastsLonger && expectedFrom === known.expectedFrom && isTree === known.isTree) return known;
  return { ...known, artifactGC: (lastsLonger ? next : known).artifactGC, expectedFrom, isTree };
}
