// `progress` is `N/M`: of the M nodes that do work, N have succeeded.
import { isTask, type NodeStatus } from "./stored-run.ts";

export function countsAsWork(node: NodeStatus): boolean {
  return isTask(node) || node.type === "Container";
}

export function progressOf(work: readonly NodeStatus[]): string {
  return `${work.filter(({ phase }) => phase === "Succeeded").length}/${work.length}`;
}

export function addProgress(progress: string | undefined, done: number, total: number): string {
  const [doneBefore, totalBefore] = (progress ?? "").split("/").map(Number);
  return `${(doneBefore || 0) + done}/${(totalBefore || 0) + total}`;
}
