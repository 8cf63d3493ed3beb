// Rows that stand for several steps: a loop, the attempts of a step, or a crowd of siblings.
import type { NodePhase } from "../../model/run/stored-run.ts";
import { append, groupBy } from "../../util/lists.ts";

export type State = NodePhase | "Suspended" | "Unstarted";

/** A row of a run's outline. */
export interface Step {
  readonly id: string;
  readonly parent: string | undefined;
  /** Its place among its siblings. */
  readonly rank: number;
  readonly name: string;
  /** A `bundle` holds steps that run side by side, and is not a loop. */
  readonly kind: "task" | "template" | "loop" | "bundle" | "attempts";
  /** False for a row that only gathers others, and for a step that has not started. */
  readonly isNode: boolean;
  readonly state: State;
  /** The verdict's reason, or what else sets the step apart, in a word or two. */
  readonly note: string | undefined;
  readonly startedAt: number | undefined;
  readonly finishedAt: number | undefined;
  /** Of a loop: how many of its items have no row yet. */
  readonly unstarted?: number | undefined;
  /** The siblings that it comes after. */
  readonly after: readonly string[];
}

/** More siblings than this, between the same neighbours, become one bundle. */
const MAX_SIDE_BY_SIDE = 12;
/** A gathering takes the first of these that one of its members has. */
const PRECEDENCE: readonly State[] = [
  "Running",
  "Suspended",
  "Pending",
  "Failed",
  "Error",
  "Succeeded",
  "Unstarted",
  "Skipped",
];

export interface Branch {
  readonly row: Omit<Step, "parent" | "rank" | "after">;
  readonly members: readonly Branch[];
  after: readonly string[];
}

export function gather(kind: Step["kind"], name: string, members: readonly Branch[]): Branch {
  const rows = members.map(({ row }) => row);
  const deciding = kind === "attempts" ? rows.slice(-1) : rows;
  const state = PRECEDENCE.find((each) => deciding.some((row) => row.state === each)) ?? "Omitted";
  const starts = rows.flatMap(({ startedAt }) => startedAt ?? []);
  const ends = rows.flatMap(({ finishedAt }) => finishedAt ?? []);
  const row = {
    id: `${kind}:${rows[0]?.id}`,
    name,
    kind,
    isNode: false,
    state,
    note: undefined,
    startedAt: starts.length > 0 ? starts.reduce((a, b) => Math.min(a, b)) : undefined,
    finishedAt: ends.length === rows.length ? ends.reduce((a, b) => Math.max(a, b)) : undefined,
  };
  return { row, members, after: [] };
}

export function idsOf(branches: readonly Branch[]): string[] {
  return branches.map(({ row }) => row.id);
}

export function chain(branches: readonly Branch[]): readonly Branch[] {
  for (const [index, branch] of branches.entries()) branch.after = idsOf(branches.slice(Math.max(index - 1, 0), index));
  return branches;
}

export function bundleCrowds(siblings: readonly Branch[]): readonly Branch[] {
  if (siblings.length <= MAX_SIDE_BY_SIDE) return siblings;
  const followers = new Map<string, string[]>();
  for (const { row, after } of siblings) for (const id of after) append(followers, id, row.id);
  const crowds = groupBy(siblings, ({ row, after }) => `${after.join()}>${followers.get(row.id)?.join() ?? ""}`);
  const bundleIds = new Map<string, string>();
  const bundled = [...crowds.values()].flatMap((crowd) => {
    if (crowd.length <= MAX_SIDE_BY_SIDE) return crowd;
    const bundle = { ...gather("bundle", `${crowd.length} parallel steps`, crowd), after: crowd[0]?.after ?? [] };
    for (const member of crowd) {
      bundleIds.set(member.row.id, bundle.row.id);
      member.after = [];
    }
    return bundle;
  });
  for (const branch of bundled) branch.after = [...new Set(branch.after.map((id) => bundleIds.get(id) ?? id))];
  return bundled;
}
