// How a run's ledger is told: in its `CleanedUp` condition, and to whoever drove the run.
import { groupBy } from "../../util/lists.ts";
import { counted, listSome } from "../../util/words.ts";
import { exactTime, wholeSeconds } from "../time.ts";
import type { LedgerEntry, LedgerKind, LedgerState } from "./ledger.ts";

export interface ReportEntry {
  readonly kind: LedgerKind;
  readonly name: string;
  /** The policy that retains it, what blocks it, or why it was given up. */
  readonly reason: string;
}

/** Where each thing that a run created stands. */
export interface CleanupReport {
  /** Seen to be gone. */
  readonly removed: readonly Omit<ReportEntry, "reason">[];
  readonly retained: readonly ReportEntry[];
  readonly blocked: readonly ReportEntry[];
  readonly abandoned: readonly ReportEntry[];
}

export function cleanupReportOf(ledger: Readonly<Record<string, LedgerEntry>> = {}): CleanupReport {
  const byState = groupBy(Object.values(ledger), ({ state }) => state);
  const listed = (state: LedgerState): ReportEntry[] =>
    (byState.get(state) ?? []).map(({ kind, name, reason = "" }) => ({ kind, name, reason }));
  const removed = (byState.get("gone") ?? []).flatMap(({ kind, name }) => (kind === "Archive" ? [] : { kind, name }));
  return { removed, retained: listed("retained"), blocked: listed("blocked"), abandoned: listed("abandoned") };
}

export const CLEANED_UP = "CleanedUp";
const MAX_ABANDONED_NAMED = 10;

export const NOUNS: Record<LedgerKind, string> = {
  Artifact: "artifact",
  Pod: "pod",
  PersistentVolumeClaim: "claim",
  PodDisruptionBudget: "disruption budget",
  Teardown: "teardown",
  PluginTask: "plugin task",
  Archive: "archive row",
};

export interface Group {
  readonly kind: LedgerKind;
  /** The first, and a count of the rest. */
  readonly names: string;
  readonly reason: string | undefined;
  readonly since: number;
}

/** Entries of one kind that stand as they do for the same reason, the oldest first. */
export function byReason(entries: Iterable<LedgerEntry>): Group[] {
  const sorted = [...entries].sort((a, b) => a.since - b.since || (a.name < b.name ? -1 : 1));
  return [...groupBy(sorted, ({ kind, reason }) => `${kind} ${reason}`).values()].flatMap((group) => {
    const names = listSome(group, ({ name }) => name, ", ", 1);
    return group[0] ? { kind: group[0].kind, names, reason: group[0].reason, since: group[0].since } : [];
  });
}

function describeGroup({ kind, names, reason, since }: Group): string {
  return `${NOUNS[kind]} ${names}${reason ? `: ${reason}` : ""} (since ${wholeSeconds(exactTime(since))})`;
}

export function describeBlocked(blockages: readonly Group[]): string | undefined {
  return blockages.length === 0 ? undefined : `Blocked: ${listSome(blockages, describeGroup, "; ")}`;
}

/** `first` are the first few of `count` entries. */
export function describeOwed({ first, count }: { first: readonly LedgerEntry[]; count: number }): string {
  const named = first.map(({ kind, name, reason, since }) => describeGroup({ kind, names: name, reason, since }));
  if (count > named.length) named.push(`and ${count - named.length} more`);
  return `Cleanup is under way.${count > 0 ? ` Owed: ${named.join("; ")}` : ""}`;
}

/** For a run that is settled. */
export function describeLeft({ retained, abandoned }: CleanupReport): string {
  const parts = [...groupBy(retained, ({ kind, reason }) => `${kind} ${reason}`)]
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .flatMap(([, { 0: first, length }]) => (first ? `${counted(length, NOUNS[first.kind])} (${first.reason})` : []));
  const artifacts = abandoned.flatMap(({ kind, name }) => (kind === "Artifact" ? name : []));
  const others = abandoned.flatMap(({ kind, name }) => (kind === "Artifact" ? [] : `${NOUNS[kind]} ${name}`));
  const sentences = [
    parts.length > 0 && `Retained until the run is deleted: ${parts.join(", ")}.`,
    artifacts.length > 0 && `Artifacts abandoned in their store: ${listSome(artifacts, String, ", ")}.`,
    others.length > 0 && `Abandoned: ${listSome(others, String, ", ", MAX_ABANDONED_NAMED)}.`,
  ];
  return sentences.filter(Boolean).join(" ") || "Nothing is left.";
}
