// `progress` is `N/M`: of the M nodes that do work, N have succeeded. A step may report its own numbers.
import { hasEnded, isTask, type NodeStatus } from "./stored-run.ts";

export function countsAsWork(node: NodeStatus): boolean {
  return isTask(node) || node.type === "Container";
}

export function progressOf(work: readonly NodeStatus[]): string {
  return `${work.filter(({ phase }) => phase === "Succeeded").length}/${work.length}`;
}

export function parseProgress(progress = ""): [done: number, total: number] {
  const [done, total] = progress.split("/").map(Number);
  return [done || 0, total || 0];
}

/** The last line of what a step has reported. Undefined unless it is a progress. */
export function readProgress(report: string): [done: number, total: number] | undefined {
  const line = report.trim().split("\n").at(-1)?.trim() ?? "";
  const [done, total] = parseProgress(line);
  return /^\d{1,12}\/\d{1,12}$/.test(line) && total > 0 && done <= total ? [done, total] : undefined;
}

export function addProgress(progress: string | undefined, done: number, total: number): string {
  const [doneBefore, totalBefore] = parseProgress(progress);
  return `${doneBefore + done}/${totalBefore + total}`;
}

/** Whether the node speaks for itself in the totals: it has work, or has ended without any. */
export function isCounted(node: NodeStatus | undefined): boolean {
  return node !== undefined && (hasEnded(node) || parseProgress(node.progress)[1] > 0);
}

function itemCountIn({ itemCounts }: NodeStatus, loop: string): { counted: number; all: number } {
  return itemCounts?.find((each) => each.loop === loop) ?? { counted: 0, all: 0 };
}

export function awaitedItemsOf(group: NodeStatus, loop: string): number {
  const { counted, all } = itemCountIn(group, loop);
  return all - counted;
}

/** How many items of the loop have no node, if `started` have one. */
export function unstartedItemsOf(group: NodeStatus, loop: string, started: number): number {
  return Math.max(0, itemCountIn(group, loop).all - started);
}

export function withItemCount(group: NodeStatus, loop: string, counted: number, all: number): NodeStatus["itemCounts"] {
  const others = group.itemCounts?.filter((each) => each.loop !== loop) ?? [];
  const counts = counted === all ? others : [...others, { loop, counted, all }];
  return counts.length > 0 ? counts : undefined;
}
