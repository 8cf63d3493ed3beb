// What a batch's pod shows, and when a pod that has failed makes way for another try.
import type { Pod } from "../../children/child.ts";
import { hasFinished, isDeleting, isPending, mainTermination } from "../../children/pod-facts.ts";
import { timeOf } from "../../status/time.ts";
import { assessStart } from "../../verdict/start.ts";
import { BATCH_DEADLINE_SECONDS } from "./batches.ts";

/** How long a pod may take to start before that counts as a problem. */
const START_PATIENCE_MS = 60_000;
const MIN_RETRY_MS = 2000;
const MAX_RETRY_MS = 15 * 60_000;

export interface Progress {
  readonly isDone?: boolean;
  readonly problem?: string | undefined;
  /** When to look again. */
  readonly wakeAt?: number | undefined;
  readonly isSpent?: boolean;
}

/** `dueAt` is when collection became due. The pause between tries grows with the time since, which needs no count. */
export function progressOf(pod: Pod, dueAt: number, now: number): Progress {
  const end = mainTermination(pod);
  if (end?.exitCode === 0) return { isDone: true };
  if (isDeleting(pod)) return {};
  const createdAt = timeOf(pod.metadata.creationTimestamp) ?? 0;
  const until = (time: number): Progress => (now < time ? { wakeAt: time } : { isSpent: true });

  if (end || hasFinished(pod)) {
    const endedAt = Math.min(timeOf(end?.finishedAt) ?? createdAt, createdAt + BATCH_DEADLINE_SECONDS * 1000);
    const exit = end && `its pod ended with ${end.reason ?? "Error"} (exit code ${end.exitCode})`;
    const problem = end?.message || pod.status.message || exit || "its pod failed";
    return { problem, ...until(endedAt + Math.min(Math.max(endedAt - dueAt, MIN_RETRY_MS), MAX_RETRY_MS)) };
  }
  // The kubelet keeps the deadline too, but not for a pod that never reached one, or on a node that is lost.
  const overdue = until(createdAt + BATCH_DEADLINE_SECONDS * 1000);
  if (!isPending(pod)) return { ...overdue, problem: overdue.isSpent ? "its pod did not finish in time" : undefined };
  if (now < createdAt + START_PATIENCE_MS) return { wakeAt: createdAt + START_PATIENCE_MS };
  return { ...overdue, problem: `its pod has not started: ${assessStart(pod).message ?? "it is Pending"}` };
}
