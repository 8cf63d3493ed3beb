import * as z from "zod";
import { groupBy } from "../../util/lists.ts";
import { counted, listSome } from "../../util/words.ts";

export const reportEntrySchema = z.object({
  kind: z.enum(["Artifact", "Pod", "PersistentVolumeClaim", "PodDisruptionBudget"]),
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
};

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
