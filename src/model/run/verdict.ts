// A verdict is stored as the end of its node's message, since other clients drop status fields that they do not know:
//
//   main: OOMKilled (exit code 137) [fault: User, reason: OOMKilled, rule: Count]
import { shorten } from "../limits.ts";
import { isTask, type NodeStatus } from "./stored-run.ts";

export type Fault = "User" | "System" | "Unknown";
export type PolicyAction = "Count" | "FailIndex" | "FailJob" | "Ignore";

export interface Verdict {
  readonly fault: Fault;
  /** One word, mostly Kubernetes' own. */
  readonly reason: string;
  /** Trying again would give the same. */
  readonly permanent?: boolean;
  /** Nothing of the attempt can have run, so that replacing it repeats nothing. */
  readonly neverBegan?: boolean;
  /** The attempt was written off while its pod was alive, so the pod must be removed whatever `podGC` says. */
  readonly cleanupOnFailure?: boolean;
  /** What the matching `podFailurePolicy` rule asks for. */
  readonly rule?: PolicyAction;
}

export const POD_DEADLINE_MESSAGE = "Pod was active on the node longer than the specified deadline";

const SUFFIX =
  / ?\[fault: (User|System|Unknown), reason: ([^\s,\]]+)(, permanent)?(, never began)?(, written off)?(?:, rule: (Count|FailIndex|FailJob|Ignore))?\]$/;

export function withVerdict(evidence: string, verdict: Verdict): string {
  const parts = [
    `fault: ${verdict.fault}`,
    `reason: ${verdict.reason.replace(/[\s,\]]+/g, "-") || "Unknown"}`,
    verdict.permanent && "permanent",
    verdict.neverBegan && "never began",
    verdict.cleanupOnFailure && "written off",
    verdict.rule && `rule: ${verdict.rule}`,
  ];
  return `${shorten(evidence.trim())} [${parts.filter(Boolean).join(", ")}]`;
}

export function verdictOf(node: NodeStatus | undefined): Verdict | undefined {
  const match = node && isTask(node) ? SUFFIX.exec(node.message ?? "") : null;
  if (!match) return undefined;
  const [, fault, reason = "", permanent, neverBegan, writtenOff, rule] = match;
  return {
    fault: fault as Fault,
    reason,
    permanent: permanent !== undefined,
    neverBegan: neverBegan !== undefined,
    cleanupOnFailure: writtenOff !== undefined,
    rule: rule as PolicyAction | undefined,
  };
}

/** A node's message without its verdict. */
export function evidenceOf(node: NodeStatus): string {
  return (node.message ?? "").replace(SUFFIX, "");
}

/** How an attempt failed. */
export interface Failure {
  readonly phase: "Failed" | "Error";
  readonly evidence: string;
  readonly verdict: Verdict;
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

/** The failure of work that we stopped. A stopped pod records only `why`, so a deadline is known by its wording. */
export function stoppedFailure(why: string): Failure {
  return failed(why, { fault: "User", reason: why === POD_DEADLINE_MESSAGE ? "DeadlineExceeded" : "Stopped" });
}
