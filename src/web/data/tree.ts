// A run's steps, kept up to date from the server's updates and nested.
import type { RunUpdate } from "../../server/protocol.ts";
import { append, groupBy } from "../../util/lists.ts";
import type { RunHeader } from "../../views/details.ts";
import type { State, Step } from "../../views/tree/gathering.ts";

export type Counts = Partial<Record<State, number>>;

export interface Branch {
  readonly step: Step;
  /** Each comes after those that it follows. */
  readonly members: readonly Branch[];
  readonly depth: number;
  /** The length of the longest chain of siblings before it. */
  readonly layer: number;
  /** The states of the work in it, where a step's attempts count once. */
  readonly counts: Counts;
  readonly size: number;
}

export interface LiveRun {
  readonly header: RunHeader;
  readonly steps: ReadonlyMap<string, Step>;
}

export interface Tree {
  readonly top: readonly Branch[];
  readonly byId: ReadonlyMap<string, Branch>;
}

/** "gone" if there is no such run. */
export function foldUpdates(earlier: LiveRun | "gone" | undefined, updates: RunUpdate[]): LiveRun | "gone" {
  const steps = new Map(typeof earlier === "object" ? earlier.steps : []);
  let header: RunHeader | undefined;
  for (const update of updates) {
    if ("isGone" in update) return "gone";
    header = update.header;
    for (const id of update.removed) steps.delete(id);
    for (const step of update.changed) steps.set(step.id, step);
  }
  return header ? { header, steps } : "gone";
}

export function hasFailed(state: State): boolean {
  return state === "Failed" || state === "Error";
}

export function isLive(state: State): boolean {
  return state === "Pending" || state === "Running" || state === "Suspended";
}

/** Without recursion, since a chain can be thousands long. */
function layersOf(siblings: readonly Step[]): Map<string, number> {
  const followers = new Map<string, Step[]>();
  const waitingFor = new Map(siblings.map(({ id, after }) => [id, after.length]));
  for (const step of siblings) for (const id of step.after) append(followers, id, step);
  const layers = new Map(siblings.filter(({ after }) => after.length === 0).map(({ id }) => [id, 0]));
  // The map is also the queue, and hands out its layers in order.
  for (const [id, layer] of layers) {
    for (const follower of followers.get(id) ?? []) {
      const count = (waitingFor.get(follower.id) ?? 0) - 1;
      waitingFor.set(follower.id, count);
      if (count === 0) layers.set(follower.id, layer + 1);
    }
  }
  return layers;
}

export function countsOf(branches: readonly Branch[]): Counts {
  const total: Counts = {};
  for (const { counts } of branches) {
    for (const [state, count] of Object.entries(counts) as [State, number][])
      total[state] = (total[state] ?? 0) + count;
  }
  return total;
}

/** Whether it is one piece of work, however often that was tried. */
export function isSingle({ step, members }: Pick<Branch, "step" | "members">): boolean {
  return members.length === 0 || (step.kind === "attempts" && members.every((each) => each.step.kind === "task"));
}

export function treeOf(steps: ReadonlyMap<string, Step>): Tree {
  const byParent = groupBy(steps.values(), ({ parent }) => parent);
  const byId = new Map<string, Branch>();
  const grow = (parent: string | undefined, depth: number): Branch[] => {
    const siblings = byParent.get(parent);
    if (!siblings) return [];
    const layers = layersOf(siblings);
    const branches = siblings.map((step) => {
      const members = grow(step.id, depth + 1);
      const isOne = isSingle({ step, members });
      const counted = step.kind === "attempts" ? members.slice(-1) : members;
      const counts: Counts = isOne ? { [step.state]: 1 } : countsOf(counted);
      if (step.unstarted) counts.Unstarted = (counts.Unstarted ?? 0) + step.unstarted;
      const size = isOne ? 1 : members.reduce((sum, member) => sum + member.size, 0);
      const branch = { step, members, depth, layer: layers.get(step.id) ?? 0, counts, size };
      byId.set(step.id, branch);
      return branch;
    });
    return branches.sort((a, b) => a.layer - b.layer || a.step.rank - b.step.rank);
  };
  return { top: grow(undefined, 0), byId };
}

/** From the outermost branch that holds the step down to its own. */
export function lineageOf({ byId }: Tree, id: string | undefined): Branch[] {
  const lineage = [];
  for (let branch = byId.get(id ?? ""); branch; branch = byId.get(branch.step.parent ?? "")) lineage.push(branch);
  return lineage.reverse();
}
