// `progress` is `N/M`: of the M nodes that do work, N have succeeded.
import { hasEnded, isTask, type NodeStatus, type NodeValues, valuesOf } from "./stored-run.ts";

export function countsAsWork(node: NodeStatus): boolean {
  return isTask(node) || node.type === "Container";
}

export function progressOf(work: readonly NodeStatus[]): string {
  return `${work.filter(({ phase }) => phase === "Succeeded").length}/${work.length}`;
}

function parse(progress = ""): [done: number, total: number] {
  const [done, total] = progress.split("/").map(Number);
  return [done || 0, total || 0];
}

export function addProgress(progress: string | undefined, done: number, total: number): string {
  const [doneBefore, totalBefore] = parse(progress);
  return `${doneBefore + done}/${totalBefore + total}`;
}

/** Whether the node speaks for itself in the totals: it has work, or has ended without any. */
export function isCounted(node: NodeStatus | undefined): boolean {
  return node !== undefined && (hasEnded(node) || parse(node.progress)[1] > 0);
}

/** Whether a client has resumed this Suspend node, and the engine has yet to count that and go on from its answers. */
export function isNewlyResumed({ phase, progress }: NodeStatus): boolean {
  return phase === "Succeeded" && progress !== "1/1";
}

/** Until all items of a loop are counted, their group has an input of this name: `N/M`, for N of its M items. */
function itemCountName(loop: string): string {
  return `${loop}.items`;
}

function itemCountIn({ inputs }: NodeStatus, loop: string): [counted: number, all: number] {
  return parse(inputs?.parameters?.find(({ name }) => name === itemCountName(loop))?.value);
}

export function awaitedItemsOf(group: NodeStatus, loop: string): number {
  const [counted, all] = itemCountIn(group, loop);
  return all - counted;
}

/** How many items of the loop have no node, if `started` have one. */
export function unstartedItemsOf(group: NodeStatus, loop: string, started: number): number {
  return Math.max(0, itemCountIn(group, loop)[1] - started);
}

export function withItemCount(
  { inputs }: NodeStatus,
  loop: string,
  counted: number,
  all: number,
): NodeValues | undefined {
  const name = itemCountName(loop);
  const others = inputs?.parameters?.filter((each) => each.name !== name) ?? [];
  return valuesOf(counted === all ? others : [...others, { name, value: `${counted}/${all}` }]);
}
