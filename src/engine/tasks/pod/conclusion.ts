// How an attempt whose pod has done its work ends.
import type { Capture } from "../../../model/children/capture.ts";
import type { Pod } from "../../../model/children/child.ts";
import {
  hasFinished,
  isAlive,
  isBeingEnded,
  isHelper,
  isPending,
  mainTermination,
  onlyHelpersRun,
  strandedMembers,
  workTermination,
} from "../../../model/children/pod-facts.ts";
import { MAIN_CONTAINER } from "../../../model/keys.ts";
import { failed, type Failure, type Stop, stoppedFailure, writtenOff } from "../../../model/run/verdict.ts";
import { timeOf } from "../../../model/time.ts";
import { judgeEnd, withoutInventedExits } from "../../verdict/end.ts";
import { applyFailurePolicy } from "../../verdict/failure-policy.ts";
import { assessStart } from "../../verdict/start.ts";
import type { TaskEnd } from "../task.ts";
import type { Evidence } from "./contract.ts";
import { outputsOf, storedArtifacts } from "./outputs.ts";
import type { PodPlan } from "./plan.ts";

/** A daemon's work is to stay up, so any end of its own is a failure. */
const DAEMON_EXITED: Failure = failed("the daemon exited with code 0 while it was still needed", {
  fault: "User",
  reason: "DaemonExited",
});

/** Whether the pod has ended, or its work has and only sidecars keep it running. */
export function isWorkOver(pod: Pod): boolean {
  if (!isAlive(pod)) return true;
  // A pod that is being ended is judged once it has, when all the evidence is in.
  if (isBeingEnded(pod) || !workTermination(pod)) return false;
  const statuses = pod.status.containerStatuses ?? [];
  // A helper that has not started holds the outputs up. That is a start problem like any other, with its grace period.
  if (isPending(pod) && statuses.some((container) => isHelper(container) && container.state?.waiting)) return false;
  return statuses.some(({ state }) => !state?.terminated);
}

/** Whether `main` got a signal whose reason the pod will show in a moment, when our helpers have ended too. */
export function awaitsReason(pod: Pod, capture: Capture | undefined): boolean {
  // SIGKILL takes the wrapper with it, and so leaves no report.
  const main = mainTermination(pod);
  const wasKilled = capture !== undefined && !capture.wrapped && main?.exitCode === 137 && main.reason === "Error";
  return (wasKilled || Boolean(capture?.wrapped?.terminated)) && !hasFinished(pod) && onlyHelpersRun(pod);
}

export function conclude(plan: PodPlan, { pod, capture, deletion, podEvents, stopReason }: Evidence): TaskEnd {
  const { template, repository } = plan;
  const end = workTermination(pod);
  const main = mainTermination(pod);
  const isMainStranded = strandedMembers(pod).has(MAIN_CONTAINER);
  const values = end && main && !isMainStranded ? outputsOf(plan, main.exitCode, capture) : undefined;
  const stored = end && storedArtifacts(pod, capture, repository, template.outputs?.artifacts ?? []);
  const outputs = stored?.artifacts ? { ...values?.outputs, artifacts: stored.artifacts } : values?.outputs;
  const result = { outputs, finishedAt: timeOf(end?.finishedAt), retryAfterMs: values?.retryAfterMs };
  const missing = values?.failure ?? stored?.failure;

  const judged = judgeEnd({ pod, deletion, wrapped: capture?.wrapped, podEvents }) ?? daemonEnd(plan, stopReason);
  if (judged) {
    const failure = attribute(plan, pod, judged, stopReason);
    // A daemon that has lost one container still runs the others, and must be gone before it is tried again.
    return { ...result, outputsProblem: missing?.evidence, ...(isAlive(pod) && !end ? writtenOff(failure) : failure) };
  }
  const doubt =
    podEvents?.readError &&
    `its pod's Events, which would tell of an eviction, could not be read: ${podEvents.readError}`;
  return { ...result, ...(missing ?? { phase: "Succeeded", message: values?.note ?? unstartedSidecar(pod) ?? doubt }) };
}

function daemonEnd({ template }: PodPlan, stopReason: Stop | undefined): Failure | undefined {
  if (!template.daemon) return undefined;
  return stopReason === undefined ? DAEMON_EXITED : stoppedFailure(stopReason);
}

/** The work is done, and is not repeated for this. */
function unstartedSidecar(pod: Pod): string | undefined {
  const { problem, message } = assessStart(pod);
  return problem && `a sidecar was not running: ${message}`;
}

/** A deletion or a deadline that we brought about is no disruption, and no matter for the failure policy. */
export function stoppedByCause(failure: Failure, stopReason: Stop | undefined): Failure | undefined {
  const { reason } = failure.verdict;
  if (reason === "Stopped") return failure;
  const isOurs = stopReason !== undefined && (reason === "PodDeleted" || reason === "DeadlineExceeded");
  return isOurs ? stoppedFailure(stopReason) : undefined;
}

function attribute(plan: PodPlan, pod: Pod, failure: Failure, stopReason: Stop | undefined): Failure {
  return (
    stoppedByCause(failure, stopReason) ?? applyFailurePolicy(plan.failurePolicy, withoutInventedExits(pod), failure)
  );
}
