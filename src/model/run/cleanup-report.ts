import * as z from "zod";
import { groupBy } from "../../util/lists.ts";
import { counted, listSome } from "../../util/words.ts";
import { exactTime, wholeSeconds } from "../time.ts";
import type { LedgerEntry, LedgerKind } from "./ledger.ts";

export const reportEntrySchema = z.object({
  kind: z.enum(["Artifact", "Pod", "PersistentVolumeClaim", "PodDisruptionBudget", "Teardown", "PluginTask"]),
  name: z.string(),
  /** The policy that retains it, or what blocks it. */
  reason: z.string(),
});

export type ReportEntry = Readonly<z.infer<typeof reportEntrySchema>>;
export type ReportKind = ReportEntry["kind"];

/** Where each thing that a run created stands. */
export interface CleanupReport {
  /** Seen to be gone. */
  readonly removed: readonly Omit<ReportEntry, "reason">[];
  readonly retained: readonly ReportEntry[];
  readonly blocked: readonly ReportEntry[];
}

export const CLEANED_UP = "CleanedUp";

export const NOUNS: Record<ReportKind, string> = {
  Artifact: "artifact",
  Pod: "pod",
  PersistentVolumeClaim: "claim",
  PodDisruptionBudget: "disruption budget",
  Teardown: "teardown",
  PluginTask: "plugin task",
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

export function describeGroup({ kind, names, reason, since }: Group): string {
  return `${NOUNS[kind]} ${names}${reason ? `: ${reason}` : ""} (since ${wholeSeconds(exactTime(since))})`;
}

export function describeRetained(entries: Iterable<ReportEntry>, abandoned?: string): string {
  const parts = [...groupBy(entries, ({ kind, reason }) => `${kind} ${reason}`)]
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .flatMap(([, { 0: first, length }]) => (first ? `${counted(length, NOUNS[first.kind])} (${first.reason})` : []));
  const sentences = [
    ...(parts.length > 0 ? [`Retained until the run is deleted: ${parts.join(", ")}.`] : []),
    ...(abandoned === undefined ? [] : [`Artifacts abandoned in their store: ${abandoned}.`]),
  ];
  return sentences.join(" ") || "Nothing is left.";
}

export function describeBlockage(entries: readonly ReportEntry[]): string | undefined {
  const describe = ({ kind, name, reason }: ReportEntry): string => `${NOUNS[kind]} ${name}: ${reason}`;
  return entries.length === 0 ? undefined : listSome(entries, describe, "; ");
}

export function describeBlocked(entries: readonly ReportEntry[]): string | undefined {
  return entries.length === 0 ? undefined : `Blocked: ${describeBlockage(entries)}`;
}
