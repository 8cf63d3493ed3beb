// What a step's failed attempts add up to.
import type { NodeStatus } from "../status/stored-run.ts";
import { timeOf } from "../status/time.ts";
import type { Variables } from "../variables/scope.ts";
import { evidenceOf, verdictOf } from "../verdict/verdict.ts";

/** Whether a failed attempt is charged to `disruptionLimit`, and not to `retryStrategy.limit`. */
export function isDisruption(attempt: NodeStatus): boolean {
  const verdict = verdictOf(attempt);
  return verdict?.rule === undefined ? verdict?.fault === "System" : verdict.rule === "Ignore";
}

export function countAttempts(failed: readonly NodeStatus[]): { retries: number; disruptions: number } {
  const disruptions = failed.filter(isDisruption).length;
  return { retries: failed.length - disruptions, disruptions };
}

/** The variables of the attempt that follows these, and of the expression that decides on it. */
export function attemptVariables(failed: readonly NodeStatus[], hasStrategy: boolean): Variables {
  const { retries, disruptions } = countAttempts(failed);
  const variables: Variables = new Map([["disruptions", String(disruptions)]]);
  if (!hasStrategy) return variables;
  const last = failed.at(-1);
  const verdict = verdictOf(last);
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
