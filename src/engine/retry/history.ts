// What a step's failed attempts add up to.
import type { NodeTable } from "../status/node-table.ts";
import { isFailure, type NodeStatus } from "../status/stored-run.ts";
import { timeOf } from "../status/time.ts";
import type { Variables } from "../variables/scope.ts";
import { evidenceOf, type Verdict, verdictOf } from "../verdict/verdict.ts";

export interface Attempt {
  readonly node: NodeStatus;
  readonly verdict: Verdict | undefined;
}

/** A steps or DAG template was disrupted if nothing in it failed in any other way. */
export function attemptOf(node: NodeStatus, nodes: NodeTable): Attempt {
  if (node.type === "Pod" || !isFailure(node.phase)) return { node, verdict: verdictOf(node) };
  const inside = new Set([node]);
  for (const { children } of inside) {
    for (const next of nodes.withIds(children)) {
      if (next.name.startsWith(node.name) && !next.nodeFlag?.hooked) inside.add(next);
    }
  }
  const causes = [...inside]
    .filter(({ type, phase }) => (type === "Pod" || type === "Skipped") && isFailure(phase))
    .map((leaf) => ({ node: leaf, verdict: verdictOf(leaf) }));
  const reason = causes.every(isDisruption) ? causes.at(-1)?.verdict?.reason : undefined;
  return { node, verdict: reason === undefined ? undefined : { fault: "System", reason } };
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
