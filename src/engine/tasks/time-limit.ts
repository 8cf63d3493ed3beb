// The time limits of a task that has no pod to enforce them.
import type { NodeStatus } from "../../model/run/stored-run.ts";
import { failed, type Failure } from "../../model/run/verdict.ts";
import { timeOf } from "../../model/time.ts";
import type { Invocation } from "../context/frame.ts";
import { resolveDurationMs, resolveInteger } from "../scope/resolve.ts";

export const DEADLINE_MESSAGE = "Step exceeded its deadline";
export const TIMED_OUT: Failure = failed(DEADLINE_MESSAGE, { fault: "User", reason: "DeadlineExceeded" });

/** Infinity if there is none. */
export function timeLimitOf({ template, scope }: Invocation, { phase, startedAt }: NodeStatus): number {
  const { timeout, pendingTimeout, activeDeadlineSeconds: seconds } = template;
  const allowedMs = Math.min(
    timeout === undefined ? Infinity : resolveDurationMs("timeout", timeout, scope),
    seconds === undefined ? Infinity : resolveInteger("activeDeadlineSeconds", seconds, scope) * 1000,
    pendingTimeout && phase === "Pending" ? resolveDurationMs("pendingTimeout", pendingTimeout, scope) : Infinity,
  );
  return (timeOf(startedAt) ?? 0) + allowedMs;
}
