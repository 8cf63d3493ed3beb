// A run with no phase but with nodes has been retried by hand, or resubmitted with its results, and goes on from there.
import { isResubmitted, isRetriedByArgo, STEPS_REPEATED, whyStepsAreRepeated } from "../../model/run/generation.ts";
import { enclosingNames, NodeTree } from "../../model/run/node-tree.ts";
import { countsAsWork, progressOf } from "../../model/run/progress.ts";
import {
  hasEnded,
  isFailure,
  isHeldBack,
  isPlaceholder,
  type NodeStatus,
  stepNameOf,
} from "../../model/run/stored-run.ts";
import { timeOf } from "../../model/time.ts";
import { changesUnder } from "../edits/changed-inputs.ts";
import { type Loss, lostOutputs, lostToTeardowns } from "../edits/losses.ts";
import { describeLosses, planRetry, type RetryPlan, type RetryPlanRequest, takenBack } from "../edits/retry-plan.ts";
import { assignChanges, type RunRecord } from "../state/record.ts";

const LEFT_UNFINISHED = "steps that the retry left failed or cut short run again";

export function resetForRetry(record: RunRecord): void {
  const { nodes, phase } = record.status;
  if (phase) return;
  const isByArgo = isRetriedByArgo(record.status);
  record.update({ finishedAt: undefined });
  record.setCondition("Completed", undefined);
  if (isByArgo) record.setCondition(STEPS_REPEATED, undefined);
  if (!nodes) return;
  if (isResubmitted(record.run)) dropPlaceholders(record);
  if (isByArgo) {
    keepDrawnInputs(record);
    // Argo resets only failed pods. A group that was cut short may have none, and must be reset too.
    const takesBackFailures = nodesOf(record).some((node) => isFailure(node.phase));
    resetSteps(record, { takesBackFailures, losses: [...lostOutputs(record.run), ...lostToTeardowns(record.run)] });
  }
  beginGeneration(record);
}

/** Resets these steps and what follows them, before the graph has begun. Returns whether there were any. */
export function repeatSteps(record: RunRecord, losses: readonly Loss[]): boolean {
  const hasChanged = resetSteps(record, { takesBackFailures: false, losses });
  if (hasChanged) beginGeneration(record);
  return hasChanged;
}

function resetSteps(record: RunRecord, request: RetryPlanRequest): boolean {
  if (!request.takesBackFailures && request.losses.length === 0) return false;
  const { run, status } = record;
  const tree = new NodeTree(nodesOf(record));
  const { keptInputs } = changesUnder(run, tree, status.resolvedSpec, timeOf(status.startedAt) ?? 0);
  const plan = planRetry(run, { ...request, keptInputs });
  const reasons = describeLosses(plan.losses);
  if ([...plan.removed, ...plan.reopened].some(({ phase }) => request.takesBackFailures && isFailure(phase))) {
    reasons.push(LEFT_UNFINISHED);
  }
  if (reasons.length === 0) return false;
  applyPlan(record, plan);
  record.warn(STEPS_REPEATED, [whyStepsAreRepeated(status) ?? [], reasons].flat().join("; "));
  return true;
}

/** For the templates that Argo has reopened by itself, which no plan of ours names. */
function keepDrawnInputs(record: RunRecord): void {
  const { run, status } = record;
  const tree = new NodeTree(nodesOf(record));
  const changes = changesUnder(run, tree, status.resolvedSpec, timeOf(status.startedAt) ?? 0);
  for (const [node, keptInputs] of changes.keptInputs) {
    if (isReopened(node) && assignChanges(node, { keptInputs })) record.noteChange(node.id);
  }
}

function applyPlan(record: RunRecord, plan: RetryPlan): void {
  for (const { id } of nodesOf(record)) record.noteChange(id);
  record.update(takenBack(record.run, plan, record.status.startedAt));
}

function nodesOf({ status }: RunRecord): NodeStatus[] {
  return Object.values(status.nodes ?? {});
}

function beginGeneration(record: RunRecord): void {
  const nodes = nodesOf(record);
  recountProgress(record, nodes);
  forgetFormerGeneration(record, nodes);
}

/** New parameters reach the steps through the inputs of what goes on, and a daemon must become ready anew. */
function forgetFormerGeneration(record: RunRecord, nodes: readonly NodeStatus[]): void {
  const open = new Set(nodes.filter((node) => isHeldBack(node) || isReopened(node)));
  const steps = new Set(Array.from(open, stepNameOf));
  for (const node of nodes.filter((each) => steps.has(stepNameOf(each)))) {
    const changes = {
      daemoned: undefined,
      podIP: undefined,
      ...(open.has(node) && { inputs: undefined, itemCounts: undefined }),
    };
    if (assignChanges(node, changes)) record.noteChange(node.id);
  }
}

function isReopened(node: NodeStatus): boolean {
  return !hasEnded(node) && !countsAsWork(node);
}

/** `argo resubmit --memoized` leaves a blank Pending node for all that is to be done again. */
function dropPlaceholders(record: RunRecord): void {
  const blank = nodesOf(record).filter(isPlaceholder);
  if (blank.length === 0) return;
  // What came after a failure that was forgiven, such as a join, was made without that step's outputs.
  const tree = new NodeTree(nodesOf(record));
  const restarted = blank.filter((node) => node.type === "Pod" && !tree.isHook(node) && !tree.wasTriedAgain(node));
  const plan = planRetry(record.run, { takesBackFailures: false, restarted, losses: [] });
  const removed = new Set(plan.removed);
  for (const node of blank) {
    // What it stored is the other run's to delete.
    node.outputs = undefined;
    const isDoneAnew = countsAsWork(node) || node.type === "Skipped" || node.memoizationStatus?.hit;
    if (isDoneAnew) removed.add(node);
    else assignChanges(node, { phase: "Running", finishedAt: undefined, placeholder: undefined });
  }
  applyPlan(record, { ...plan, removed });
}

function recountProgress(record: RunRecord, nodes: readonly NodeStatus[]): void {
  const reopened = nodes.filter(isReopened);
  const work = nodes.filter((node) => countsAsWork(node) && !isHeldBack(node));
  const inside = new Map<string, NodeStatus[]>(reopened.map(({ name }) => [name, []]));
  for (const node of work) for (const name of enclosingNames(node)) inside.get(name)?.push(node);
  for (const node of reopened) {
    if (assignChanges(node, { progress: progressOf(inside.get(node.name) ?? []) })) record.noteChange(node.id);
  }
  record.update({ progress: progressOf(work) });
}
