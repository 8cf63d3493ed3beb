// A run's ledger as people read it: a row for each thing, what is still to be settled, and the way out of a blockage.
import type { Child } from "../model/children/child.ts";
import { byReason, type Group, NOUNS } from "../model/run/cleanup-report.ts";
import type { Commands } from "../model/run/facts.ts";
import { hasOwnFailure, isClosed, type LedgerEntry, type LedgerKind, type LedgerState } from "../model/run/ledger.ts";
import { locate, storedByAll } from "../model/run/stored-objects.ts";
import type { StoredRun } from "../model/run/stored-run.ts";
import { cleanupOf } from "../model/run/summary.ts";
import { exactTime } from "../model/time.ts";
import { groupBy } from "../util/lists.ts";
import { counted, firstFew, formatSpan } from "../util/words.ts";

export interface Resource {
  readonly kind: LedgerKind;
  readonly name: string;
  readonly state: LedgerState;
  /** When it came into that state, in RFC 3339. */
  readonly since: string;
  readonly reason: string | undefined;
}

/** What needs attention comes first. */
const STATES: readonly LedgerState[] = ["blocked", "abandoned", "owed", "retained", "gone"];
/** Pods come last, since they would bury the rest. */
const KINDS: readonly LedgerKind[] = [
  "Teardown",
  "PluginTask",
  "Archive",
  "PersistentVolumeClaim",
  "PodDisruptionBudget",
  "Artifact",
  "Pod",
];
const MAX_REASONS_SHOWN = 10;

export function entriesByState({ status }: StoredRun): Record<LedgerState, LedgerEntry[]> {
  const found: Record<LedgerState, LedgerEntry[]> = { owed: [], retained: [], blocked: [], gone: [], abandoned: [] };
  for (const entry of Object.values(status?.ledger ?? {})) found[entry.state].push(entry);
  return found;
}

/** An imported run, and one whose record cannot be read, has no entries for its children. They must be looked up. */
export function lacksChildren({ status }: StoredRun): boolean {
  return !Object.values(status?.ledger ?? {}).some(({ kind }) => kind !== "Artifact" && kind !== "Archive");
}

/** Those that are kept for good, and those that went before the run was imported. Only its nodes tell of them. */
function unowedArtifactsOf(run: StoredRun): Resource[] {
  const { status = {}, metadata } = run;
  const rows = new Map<string, Resource>();
  for (const node of Object.values(status.nodes ?? {})) {
    const since = node.finishedAt ?? metadata.creationTimestamp;
    for (const stored of storedByAll([node])) {
      const { key, name } = locate(stored, status) ?? {};
      if (key === undefined || name === undefined || status.ledger?.[key]) continue;
      const standing = stored.artifact.deleted
        ? ({ state: "gone", reason: undefined } as const)
        : ({ state: "retained", reason: "artifactGC is Never" } as const);
      rows.set(key, { kind: "Artifact", name, since, ...standing });
    }
  }
  return [...rows.values()];
}

export function resourcesOf(run: StoredRun, unrecorded: readonly Child[]): Resource[] {
  const { ledger = {}, finishedAt } = run.status ?? {};
  const settledAt = cleanupOf(run) === "done" ? finishedAt : undefined;
  const rows: Resource[] = [
    ...Object.values(ledger).map(({ kind, name, state, since, reason }) => ({
      kind,
      name,
      state,
      since: exactTime(since),
      reason,
    })),
    ...unowedArtifactsOf(run),
    ...unrecorded.map(({ kind, metadata: { name, creationTimestamp } }) => ({
      kind,
      name,
      state: settledAt ? ("retained" as const) : ("owed" as const),
      since: settledAt ?? creationTimestamp,
      reason: undefined,
    })),
  ];
  const placeOf = ({ state, kind }: Resource): number => STATES.indexOf(state) * KINDS.length + KINDS.indexOf(kind);
  return rows.sort((a, b) => placeOf(a) - placeOf(b));
}

/** `3 pods, 1 claim`. */
export function countByKind(entries: readonly { readonly kind: LedgerKind }[]): string {
  return [...groupBy(entries, ({ kind }) => kind)].map(([kind, all]) => counted(all.length, NOUNS[kind])).join(", ");
}

/** For entries in one state, a line for each kind and reason, the oldest first: `teardown db: exit code 1 (for 3m)`. */
export function describeEntries(entries: readonly LedgerEntry[], now: number, max = MAX_REASONS_SHOWN): string[] {
  // What only waits behind a failure must not push that out of sight.
  const groups = [true, false].flatMap((isOwn) => byReason(entries.filter((entry) => hasOwnFailure(entry) === isOwn)));
  const describe = ({ kind, names, since, reason }: Group): string => {
    const span = formatSpan(now - since);
    const when = entries[0]?.state === "abandoned" ? `${span} ago` : `for ${span}`;
    return `${NOUNS[kind]} ${names}${reason ? `: ${reason.replaceAll(/\s+/g, " ")}` : ""} (${when})`;
  };
  return firstFew(groups, describe, max);
}

/** The command that gives up these entries, which are blocked. Undefined if none has failed itself. */
export function abandonCommand(
  run: StoredRun,
  blocked: readonly LedgerEntry[],
  command: Commands["wakeless"],
): string | undefined {
  const [only, ...others] = blocked.filter(hasOwnFailure);
  if (!only || others.length > 0) return only && command(run, "abandon");
  if (only.kind !== "Teardown") return command(run, "abandon", `${only.kind}/${only.name}`);
  const isShared = Object.values(run.status?.ledger ?? {}).some(
    (other) => other !== only && other.name === only.name && !isClosed(other),
  );
  return command(run, "abandon", isShared ? only.attempt : only.name);
}
