// What a step's failed attempts add up to.
import type { Variables } from "../../../expression/layers.ts";
import { isInAttemptBelow } from "../../../model/run/node-tree.ts";
import { hasOwnError, isFailure, isTask, type NodeStatus } from "../../../model/run/stored-run.ts";
import { evidenceOf, type Verdict, verdictOf } from "../../../model/run/verdict.ts";
import { timeOf } from "../../../model/time.ts";
import type { NodeTable } from "../../state/node-table.ts";

export interface Attempt {
  readonly node: NodeStatus;
  readonly verdict: Verdict | undefined;
  /** Until then a server has asked to be left alone. */
  readonly retryAfter?: number;
}

/** A steps or DAG template was disrupted if each step that failed in it was, and had no budget of its own for that. */
export function attemptOf(node: NodeStatus, nodes: NodeTable): Attempt {
  if (isTask(node) || !isFailure(node.phase)) return { node, verdict: verdictOf(node), retryAfter: node.retryAfter };
  const steps = failedSteps(node, nodes);
  const verdicts = steps.map(verdictOf);
  // One that never began, or that a rule ignores, has used up its own replacements.
  const wasDisrupted = verdicts.every((verdict) => verdict?.fault === "System" && !verdict.neverBegan && !verdict.rule);
  const reason = wasDisrupted ? verdicts.at(-1)?.reason : undefined;
  const retryAfter = steps.reduce((latest, step) => Math.max(latest, step.retryAfter ?? 0), 0);
  return { node, verdict: reason === undefined ? undefined : { fault: "System", reason }, retryAfter };
}

/** The failures that arose inside a template, as opposed to those that were passed up or were made good. */
function failedSteps(template: NodeStatus, nodes: NodeTable): NodeStatus[] {
  const inside = new Set([template]);
  for (const { children } of inside) {
    for (const next of nodes.withIds(children)) {
      if (next.name.startsWith(template.name) && !next.nodeFlag?.hooked) inside.add(next);
    }
  }
  const isOrigin = (step: NodeStatus): boolean =>
    isTask(step) || ["Retry", "Skipped"].includes(step.type) || hasOwnError(step);
  return [...inside]
    .filter((step) => !isInAttemptBelow(template, step))
    .map((step) => nodes.replacementChain(step.name).at(-1) ?? step)
    .filter((step) => isFailure(step.phase) && isOrigin(step));
}

/** Whether a failed attempt is charged to `disruptionLimit`, and not to `retryStrategy.limit`. */
export function isDisruption({ verdict }: Attempt): boolean {
  return verdict?.rule === undefined ? verdict?.fault === "System" : verdict.rule === "Ignore";
}

export function countAttempts(failed: readonly Attempt[]): { retries: number; disruptions: number } {
  const disruptions = failed.filter(isDisruption).length;
  return { retries: failed.length - disruptions, disruptions };
}

/** The variables of the attempt that follows these, and of the expression that decides on it. */
export function attemptVariables(failed: readonly Attempt[], hasStrategy: boolean): Variables {
  const { retries, disruptions } = countAttempts(failed);
  const variables: Variables = new Map([["disruptions", String(disruptions)]]);
  if (!hasStrategy) return variables;
  const { node: last, verdict } = failed.at(-1) ?? {};
  const durationMs = (timeOf(last?.finishedAt) ?? 0) - (timeOf(last?.startedAt) ?? 0);
  return variables
    .set("retries", String(retries))
    .set("lastRetry.exitCode", last ? (last.outputs?.exitCode ?? "-1") : "0")
    .set("lastRetry.status", last?.phase ?? "")
    .set("lastRetry.duration", String(Math.round(durationMs / 1000)))
    .set("lastRetry.message", last ? evidenceOf(last) : "")
    .set("lastRetry.fault", last ? (verdict?.fault ?? "Unknown") : "")
    .set("lastRetry.reason", verdict?.reason ?? "");
}
