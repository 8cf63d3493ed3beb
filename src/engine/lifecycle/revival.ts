// A run with no phase but with nodes has been retried by hand, or resubmitted with its results, and goes on from there.
import { LABEL } from "../keys.ts";
import { countsAsWork, progressOf } from "../status/progress.ts";
import { assignChanges, type RunRecord } from "../status/record.ts";
import { hasEnded, isHeldBack, type NodeStatus, stepNameOf } from "../status/stored-run.ts";

export function revive(record: RunRecord): void {
  const { nodes, phase } = record.status;
  if (phase) return;
  record.update({ finishedAt: undefined });
  record.setCondition("Completed", undefined);
  if (!nodes) return;
  if (record.run.metadata.labels?.[LABEL.resubmittedFrom]) dropPlaceholders(record, nodes);
  const all = Object.values(nodes);
  recountProgress(record, all);
  forgetFormerPass(record, all);
}

/** New parameters reach the steps through the inputs of what goes on, and a daemon must become ready anew. */
function forgetFormerPass(record: RunRecord, nodes: readonly NodeStatus[]): void {
  const open = new Set(nodes.filter((node) => isHeldBack(node) || isReopened(node)));
  const steps = new Set(Array.from(open, stepNameOf));
  for (const node of nodes.filter((each) => steps.has(stepNameOf(each)))) {
    const changes = { daemoned: undefined, podIP: undefined, ...(open.has(node) && { inputs: undefined }) };
    if (assignChanges(node, changes)) record.nodeChanged(node.id);
  }
}

function isReopened(node: NodeStatus): boolean {
  return !hasEnded(node) && !countsAsWork(node);
}

/** `argo resubmit --memoized` leaves a blank Pending node for all that is to be done again. */
function dropPlaceholders(record: RunRecord, nodes: Record<string, NodeStatus>): void {
  const blank = Object.values(nodes).filter((node) => node.phase === "Pending" && !node.message && !isHeldBack(node));
  for (const node of blank) {
    if (countsAsWork(node) || node.type === "Skipped") delete nodes[node.id];
    else assignChanges(node, { phase: "Running", finishedAt: undefined, outputs: undefined });
    record.nodeChanged(node.id);
  }
  for (const node of blank.length > 0 ? Object.values(nodes) : []) {
    if (node.children?.every((id) => id in nodes) ?? true) continue;
    node.children = node.children?.filter((id) => id in nodes);
    record.nodeChanged(node.id);
  }
}

/** A node's name starts with the names of those that contain it. */
function recountProgress(record: RunRecord, nodes: readonly NodeStatus[]): void {
  const reopened = nodes.filter(isReopened);
  const work = nodes.filter((node) => countsAsWork(node) && !isHeldBack(node));
  const inside = new Map<string, NodeStatus[]>(reopened.map(({ name }) => [name, []]));
  for (const node of work) {
    for (const { index } of node.name.matchAll(/[.[(]/g)) inside.get(node.name.slice(0, index))?.push(node);
  }
  for (const node of reopened) {
    if (assignChanges(node, { progress: progressOf(inside.get(node.name) ?? []) })) record.nodeChanged(node.id);
  }
  record.update({ progress: progressOf(work) });
}
