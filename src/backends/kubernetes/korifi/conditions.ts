// The conditions that Korifi reads, derived from our record of a task.
//
// Korifi's own are only ever added, and only as True: Korifi takes the mere presence of Succeeded or Failed as the end.
import { formatTime } from "../../../expression/time.ts";
import { obstacleTo } from "../../../model/run/messages.ts";
import { isFinal, type NodeStatus, type RunStatus } from "../../../model/run/stored-run.ts";
import { evidenceOf, verdictOf } from "../../../model/run/verdict.ts";
import { wholeSeconds } from "../../../model/time.ts";
import { endingOf, recordOf, type StoredTask, type TaskCondition, trueCondition } from "./stored-task.ts";
import { TASK_SERVICE_ACCOUNT } from "./task-pod.ts";

const MAX_REASON_LENGTH = 1024;
const MAX_MESSAGE_LENGTH = 32_768;
/** Korifi's API reports a failure with this reason as a cancellation. */
const RESERVED_REASON = "TaskCanceled";

/** Our own condition, which Korifi does not read. It is there only while the pod is held up. */
const WAITING = "Waiting";

interface Milestone {
  readonly type: string;
  readonly reason: string;
  readonly message?: string;
  readonly at?: string | null | undefined;
}

/** The status to write, or undefined if the stored one says all that it should. */
export function statusDueFor(task: StoredTask, now: number): StoredTask["status"] {
  const record = recordOf(task);
  const { generation: observedGeneration, deletionTimestamp } = task.metadata;
  // Deletion is how Korifi cancels, and it reports that outcome itself.
  if (!record || record.ceded || deletionTimestamp) return undefined;
  const missing = endingOf(task) ? [] : milestonesOf(record.status).filter(({ type }) => !trueCondition(task, type));
  const obstacle = obstacleOf(record.status);
  const isWaitShown = trueCondition(task, WAITING)?.message === obstacle;
  if (missing.length === 0 && isWaitShown && task.status?.observedGeneration === observedGeneration) return undefined;

  const ready = { type: "Ready", reason: "Ready", message: "Ready" };
  const since = trueCondition(task, WAITING)?.lastTransitionTime;
  const waiting = obstacle === undefined ? [] : [{ type: WAITING, reason: "PodPending", message: obstacle, at: since }];
  const added = [...missing, ...waiting, { ...ready, at: trueCondition(task, ready.type)?.lastTransitionTime }].map(
    ({ type, reason, message = "", at }: Milestone): TaskCondition => ({
      type,
      status: "True",
      reason,
      message: message.slice(0, MAX_MESSAGE_LENGTH),
      lastTransitionTime: at ? wholeSeconds(at) : formatTime(now),
      observedGeneration,
    }),
  );
  const kept =
    task.status?.conditions?.filter(({ type }) => type !== WAITING && !added.some((other) => other.type === type)) ??
    [];
  return { conditions: [...kept, ...added], observedGeneration };
}

function obstacleOf(status: RunStatus): string | undefined {
  const attempt = Object.values(status.nodes ?? {}).at(-1);
  return attempt?.phase === "Pending" ? obstacleTo(attempt) : undefined;
}

function milestonesOf(status: RunStatus): Milestone[] {
  // There is more than one only when a pod was disrupted before anything of it ran.
  const attempt = Object.values(status.nodes ?? {}).at(-1);
  const at = attempt?.finishedAt ?? status.finishedAt;
  const milestones: Milestone[] = [{ type: "Initialized", reason: "JobCreated", at: status.startedAt }];
  if (attempt?.phase === "Running" || attempt?.outputs?.exitCode !== undefined) {
    milestones.push({ type: "Started", reason: "JobStarted", at });
  }
  if (status.phase === "Succeeded") milestones.push({ type: "Succeeded", reason: "JobSucceeded", at });
  else if (isFinal(status.phase)) milestones.push({ type: "Failed", ...failureOf(attempt, status), at });
  return milestones;
}

function failureOf(attempt: NodeStatus | undefined, status: RunStatus): Pick<Milestone, "reason" | "message"> {
  const verdict = verdictOf(attempt);
  if (!attempt || !verdict) return { reason: "Error", message: status.message };
  const reason = validReason(verdict.reason);
  const evidence = evidenceOf(attempt);
  const exitCode = attempt.outputs?.exitCode;
  // An evicted container has an exit code too, which would hide the cause.
  if (exitCode !== undefined && attempt.endReason === "MainExited") {
    return { reason, message: `Failed with exit code: ${exitCode}` };
  }
  const lacksAccount = verdict.neverBegan && evidence.includes(`serviceaccount "${TASK_SERVICE_ACCOUNT}" not found`);
  return { reason, message: lacksAccount ? `${evidence}. \`wakeless install --korifi\` creates it` : evidence };
}

/** The API server refuses the whole status over a reason such as the kubelet's `OutOfephemeral-storage`. */
function validReason(word: string): string {
  const reason = word
    .replaceAll(/\W/g, "_")
    .replace(/^[^A-Za-z]+/, "")
    .slice(0, MAX_REASON_LENGTH);
  return reason === "" || reason === RESERVED_REASON ? "Error" : reason;
}
