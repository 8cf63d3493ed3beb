// Which nodes' logs a reader means.
import { hasEnded, hasPod, type NodeStatus } from "../../model/run/stored-run.ts";
import { findSteps } from "./find.ts";
import type { Outline } from "./outline.ts";
import { hasComeToRest } from "./teardowns.ts";

export interface LoggerChoice {
  /** Counted from 0, as in the names of nodes. */
  readonly attempt?: number | "last" | undefined;
  readonly container?: string | undefined;
}

/** The attempts of the nearest step around the node that can have several, and which of them holds it. */
export function attemptAround(outline: Outline, node: NodeStatus): { number: number; of: number } {
  for (const each of outline.tree.lineageOf(node)) {
    const attempts = outline.attemptsOf(outline.stepOf(each));
    if (attempts.length > 1 && attempts.includes(each)) return { number: attempts.indexOf(each), of: attempts.length };
    if (outline.tree.isHook(each)) break;
  }
  return { number: 0, of: 1 };
}

/** The pods beneath the step, in order. A container set stands for its members. */
export function loggersOf(
  outline: Outline,
  step: string | undefined,
  { attempt, container }: LoggerChoice,
): NodeStatus[] {
  const nodes = step === undefined ? outline.within() : findSteps(outline, step).flatMap((top) => outline.within(top));
  const isSet = (node: NodeStatus): boolean => outline.tree.membersOf(node).some(({ type }) => type === "Container");
  const isLogger = (node: NodeStatus): boolean =>
    node.type === "Container" ? container === undefined : hasPod(node) && (container !== undefined || !isSet(node));
  return nodes.filter(isLogger).filter((node) => {
    if (attempt === undefined) return true;
    const { number, of } = attemptAround(outline, node);
    return number === (attempt === "last" ? of - 1 : attempt);
  });
}

export function isOver(outline: Outline, step: string | undefined): boolean {
  if (hasComeToRest(outline.run)) return true;
  const nodes = step === undefined ? [] : findSteps(outline, step);
  // A name that is not a step's own may yet fit more nodes: a loop's later items, or a template's next use.
  const isExact = nodes.every(
    ({ id, displayName }) => id === step || (displayName !== undefined && step?.endsWith(displayName)),
  );
  return (
    nodes.length > 0 && isExact && nodes.every((node) => hasEnded(node) && hasEnded(outline.tree.lastAttemptOf(node)))
  );
}
