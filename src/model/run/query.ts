// Which runs a list or a watch is about, and their order. Times are in milliseconds since the epoch.
import type { LabelSelector } from "../manifest/schema/kubernetes.ts";
import { matchesSelector } from "../manifest/selector.ts";
import { timeOf } from "../time.ts";
import type { StoredRun } from "./stored-run.ts";

export const NAME_FILTERS = ["Exact", "Contains", "Prefix", "NotEquals"] as const;

export type NameFilter = (typeof NAME_FILTERS)[number];

/** A run's place in every list, which never changes. */
export interface Position {
  readonly createdAt: number;
  readonly uid: string;
}

export interface RunQuery {
  /** Unset is every namespace. */
  readonly namespace?: string | undefined;
  readonly exceptNamespace?: string | undefined;
  readonly name?: { readonly filter: NameFilter; readonly text: string } | undefined;
  readonly selector?: LabelSelector | undefined;
  readonly createdAfter?: number | undefined;
  readonly startedAfter?: number | undefined;
  readonly startedBefore?: number | undefined;
  readonly finishedBefore?: number | undefined;
  /** Only those that come after it in a list. */
  readonly after?: Position | undefined;
}

/** All that a query can ask about. */
export interface RunHeading extends Position {
  readonly namespace: string;
  readonly name: string;
  readonly labels: Readonly<Record<string, string>>;
  readonly startedAt: number | undefined;
  readonly finishedAt: number | undefined;
}

export function headingOf({ metadata, status }: Pick<StoredRun, "metadata" | "status">): RunHeading {
  const { namespace, name, uid, labels = {}, creationTimestamp } = metadata;
  const [startedAt, finishedAt] = [timeOf(status?.startedAt), timeOf(status?.finishedAt)];
  return { namespace, name, uid, labels, createdAt: timeOf(creationTimestamp) ?? 0, startedAt, finishedAt };
}

export function newestFirst(one: Position, other: Position): number {
  return other.createdAt - one.createdAt || (one.uid === other.uid ? 0 : one.uid > other.uid ? -1 : 1);
}

const NAME_TESTS: Record<NameFilter, (name: string, text: string) => boolean> = {
  Exact: (name, text) => name === text,
  Contains: (name, text) => name.includes(text),
  Prefix: (name, text) => name.startsWith(text),
  NotEquals: (name, text) => name !== text,
};

export function matchesQuery(query: RunQuery, run: RunHeading): boolean {
  const { namespace = run.namespace, name, after, createdAfter, startedAfter, startedBefore, finishedBefore } = query;
  const { startedAt = NaN, finishedAt = NaN } = run;
  return (
    namespace === run.namespace &&
    query.exceptNamespace !== run.namespace &&
    (after === undefined || newestFirst(after, run) < 0) &&
    (name === undefined || NAME_TESTS[name.filter](run.name, name.text)) &&
    (createdAfter === undefined || run.createdAt >= createdAfter) &&
    (startedAfter === undefined || startedAt >= startedAfter) &&
    (startedBefore === undefined || startedAt <= startedBefore) &&
    (finishedBefore === undefined || finishedAt <= finishedBefore) &&
    matchesSelector(query.selector, run.labels)
  );
}
