// How an attempt failed, and whose fault that is. For people, a node's message ends with its verdict:
//
//   main: OOMKilled (exit code 137) [fault: User, reason: OOMKilled, rule: Count]
import { shorten } from "../limits.ts";
import type { EndReason, Verdict } from "./node-state.ts";
import type { NodeStatus } from "./stored-run.ts";

export type { Verdict };
export type Fault = Verdict["fault"];

export const POD_DEADLINE_MESSAGE = "Pod was active on the node longer than the specified deadline";

function suffixOf(verdict: Verdict): string {
  const parts = [
    `fault: ${verdict.fault}`,
    `reason: ${verdict.reason}`,
    verdict.permanent && "permanent",
    verdict.neverBegan && "never began",
    verdict.cleanupOnFailure && "written off",
    verdict.rule && `rule: ${verdict.rule}`,
  ];
  return ` [${parts.filter(Boolean).join(", ")}]`;
}

/** How a node records a failure. */
export function endingOfFailure({ phase, evidence, reason, ...failure }: Failure): {
  phase: Failure["phase"];
  message: string;
  verdict: Verdict;
  reason: EndReason | undefined;
} {
  const { fault, permanent, neverBegan, cleanupOnFailure, rule } = failure.verdict;
  const verdict: Verdict = {
    fault,
    reason: failure.verdict.reason.replace(/[\s,\]]+/g, "-") || "Unknown",
    ...(permanent && { permanent }),
    ...(neverBegan && { neverBegan }),
    ...(cleanupOnFailure && { cleanupOnFailure }),
    ...(rule && { rule }),
  };
  return { phase, message: shorten(evidence.trim()) + suffixOf(verdict), verdict, reason };
}

export function verdictOf(node: NodeStatus | undefined): Verdict | undefined {
  return node?.verdict;
}

/** A node's message without its verdict. */
export function evidenceOf({ message = "", verdict }: NodeStatus): string {
  return verdict ? message.slice(0, -suffixOf(verdict).length) : message;
}

/** How an attempt failed. */
export interface Failure {
  readonly phase: "Failed" | "Error";
  readonly evidence: string;
  readonly verdict: Verdict;
  readonly reason?: EndReason | undefined;
}

export function failed(evidence: string, verdict: Verdict): Failure {
  return { phase: "Failed", evidence, verdict };
}

export function errored(evidence: string, verdict: Verdict): Failure {
  return { phase: "Error", evidence, verdict };
}

/** For an attempt that is given up while its pod is alive. */
export function writtenOff(failure: Failure): Failure {
  return { ...failure, verdict: { ...failure.verdict, cleanupOnFailure: true } };
}

/** Why we stop work. */
export interface Stop {
  readonly message: string;
  /** Unset is `Cancelled`. */
  readonly reason?: EndReason | undefined;
}

export function stoppedFailure({ message, reason = "Cancelled" }: Stop): Failure {
  return {
    ...failed(message, { fault: "User", reason: reason === "Timeout" ? "DeadlineExceeded" : "Stopped" }),
    reason,
  };
}
