// A run as the archive keeps it, and the ways in which the archive is used.
import { LABEL } from "../keys.ts";
import { CLEANED_UP, cleanupReportOf, describeLeft } from "./cleanup-report.ts";
import { isClosed } from "./ledger.ts";
import type { RunQuery } from "./query.ts";
import type { StoredRun } from "./stored-run.ts";

/** The values of `LABEL.archiving`, which are Argo's: on a live run before and after, and on the archive's copy. */
export const ARCHIVING = { owed: "Pending", done: "Archived", copy: "Persisted" } as const;

export interface ArchivedName {
  readonly namespace?: string | undefined;
  readonly name?: string | undefined;
  readonly uid?: string | undefined;
}

/** It checks nobody's rights. */
export interface ArchiveReader {
  /** The newest that has all that is given. */
  find(wanted: ArchivedName): Promise<StoredRun | undefined>;
  /** Newest first, and without their nodes and templates. */
  list(query: RunQuery, limit: number): Promise<StoredRun[]>;
  close(): Promise<void>;
}

export function isArchivedCopy({ metadata }: StoredRun): boolean {
  return metadata.labels?.[LABEL.archiving] === ARCHIVING.copy;
}

/** What a run retains goes when it is deleted, and the copy is for the time after that. So the copy owes nothing. */
export function archivedCopyOf({ metadata, status = {}, ...rest }: StoredRun): StoredRun {
  const { finalizers: _held, deletionTimestamp: _deleted, ...lasting } = metadata;
  const ledger = Object.fromEntries(Object.entries(status.ledger ?? {}).filter(([, entry]) => isClosed(entry)));
  const report = cleanupReportOf(ledger);
  const message = `This is the archive's copy.${report.abandoned.length > 0 ? ` ${describeLeft(report)}` : ""}`;
  const others = (status.conditions ?? []).filter(({ type }) => type !== CLEANED_UP);
  return {
    ...rest,
    metadata: { ...lasting, labels: { ...metadata.labels, [LABEL.archiving]: ARCHIVING.copy } },
    status: { ...status, ledger, conditions: [...others, { type: CLEANED_UP, status: "True", message }] },
  };
}
