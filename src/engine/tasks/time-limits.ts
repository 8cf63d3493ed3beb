// The time limits of a node. Those that a tag gave are recorded, since it may give another value in a replay.
import { hasTag } from "../../model/manifest/rules/tags.ts";
import type { NodeStatus } from "../../model/run/stored-run.ts";
import { timeOf } from "../../model/time.ts";
import type { Invocation } from "../context/frame.ts";
import { resolveDurationMs, resolveInteger } from "../scope/resolve.ts";
import type { NodeTable } from "../state/node-table.ts";

/** Each is Infinity where there is no limit. */
export interface TimeLimits {
  readonly timeoutAt: number;
  readonly pendingTimeoutAt: number;
  readonly startGracePeriodMs: number;
}

export const NO_LIMITS: TimeLimits = { timeoutAt: Infinity, pendingTimeoutAt: Infinity, startGracePeriodMs: Infinity };

/** `written` are the fields, as the manifest has them, that `evaluate` reads. */
export function limitsOf(
  nodes: NodeTable,
  node: NodeStatus,
  written: readonly (string | number | undefined)[],
  evaluate: () => Partial<TimeLimits>,
): TimeLimits {
  if (node.limits) return { ...NO_LIMITS, ...node.limits };
  const limits = evaluate();
  if (written.some((field) => typeof field === "string" && hasTag(field))) {
    // JSON has no Infinity.
    nodes.update(node, { limits: Object.fromEntries(Object.entries(limits).filter(([, limit]) => limit < Infinity)) });
  }
  return { ...NO_LIMITS, ...limits };
}

/** Of a task that has no pod to enforce them. */
export function podlessLimitsOf({ frame, template, scope }: Invocation, node: NodeStatus): TimeLimits {
  const { timeout, pendingTimeout, activeDeadlineSeconds: seconds } = template;
  return limitsOf(frame.run.nodes, node, [timeout, pendingTimeout, seconds], () => {
    const startedAt = timeOf(node.startedAt) ?? 0;
    const allowedMs = Math.min(
      timeout === undefined ? Infinity : resolveDurationMs("timeout", timeout, scope),
      seconds === undefined ? Infinity : resolveInteger("activeDeadlineSeconds", seconds, scope) * 1000,
    );
    // A suspended step is never Pending.
    const isLimited = pendingTimeout && !template.suspend;
    const pendingMs = isLimited ? resolveDurationMs("pendingTimeout", pendingTimeout, scope) : Infinity;
    return { timeoutAt: startedAt + allowedMs, pendingTimeoutAt: startedAt + Math.min(allowedMs, pendingMs) };
  });
}
