// A run's outline as a terminal's rows, at a chosen level of detail.
import { messageBesidePhase, obstacleTo } from "../../model/run/messages.ts";
import { isGroup } from "../../model/run/node-tree.ts";
import { hasEnded, isFailure, isTask, type NodePhase, type NodeStatus } from "../../model/run/stored-run.ts";
import { entrypointOf } from "../../model/run/summary.ts";
import { isSuspendedNode } from "../../model/run/suspension.ts";
import { evidenceOf, verdictOf } from "../../model/run/verdict.ts";
import { compareTimes } from "../../model/time.ts";
import { counted, spanOf } from "../../util/words.ts";
import type { Outline } from "../steps/outline.ts";
import { teardownsIn, type TeardownStep } from "../steps/teardowns.ts";
import { upcomingIn } from "../steps/upcoming.ts";

export type State = NodePhase | "Suspended" | "Upcoming";

export interface Branch {
  /** Unset for a row that stands for others. */
  readonly state: State | undefined;
  readonly label: string;
  readonly span: string;
  readonly note: string;
  readonly twigs: readonly Branch[];
}

/** `all` hides nothing, `usual` counts wide loops, `folded` closes what has succeeded, and `least` counts any wide group. */
export type Detail = "all" | "usual" | "folded" | "least";

const MAX_UNCOUNTED = 6;
const MAX_FAILURES_SHOWN = 5;
const MAX_ACTIVE_SHOWN = 3;

/** The row for many teardowns takes the first of these that one of them has. */
const TEARDOWNS_PRECEDENCE: readonly State[] = ["Failed", "Running", "Pending", "Upcoming", "Succeeded"];

const WORDS: Record<State, string> = {
  Succeeded: "succeeded",
  Failed: "failed",
  Error: "failed",
  Running: "running",
  Suspended: "suspended",
  Pending: "pending",
  Skipped: "skipped",
  Omitted: "omitted",
  Upcoming: "not started",
};

function tally(branches: readonly Branch[]): string {
  const counts = new Map(Object.values(WORDS).map((word) => [word, 0]));
  for (const { state } of branches) if (state) counts.set(WORDS[state], (counts.get(WORDS[state]) ?? 0) + 1);
  return [...counts].flatMap(([word, count]) => (count > 0 ? `${count} ${word}` : [])).join(", ");
}

/** The failures, and a few that are under way. */
function notable(branches: readonly Branch[]): Branch[] {
  const failed = branches.filter(({ state }) => isFailure(state));
  const active = branches.filter(
    ({ state, note }) => state === "Running" || state === "Suspended" || (state === "Pending" && note),
  );
  return [...failed.slice(0, MAX_FAILURES_SHOWN), ...active.slice(0, MAX_ACTIVE_SHOWN)];
}

function summaryRow(label: string): Branch {
  return { state: undefined, label, span: "", note: "", twigs: [] };
}

function briefObstacleTo(node: NodeStatus): string | undefined {
  const { waiting } = node;
  // The scheduler of local runs only counts, and nothing is amiss when it says so.
  const isQueued = waiting?.for === "scheduling" && waiting.obstacle.startsWith("waiting its turn");
  return isQueued || waiting?.for === "start" ? waiting.obstacle : obstacleTo(node);
}

function noteOn(node: NodeStatus): string {
  if (node.memoizationStatus?.hit) return `from the cache ${node.memoizationStatus.cacheName}`;
  if (isSuspendedNode(node)) return node.message ?? "waits to be resumed";
  if (!hasEnded(node)) return briefObstacleTo(node) ?? (node.daemoned ? "daemon" : "");
  if (node.endReason === "ChildFailed") return "";
  const evidence = node.verdict ? evidenceOf(node) : (messageBesidePhase(node) ?? "");
  return verdictOf(node)?.fault === "System" ? `disrupted: ${evidence}` : evidence;
}

export class Branches {
  readonly #outline: Outline;
  readonly #detail: Detail;
  readonly #now: number;

  constructor(outline: Outline, detail: Detail, now: number) {
    this.#outline = outline;
    this.#detail = detail;
    this.#now = now;
  }

  /** The rows beneath the run's own heading. */
  top(): Branch[] {
    return [...this.#steps(), ...this.#teardowns()];
  }

  #teardowns(): Branch[] {
    const twigs = teardownsIn(this.#outline).map((teardown) => this.#teardownOf(teardown));
    if (twigs.length <= MAX_UNCOUNTED) return twigs;
    const state = TEARDOWNS_PRECEDENCE.find((each) => twigs.some((twig) => twig.state === each)) ?? "Omitted";
    return [this.#loop({ state, label: "teardowns", span: "", note: "", twigs })];
  }

  #teardownOf({ label, node, phase, mark, entry: { run, reason } }: TeardownStep): Branch {
    const tried = node ? this.#branchOf(node, label) : summaryRow(label);
    const notes = [
      run && run.index > 0 ? `try ${run.index + 1}` : "",
      mark ? `${mark}: ${reason}` : (reason ?? tried.note),
    ];
    return { ...tried, state: phase ?? "Upcoming", note: notes.filter(Boolean).join(" · ") };
  }

  #steps(): Branch[] {
    const { root, run } = this.#outline;
    if (root === undefined) return [];
    if (root.type === "Steps" || root.type === "DAG") return this.#twigsOf(root);
    const hooks = this.#outline.hooksOf(root);
    const own = this.#branchOf(root, entrypointOf(run));
    const twigs = own.twigs.slice(0, own.twigs.length - hooks.length);
    return [{ ...own, twigs }, ...hooks.map((hook) => this.#branchOf(hook))];
  }

  #labelOf(node: NodeStatus): string {
    const parent = this.#outline.parentOf(node);
    const isOwnName = parent && node.name[parent.name.length] === ".";
    return isOwnName ? node.name.slice(parent.name.length + 1) : (node.displayName ?? node.name);
  }

  #branchOf(node: NodeStatus, label = this.#labelOf(node)): Branch {
    const attempts = this.#outline.attemptsOf(node);
    const last = attempts.at(-1) ?? node;
    const standing = node.type === "Retry" ? node : last;
    const span =
      standing.phase === "Skipped" || standing.phase === "Omitted"
        ? ""
        : spanOf(node.startedAt, standing.finishedAt, this.#now);
    if (node.type === "TaskGroup") {
      const members = this.#outline.membersOf(node).map((item) => this.#branchOf(item));
      return this.#loop({ state: node.phase, label, span, note: noteOn(node), twigs: members });
    }
    const isWaiting = !hasEnded(last) && isTask(last);
    const state = isSuspendedNode(last) ? "Suspended" : isWaiting ? last.phase : standing.phase;
    const isFolded = state === "Succeeded" && (this.#detail === "folded" || this.#detail === "least");
    const notes = [
      attempts.length > 1 ? counted(attempts.length, "attempt") : "",
      isGroup(last) && last.type !== "Retry" ? (last.progress ?? "") : "",
      node !== last && node.type === "Retry" && node.message !== last.message ? noteOn(node) : "",
      noteOn(last),
    ];
    const beneath = last === node ? this.#twigsOf(node) : [...this.#twigsOf(last), ...this.#hooksOf(node)];
    const twigs = isFolded ? [] : [...this.#earlier(attempts), ...beneath];
    return { state, label, span, note: notes.filter(Boolean).join(" · "), twigs };
  }

  #hooksOf(node: NodeStatus): Branch[] {
    return this.#outline.hooksOf(node).map((hook) => this.#branchOf(hook));
  }

  /** The attempts that were replaced, or the last few of many. */
  #earlier(attempts: readonly NodeStatus[]): Branch[] {
    const rows = attempts.slice(0, -1).map((attempt): Branch => {
      const span = spanOf(attempt.startedAt, attempt.finishedAt, this.#now);
      const twigs = this.#detail === "all" && !isTask(attempt) ? this.#twigsOf(attempt) : [];
      return { state: attempt.phase, label: attempt.displayName ?? attempt.name, span, note: noteOn(attempt), twigs };
    });
    if (this.#detail === "least") return [];
    const hidden = this.#detail === "all" ? 0 : rows.length - MAX_ACTIVE_SHOWN;
    return hidden > 1 ? [summaryRow(counted(hidden, "earlier attempt")), ...rows.slice(hidden)] : rows;
  }

  #loop(loop: Branch): Branch {
    const { twigs: items, state, label, note } = loop;
    const isFolded = state === "Succeeded" && (this.#detail === "folded" || this.#detail === "least");
    if (this.#detail === "all" || (items.length <= MAX_UNCOUNTED && !isFolded)) return loop;
    const shown = notable(items);
    const unseen = items.filter((item) => isFailure(item.state)).length - MAX_FAILURES_SHOWN;
    const twigs = unseen > 0 ? [...shown, summaryRow(`${unseen} more failed`)] : shown;
    return {
      ...loop,
      label: `${label} ×${items.length}`,
      note: [tally(items), note].filter(Boolean).join(" · "),
      twigs,
    };
  }

  #stepsOf(group: NodeStatus): Branch[] {
    return this.#outline.stepsIn(group).flatMap(({ loop: label, nodes: members }) => {
      const twigs = members.map((member) => this.#branchOf(member));
      if (label === undefined) return twigs;
      const isOver = twigs.every(({ state }) => state !== "Running" && state !== "Pending" && state !== "Suspended");
      const hasFailed = group.phase !== "Succeeded" && twigs.some(({ state }) => isFailure(state));
      const ends = members.map(({ finishedAt }) => finishedAt ?? "").sort(compareTimes);
      const span = spanOf(group.startedAt, isOver ? ends.at(-1) : undefined, this.#now);
      return this.#loop({
        state: !isOver ? "Running" : hasFailed ? "Failed" : "Succeeded",
        label,
        span,
        note: "",
        twigs,
      });
    });
  }

  #twigsOf(node: NodeStatus): Branch[] {
    const outline = this.#outline;
    const members = outline.partsOf(node).filter((member) => outline.stepOf(member) === member);
    const begun = members.flatMap((member) =>
      member.type === "StepGroup" ? this.#stepsOf(member) : this.#branchOf(member),
    );
    const upcoming = upcomingIn(outline, node).map(({ displayName }): Branch => ({
      ...summaryRow(displayName),
      state: "Upcoming",
    }));
    const steps = [...begun, ...upcoming];
    if (this.#detail !== "least" || steps.length <= MAX_UNCOUNTED) return [...steps, ...this.#hooksOf(node)];
    const shown = notable(steps);
    return [summaryRow(tally(steps.filter((step) => !shown.includes(step)))), ...shown, ...this.#hooksOf(node)];
  }
}
