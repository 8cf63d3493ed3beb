// Executes a Job. Its counts are not stored: a replay finds them again in the nodes of its attempts.
import { MAX_NODES, shorten } from "../../model/limits.ts";
import type { DefaultedJobSpec } from "../../model/manifest/workloads/job-schema.ts";
import type { Outcome } from "../../model/run/stored-run.ts";
import { timeOf } from "../../model/time.ts";
import type { RunContext } from "../context/frame.ts";
import type { Place } from "../state/node-table.ts";
import { JobAttempts } from "./attempts.ts";
import { Indexes, poolOf, type Starter } from "./starters.ts";
import { COMPLETE_MESSAGE, jobFailure, type JobFailure } from "./tally.ts";

/** These show the reason while the other pods stop, as on a Job. */
const FAILURE_TARGET = "FailureTarget";
const SUCCESS_CRITERIA_MET = "SuccessCriteriaMet";

export function runJob(run: RunContext, job: DefaultedJobSpec, place: Place, done: (outcome: Outcome) => void): void {
  const { workQueue, nodes, record, work } = run;
  const root = nodes.ensure(place, { type: "DAG", phase: "Running" });
  let isDone = false;

  const finish = (outcome: Outcome): void => {
    isDone = true;
    stopListening();
    review.wakeAt(undefined);
    // An index that was waiting for its next attempt is still open.
    const cutShort = { phase: "Failed", message: work.cause?.message } as const;
    for (const index of nodes.withIds(root.children)) nodes.end(index, attempts.root, cutShort);
    nodes.end(root, undefined, outcome);
    done(outcome);
  };
  const fail = ({ reason, message }: JobFailure): void => {
    if (!record.status.jobFailure) {
      record.update({ jobFailure: { reason, message: shorten(message) } });
      record.setCondition(FAILURE_TARGET, { status: "True", message: shorten(message) });
    }
    work.cancel({ message: `stopped, because the Job failed with ${reason}` });
  };
  const succeed = (message: string): void => {
    if (!record.status.jobSuccess) {
      record.update({ jobSuccess: message });
      record.setCondition(SUCCESS_CRITERIA_MET, { status: "True", message });
    }
    work.cancel({ message: "stopped, because the Job has met its successPolicy" });
  };
  const proceed = (): void => {
    if (attempts.isSuspended) return nodes.show(root, undefined, undefined);
    const wait = starter.hasWork() ? attempts.wait : undefined;
    nodes.show(root, wait?.message, wait && { for: "backoff", until: wait.until });
    review.wakeAt(Math.min(wait?.until ?? Infinity, deadlineAt));
    if (!wait) starter.startDue();
  };
  // In the serial stage, so that every attempt that has ended is counted before anything follows from the counts.
  const review = workQueue.item(() => {
    if (isDone) return;
    const { tally } = attempts;
    const isPastDeadline = !work.cause && workQueue.now >= deadlineAt;
    const found = record.status.jobSuccess ? undefined : (record.status.jobFailure ?? tally.failure(isPastDeadline));
    const success = record.status.jobSuccess ?? tally.earlySuccess;
    if (found !== undefined) fail(found);
    else if (success !== undefined) succeed(success);
    else if (tally.isComplete(work.cause !== undefined))
      return finish({ phase: "Succeeded", message: COMPLETE_MESSAGE });
    else if (nodes.size > MAX_NODES) fail(jobFailure("TooManyPods", `the run has over ${MAX_NODES} nodes`));
    if (!work.cause) return proceed();
    nodes.show(root, undefined, undefined);
    if (tally.active > 0) return;
    if (record.status.jobSuccess) return finish({ phase: "Succeeded", message: record.status.jobSuccess });
    const { message = work.cause.summary } = record.status.jobFailure ?? {};
    finish({ phase: "Failed", message, reason: record.status.jobFailure ? undefined : work.cause.reason });
  }, "serial");

  const attempts = new JobAttempts(run, job, root, review.wake);
  const deadlineAt = activeSince(run, attempts.isSuspended) + (job.activeDeadlineSeconds ?? Infinity) * 1000;
  const starter: Starter = job.completionMode === "Indexed" ? new Indexes(attempts) : poolOf(attempts);
  const stopListening = work.listen(review.wake);
  if (record.status.jobFailure) fail(record.status.jobFailure);
  if (record.status.jobSuccess) succeed(record.status.jobSuccess);
  starter.replay();
  review.wake();
}

/** As in Kubernetes, the deadline does not count while the Job is suspended, and starts anew when it is resumed. */
function activeSince({ record, workQueue }: RunContext, isSuspended: boolean): number {
  const wasSuspended = record.status.jobActiveSince === "suspended";
  if (isSuspended !== wasSuspended) record.update({ jobActiveSince: isSuspended ? "suspended" : workQueue.now });
  const since = record.status.jobActiveSince ?? timeOf(record.status.startedAt) ?? workQueue.now;
  return since === "suspended" ? Infinity : since;
}
