// Whether a failed attempt gets a successor, on which budget, and when.
import { extendScope } from "../../../expression/layers.ts";
import type { Scope } from "../../../expression/scope.ts";
import { prefixError } from "../../../model/errors.ts";
import type { RetryStrategy } from "../../../model/manifest/schema/template.ts";
import {
  backoffMessage,
  MAX_DURATION_MESSAGE,
  NO_RETRIES_MESSAGE,
  shutdownMessage,
} from "../../../model/run/messages.ts";
import type { EndReason } from "../../../model/run/node-state.ts";
import { hasPod, isTask, type NodeStatus } from "../../../model/run/stored-run.ts";
import { timeOf } from "../../../model/time.ts";
import { holds, resolveDurationMs, resolveInteger } from "../../scope/resolve.ts";
import { type Attempt, attemptVariables, countAttempts, isDisruption } from "./history.ts";

const EXPRESSION_MESSAGE = "retryStrategy.expression evaluated to false";
/** A template with no pod can fail without taking any time, and would then be retried in a tight loop. */
const MIN_COMPOSITE_ATTEMPT_MS = 1000;

/** What `retryPolicy: OnTransientError` looks for in a node's message. */
const TRANSIENT_PHRASES = [
  "i/o timeout",
  "connection timed out",
  "connection reset by peer",
  "connect: connection refused",
  "net/http: TLS handshake timeout",
  "Connection closed by foreign host",
  "invalid connection",
  "http2: client connection lost",
  "http2: server sent GOAWAY and closed the connection",
  "unexpected error when reading response body",
  "stream error when reading response body",
  "request did not complete within requested timeout",
  "client rate limiter Wait returned an error",
  "etcdserver: leader changed",
  "etcdserver: request timed out",
  "etcdserver: too many requests",
  "upper: no more rows in",
];

export interface RetryRules {
  readonly strategy: RetryStrategy | undefined;
  readonly disruptionLimit: number;
  readonly shutdown: string | undefined;
  readonly scope: Scope;
  /** When `backoff.maxDuration` is over, or Infinity. May throw a `TemplateError`. */
  readonly endsAt: () => number;
}

export type Decision =
  { retryAt: number; message?: string } | { stop: string | undefined; reason?: EndReason | undefined };

function passOn({ message, endReason }: NodeStatus): Decision {
  return { stop: message, reason: endReason };
}

/** `failed` holds every attempt so far. */
export function decideRetry(failed: readonly Attempt[], rules: RetryRules, now: number): Decision {
  const attempt = failed.at(-1);
  if (!attempt) return { retryAt: now };
  const { node: last, verdict } = attempt;
  // A task with no verdict has an error in its template, or was failed by hand. Another attempt would not help.
  const isFinal = isTask(last) && (!verdict || verdict.rule === "FailIndex" || verdict.rule === "FailJob");
  if (isFinal) return passOn(last);
  if (now >= rules.endsAt()) return { stop: MAX_DURATION_MESSAGE, reason: "MaxDuration" };
  // What was decided stands, whatever its tags would give now.
  if (last.retryAt !== undefined && !rules.shutdown) return { retryAt: last.retryAt };
  if (isDisruption(attempt)) return decideReplacement(attempt, failed, rules, now);
  if (!rules.strategy || verdict?.permanent) return passOn(last);
  return decideUserRetry(attempt, failed, { ...rules, strategy: rules.strategy });
}

function decideReplacement(
  { node: last, verdict, retryAfter = 0 }: Attempt,
  failed: readonly Attempt[],
  rules: RetryRules,
  now: number,
): Decision {
  // Work that may have begun is never repeated unasked.
  if (!verdict?.neverBegan && verdict?.rule !== "Ignore") {
    if (!rules.strategy || limitOf(rules) === 0) return passOn(last);
    if (rules.shutdown) return { stop: shutdownMessage(rules.shutdown), reason: "Shutdown" };
    if (!expressionAgrees(failed, rules)) return { stop: EXPRESSION_MESSAGE };
  }
  if (countAttempts(failed).disruptions <= rules.disruptionLimit) return { retryAt: Math.max(now, retryAfter) };
  return {
    stop: `No more replacements left: disruptionLimit is ${rules.disruptionLimit}`,
    reason: "NoReplacementsLeft",
  };
}

function decideUserRetry(
  { node: last, retryAfter = 0 }: Attempt,
  failed: readonly Attempt[],
  rules: RetryRules & { strategy: RetryStrategy },
): Decision {
  const { retries } = countAttempts(failed);
  if (rules.shutdown) return { stop: shutdownMessage(rules.shutdown), reason: "Shutdown" };
  if (!policyCovers(rules.strategy, last)) return passOn(last);
  if (retries > limitOf(rules)) return { stop: NO_RETRIES_MESSAGE, reason: "NoRetriesLeft" };
  if (!expressionAgrees(failed, rules)) return { stop: EXPRESSION_MESSAGE };

  const finishedAt = timeOf(last.finishedAt) ?? 0;
  const waitMs = Math.max(backoffMs(retries, rules), retryAfter - finishedAt);
  const retryAt = finishedAt + waitMs;
  if (retryAt > rules.endsAt()) {
    return { stop: "Backoff would exceed max duration limit" };
  }
  const earliest = hasPod(last) ? 0 : (timeOf(last.startedAt) ?? 0) + MIN_COMPOSITE_ATTEMPT_MS;
  const message = waitMs > 0 ? backoffMessage(waitMs) : undefined;
  return { retryAt: Math.max(retryAt, earliest), message };
}

function limitOf({ strategy, scope }: RetryRules): number {
  return strategy?.limit === undefined ? Infinity : resolveInteger("retryStrategy.limit", strategy.limit, scope);
}

function policyCovers({ retryPolicy, expression }: RetryStrategy, { phase, message = "" }: NodeStatus): boolean {
  switch (retryPolicy ?? (expression === undefined ? "OnFailure" : "Always")) {
    case "Always":
      return true;
    case "OnFailure":
      return phase === "Failed";
    case "OnError":
      return phase === "Error";
    case "OnTransientError":
      return TRANSIENT_PHRASES.some((phrase) => message.includes(phrase));
  }
}

function expressionAgrees(failed: readonly Attempt[], { strategy, scope }: RetryRules): boolean {
  const expression = strategy?.expression;
  if (expression === undefined) return true;
  // As in Argo, `retries` here is that of the attempt that has just failed.
  const variables = attemptVariables(failed, true).set("retries", String(countAttempts(failed.slice(0, -1)).retries));
  return prefixError("retryStrategy.expression", () => holds(expression, extendScope(scope, variables)));
}

/** The wait after the user's `failures`-th failure. */
function backoffMs(failures: number, { strategy, scope }: RetryRules): number {
  const { duration, factor, cap } = strategy?.backoff ?? {};
  if (duration === undefined) return 0;
  const growth = factor === undefined ? 1 : Math.max(1, resolveInteger("retryStrategy.backoff.factor", factor, scope));
  const waitMs = resolveDurationMs("retryStrategy.backoff.duration", duration, scope) * growth ** (failures - 1);
  const capMs = cap === undefined ? Infinity : resolveDurationMs("retryStrategy.backoff.cap", cap, scope);
  return Math.min(waitMs || 0, capMs, Number.MAX_SAFE_INTEGER);
}
