import type { ChildKind } from "../children/child.ts";

export interface ReportEntry {
  readonly kind: ChildKind;
  readonly name: string;
  /** The policy that retains it, or what blocks it. */
  readonly reason: string;
}

/** Where each thing that a run created stands. */
export interface CleanupReport {
  /** Seen to be gone. */
  readonly removed: readonly Omit<ReportEntry, "reason">[];
  readonly retained: readonly ReportEntry[];
  readonly blocked: readonly ReportEntry[];
}

export const CLEANED_UP = "CleanedUp";

export const NOUNS: Record<ChildKind, string> = {
  Pod: "pod",
  PersistentVolumeClaim: "claim",
  PodDisruptionBudget: "disruption budget",
};
/** A condition must stay small however many children there are. */
const MAX_NAMED = 3;

export function describeRetained(entries: Iterable<ReportEntry>): string {
  const groups = new Map<string, { entry: ReportEntry; count: number }>();
  for (const entry of entries) {
    const key = `${entry.kind} ${entry.reason}`;
    groups.set(key, { entry, count: (groups.get(key)?.count ?? 0) + 1 });
  }
  const parts = [...groups]
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .map(([, { entry, count }]) => `${count} ${NOUNS[entry.kind]}${count === 1 ? "" : "s"} (${entry.reason})`);
  return parts.length === 0 ? "Nothing is left." : `Retained until the run is deleted: ${parts.join(", ")}.`;
}

export function describeBlocked(entries: ReadonlyMap<unknown, ReportEntry>): string | undefined {
  const parts: string[] = [];
  for (const { kind, name, reason } of entries.values()) {
    if (parts.length === MAX_NAMED) break;
    parts.push(`${NOUNS[kind]} ${name}: ${reason}`);
  }
  if (entries.size > MAX_NAMED) parts.push(`and ${entries.size - MAX_NAMED} more`);
  return parts.length === 0 ? undefined : `Blocked: ${parts.join("; ")}`;
}
