// A run's outline as the page shows it: nested, with step groups dissolved, and with those that are still to come.
import { isGroup } from "../../model/run/node-tree.ts";
import { unstartedItemsOf } from "../../model/run/progress.ts";
import { hasEnded, isFailure, isHeldBack, type NodeStatus, type StoredRun } from "../../model/run/stored-run.ts";
import { isSuspendedNode } from "../../model/run/suspension.ts";
import { withTries } from "../../model/run/teardown-nodes.ts";
import { verdictOf } from "../../model/run/verdict.ts";
import { timeOf } from "../../model/time.ts";
import { fnv1a } from "../../util/hash.ts";
import { append, groupBy } from "../../util/lists.ts";
import { compareNames, Outline } from "../steps/outline.ts";
import { teardownsIn, type TeardownStep } from "../steps/teardowns.ts";
import { upcomingIn, type UpcomingStep } from "../steps/upcoming.ts";
import { type Branch, bundleCrowds, chain, gather, idsOf, type Step } from "./gathering.ts";

function noteOf(node: NodeStatus): string | undefined {
  if (isHeldBack(node)) return "waits for a lock";
  if (node.memoizationStatus?.hit) return "from the cache";
  const reason = isFailure(node.phase) ? verdictOf(node)?.reason : undefined;
  return reason === "Error" && node.outputs?.exitCode ? `exit ${node.outputs.exitCode}` : reason;
}

function kindOf(node: NodeStatus): Step["kind"] {
  if (node.type === "Retry") return "attempts";
  if (node.type === "TaskGroup") return "loop";
  return isGroup(node) ? "template" : "task";
}

class Nester {
  readonly #outline: Outline;
  /** By name: the siblings that a node comes after. */
  readonly #predecessors = new Map<string, string[]>();
  readonly #takenIds: Set<string>;

  constructor(outline: Outline) {
    this.#outline = outline;
    this.#takenIds = new Set(outline.tree.nodes.map(({ id }) => id));
    for (const [left, right] of outline.tree.successions()) {
      if (outline.parentOf(left) === outline.parentOf(right)) append(this.#predecessors, right.name, left.name);
    }
  }

  /** The frame of an entry template would hold everything, and so say nothing. */
  topOf(root: NodeStatus): readonly Branch[] {
    const [main, ...hooks] = this.#withHooks(root);
    if (main.row.kind !== "template" || main.members.length === 0) return [main, ...hooks];
    const followed = new Set(main.members.flatMap(({ after }) => after));
    for (const hook of hooks) hook.after = idsOf(main.members).filter((id) => !followed.has(id));
    return [...main.members, ...hooks];
  }

  /** Those of one rank run side by side, and the first come after the last of `steps`. */
  teardownsAfter(steps: readonly Branch[]): Branch[] {
    const followed = new Set(steps.flatMap(({ after }) => after));
    let previous = idsOf(steps).filter((id) => !followed.has(id));
    return [...groupBy(teardownsIn(this.#outline), ({ entry }) => entry.rank).values()].flatMap((rank) => {
      const branches = bundleCrowds(rank.map((teardown) => this.#teardownOf(teardown)));
      for (const branch of branches) branch.after = previous;
      previous = idsOf(branches);
      return branches;
    });
  }

  #teardownOf({ key, label, node, phase, mark }: TeardownStep): Branch {
    const tried = node ? this.#withReplacements(node) : this.#upcoming({ name: key, displayName: label });
    return { ...tried, row: { ...tried.row, name: label, state: phase ?? "Unstarted", note: mark ?? tried.row.note } };
  }

  /** The node's branch, and beside it those of its hooks. */
  #withHooks(node: NodeStatus): [Branch, ...Branch[]] {
    const main = this.#withReplacements(node);
    const hooks = this.#outline.hooksOf(node);
    return [main, ...hooks.map((hook) => ({ ...this.#withReplacements(hook), after: [main.row.id] }))];
  }

  #withReplacements(node: NodeStatus): Branch {
    const attempts = isGroup(node) ? [node] : this.#outline.attemptsOf(node);
    if (attempts.length < 2) return this.#branchOf(node);
    return gather("attempts", this.#nameOf(node), chain(attempts.map((each) => this.#branchOf(each))));
  }

  /** The run's own hooks have its name in front. */
  #nameOf({ name, displayName = name }: NodeStatus): string {
    const prefix = `${this.#outline.run.metadata.name}.`;
    return displayName === name && name.startsWith(prefix) ? displayName.slice(prefix.length) : displayName;
  }

  #branchOf(node: NodeStatus): Branch {
    const row = {
      id: node.id,
      name: this.#nameOf(node),
      kind: kindOf(node),
      isNode: true,
      state: isSuspendedNode(node) ? ("Suspended" as const) : node.phase,
      note: noteOf(node),
      unstarted:
        node.type === "TaskGroup"
          ? unstartedItemsOf(node, node.displayName ?? "", this.#outline.partsOf(node).length)
          : undefined,
      startedAt: timeOf(node.startedAt),
      finishedAt: timeOf(node.finishedAt),
    };
    return { row, members: this.#membersOf(node), after: [] };
  }

  /** It has the ID that its node will get, so it stays chosen when it starts. */
  #upcoming({ name, displayName }: Pick<UpcomingStep, "name" | "displayName">): Branch {
    const likely = `${this.#outline.run.metadata.name}-${fnv1a(name)}`;
    const id = this.#takenIds.has(likely) ? `upcoming:${name}` : likely;
    this.#takenIds.add(id);
    const unknown = { note: undefined, startedAt: undefined, finishedAt: undefined };
    const row = { id, name: displayName, kind: "task", isNode: false, state: "Unstarted", ...unknown } as const;
    return { row, members: [], after: [] };
  }

  #membersOf(node: NodeStatus): readonly Branch[] {
    const parts = this.#outline.partsOf(node);
    switch (node.type) {
      case "Steps":
        return this.#stepsOf(parts, upcomingIn(this.#outline, node));
      case "DAG":
        return bundleCrowds(this.#tasksOf(parts, upcomingIn(this.#outline, node)));
      case "Retry":
        return chain(parts.flatMap((part) => this.#withHooks(part)));
      case "TaskGroup":
        return parts.flatMap((part) => this.#withHooks(part));
      default:
        return this.#tasksOf(
          parts.filter(({ type }) => type === "Container"),
          [],
        );
    }
  }

  #tasksOf(parts: readonly NodeStatus[], upcoming: readonly UpcomingStep[]): Branch[] {
    const tasks = [
      ...parts.map((part) => ({
        name: part.name,
        after: this.#predecessors.get(part.name),
        family: this.#withHooks(part),
      })),
      ...upcoming.map((step) => ({ ...step, family: [this.#upcoming(step)] as const })),
    ];
    // In an order that stays as tasks start, so that their cards do not move.
    tasks.sort((a, b) => compareNames(a.name, b.name));
    const ids = new Map(tasks.map(({ name, family }) => [name, family[0].row.id]));
    for (const { after, family } of tasks) {
      family[0].after = [...new Set(after)].flatMap((name) => ids.get(name) ?? []).sort();
    }
    return tasks.flatMap(({ family }) => family);
  }

  #sideBySide(group: NodeStatus): Branch[] {
    return this.#outline.stepsIn(group).flatMap(({ loop, nodes: parts }) => {
      const branches = parts.flatMap((part) => this.#withHooks(part));
      if (loop === undefined) return branches;
      const gathered = gather("loop", loop, branches);
      const unstarted = unstartedItemsOf(group, loop, parts.length);
      // Between two items, all that it has started may have ended.
      const isOpen = unstarted > 0 && !hasEnded(group) && gathered.row.finishedAt !== undefined;
      const open = isOpen ? ({ state: "Running", finishedAt: undefined } as const) : {};
      return { ...gathered, row: { ...gathered.row, ...open, unstarted } };
    });
  }

  #stepsOf(groups: readonly NodeStatus[], upcoming: readonly UpcomingStep[]): Branch[] {
    const byGroup = new Map(groups.map((group) => [group.name, this.#sideBySide(group)]));
    for (const step of upcoming)
      append(byGroup, step.name.slice(0, -step.displayName.length - 1), this.#upcoming(step));
    let previous: string[] = [];
    return [...byGroup.values()].flatMap((steps) => {
      const bundled = bundleCrowds(steps);
      const firsts = bundled.filter(({ after }) => after.length === 0);
      for (const branch of firsts) branch.after = previous;
      if (firsts.length > 0) previous = idsOf(firsts);
      return bundled;
    });
  }
}

export function stepsOf(run: StoredRun): Step[] {
  const outline = new Outline(withTries(run));
  const steps: Step[] = [];
  const add = (branches: readonly Branch[], parent: string | undefined): void => {
    for (const [rank, { row, members, after }] of branches.entries()) {
      steps.push({ ...row, parent, rank, after });
      add(members, row.id);
    }
  };
  const nester = new Nester(outline);
  const top = outline.root ? nester.topOf(outline.root) : [];
  add([...top, ...nester.teardownsAfter(top)], undefined);
  return steps;
}
