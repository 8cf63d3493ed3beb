// Which failures matter. A group only passes a failure on, and a DAG has no message of its own.
import { isFailure, isPassedOver, type NodeStatus } from "../../model/run/stored-run.ts";
import { verdictOf } from "../../model/run/verdict.ts";
import { compareTimes } from "../../model/time.ts";
import type { Outline } from "./outline.ts";

export function wasStopped(node: NodeStatus): boolean {
  return verdictOf(node)?.reason === "Stopped";
}

/** A person, or the run itself, which had no more use for the step. */
export type Stopper = "request" | "run";

export function stopperOf(node: NodeStatus): Stopper | undefined {
  const { phase, endReason } = node;
  if (endReason === "ByHand" && phase === "Failed") return "request";
  if (!wasStopped(node)) return undefined;
  return endReason === "Shutdown" || endReason === "Deleted" ? "request" : "run";
}

/** Whether the run went on from it: something around it succeeded, or something after it ran. */
export function wasTolerated(outline: Outline, node: NodeStatus): boolean {
  const { tree } = outline;
  const lineage = tree.lineageOf(node);
  if (lineage.some((each) => tree.isHook(each))) return false;
  const follows = (next: NodeStatus): boolean =>
    !isPassedOver(next) && !next.nodeFlag?.hooked && !tree.lineageOf(next).includes(outline.stepOf(node));
  return lineage.some(({ phase }) => phase === "Succeeded") || tree.next(node).some(follows);
}

/** The failed steps beneath `top`, or in the whole run, that no later attempt replaced. The first real cause leads. */
export function causesIn(outline: Outline, top?: NodeStatus): NodeStatus[] {
  const { tree } = outline;
  const weightOf = (node: NodeStatus): number => {
    if (wasTolerated(outline, node)) return 3;
    if (tree.lineageOf(node).some((each) => tree.isHook(each))) return 2;
    return wasStopped(node) ? 1 : 0;
  };
  return outline
    .within(top)
    .filter((node) => isFailure(node.phase) && outline.isLeaf(node) && !outline.wasReplaced(node, top))
    .map((node) => ({ node, weight: weightOf(node) }))
    .sort((a, b) => a.weight - b.weight || compareTimes(a.node.finishedAt, b.node.finishedAt))
    .map(({ node }) => node);
}
