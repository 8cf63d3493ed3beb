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
