// Executes a Job. Its counts are not stored: a replay finds them again in the nodes of its attempts.
import { MAX_NODES, shorten } from "../../model/limits.ts";
import type { DefaultedJobSpec } from "../../model/manifest/workloads/job-schema.ts";
import { reasonOfJobFailure } from "../../model/run/messages.ts";
import { type Outcome, runConditionOf } from "../../model/run/stored-run.ts";
import { timeOf } from "../../model/time.ts";
import type { RunContext } from "../context/frame.ts";
import type { Place } from "../state/node-table.ts";
import { JobAttempts } from "./attempts.ts";
import { Indexes, poolOf, type Starter } from "./starters.ts";
import { COMPLETE_MESSAGE } from "./tally.ts";

/** Holds the reason while the other pods stop, as on a Job, so that nothing that happens meanwhile replaces it. */
const FAILURE_TARGET = "FailureTarget";

export function runJob(run: RunContext, job: DefaultedJobSpec, place: Place, done: (outcome: Outcome) => void): void {
  const { workQueue, nodes, record, work } = run;
  const root = nodes.ensure(place, { type: "DAG", phase: "Running" });
  const deadlineAt =
    (timeOf(record.status.startedAt) ?? workQueue.now) + (job.activeDeadlineSeconds ?? Infinity) * 1000;
  let failure = runConditionOf(record.status, FAILURE_TARGET)?.message;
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
  const fail = (message: string): void => {
    failure = shorten(message);
    record.setCondition(FAILURE_TARGET, { status: "True", message: failure });
    work.cancel({ message: `stopped, because the Job failed with ${reasonOfJobFailure(failure)}` });
  };
  const proceed = (): void => {
    const wait = starter.hasWork() ? attempts.wait : undefined;
    nodes.update(root, { message: wait?.message });
    review.wakeAt(Math.min(wait?.until ?? Infinity, deadlineAt));
    if (!wait) starter.startDue();
  };
  // In the serial stage, so that every attempt that has ended is counted before anything follows from the counts.
  const review = workQueue.item(() => {
    if (isDone) return;
    const { tally } = attempts;
    const found = failure ?? tally.failure(!work.cause && workQueue.now >= deadlineAt);
    if (found !== undefined) fail(found);
    else if (tally.isComplete) return finish({ phase: "Succeeded", message: COMPLETE_MESSAGE });
    else if (nodes.size > MAX_NODES) fail(`TooManyPods: the run has over ${MAX_NODES} nodes`);
    if (!work.cause) return proceed();
    nodes.update(root, { message: undefined });
    if (tally.active === 0) finish({ phase: "Failed", message: failure ?? work.cause.summary });
  }, "serial");

  const attempts = new JobAttempts(run, job, root, review.wake);
  const starter: Starter = job.completionMode === "Indexed" ? new Indexes(attempts) : poolOf(attempts);
  const stopListening = work.listen(review.wake);
  if (failure !== undefined) fail(failure);
  starter.replay();
  review.wake();
}
