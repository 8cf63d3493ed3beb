// Why a step has no node yet.
import { hasEnded, type NodeStatus } from "../../model/run/stored-run.ts";
import { isPaused } from "../../model/run/summary.ts";
import { listSome, spanOf } from "../../util/words.ts";
import type { Outline } from "../steps/outline.ts";
import { upcomingIn, type UpcomingStep } from "../steps/upcoming.ts";

/** The nodes that are under way among all that must end before the step, however indirectly. */
function blockersOf(outline: Outline, step: UpcomingStep): NodeStatus[] {
  const { tree } = outline;
  const isUnderWay = (node: NodeStatus): boolean => !hasEnded(node) || !hasEnded(tree.lastAttemptOf(node));
  if (step.owner.type === "Steps") {
    const group = outline.membersOf(step.owner).find((member) => member.type === "StepGroup" && !hasEnded(member));
    return group && !step.name.startsWith(`${group.name}.`) ? outline.membersOf(group).filter(isUnderWay) : [];
  }
  const upcoming = new Map(upcomingIn(outline, step.owner).map(({ name, after }) => [name, after]));
  const before = new Set(step.after);
  for (const name of before) for (const earlier of upcoming.get(name) ?? []) before.add(earlier);
  return [...before].flatMap((name) => tree.named(name) ?? []).filter(isUnderWay);
}

/** `blocker` is the node whose own explanation completes the answer. Unset is the run. */
export function describeDelay(
  outline: Outline,
  step: UpcomingStep,
  now: number,
): { sentences: string[]; blocker: NodeStatus | undefined } {
  const { owner } = step;
  const name = `Step ${outline.label(step)}`;
  const whole = owner === outline.root ? undefined : owner;
  if (hasEnded(owner)) {
    return {
      sentences: [`${name} never started, because ${whole ? `step ${outline.label(whole)}` : "the run"} ended first.`],
      blocker: whole,
    };
  }
  const waited = `${name} has not started: for ${spanOf(owner.startedAt, undefined, now) || "0s"} it has waited for`;
  const blockers = blockersOf(outline, step);
  if (blockers.length > 0) {
    return {
      sentences: [
        `${waited} what comes before it, and now for ${listSome(blockers, (node) => outline.label(node), ", ")}.`,
      ],
      blocker: blockers.find(({ phase }) => phase === "Pending") ?? blockers[0],
    };
  }
  const because = isPaused(outline.run)
    ? ""
    : " Nothing that it depends on is still going, so it waits for a place within a parallelism limit, or for the run to wind down.";
  return { sentences: [`${name} has not started.${because}`], blocker: undefined };
}
