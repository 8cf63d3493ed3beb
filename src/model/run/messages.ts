// What runs and nodes say to people. Nothing is decided from a message, but a run that is restored from a backup has no
// other record, so `importStatus` must still know each wording.
import { formatGoDuration, formatTime } from "../../expression/time.ts";
import { shorten } from "../limits.ts";
import { hasEnded, type NodeStatus, type RunStatus } from "./stored-run.ts";

export const CREATING = "Creating pod";
export const SAVING = "Saving artifacts";
export const DELETED_MESSAGE = "the run was deleted";
export const MAX_DURATION_MESSAGE = "Max duration limit exceeded";
export const POSTPONED_MESSAGE =
  "Workflow processing has been postponed because too many workflows are already running";
export const NO_RETRIES_MESSAGE = "No more retries left";
export const UNMET_DEPENDS = "depends condition not met";
export const OMITTED_MESSAGE = `omitted: ${UNMET_DEPENDS}`;

export function creatingMessage(obstacle: string): string {
  return `${CREATING}: ${obstacle}`;
}

export function startingMessage(uid: string, obstacle?: string): string {
  return obstacle === undefined ? `Starting pod ${uid}` : `Starting pod ${uid}: ${obstacle}`;
}

export function problemMessage(problem: string, since: number): string {
  const suffix = ` (since ${formatTime(since)})`;
  return shorten(problem, suffix.length) + suffix;
}

export function shutdownMessage(strategy: string): string {
  return `Stopped with strategy '${strategy}'`;
}

export function backoffMessage(waitMs: number): string {
  return `Backoff for ${formatGoDuration(waitMs)}`;
}

export function suspendedMessage(until: number): string {
  return `Suspended until ${formatTime(until)}`;
}

export function refusalMessage(why: string): string {
  return shorten(`An answer was refused: ${why}`);
}

/** For an HTTP template whose answer had a `Retry-After`. It comes first, since a long message loses its end. */
export function retryAfterMessage(waitMs: number, failure: string): string {
  return `the server asks for a wait of ${Math.ceil(waitMs / 1000)}s: ${failure}`;
}

export function lockWaitMessage(lock: string, free: number, limit: number): string {
  return `Waiting for ${lock} lock. Lock status: ${free}/${limit}`;
}

export function unreadRunMessage(run: string): string {
  return `Waiting to learn which locks the run ${run} holds: the controller cannot read it, and its log says why`;
}

export function workWaitMessage(work: string, obstacle: string): string {
  return shorten(shorten(`Waiting ${work}: `, 1000) + obstacle);
}

export function childFailedMessage({ id }: NodeStatus): string {
  return `child '${id}' failed`;
}

/** What holds a node up, unless it is just getting started. */
export function obstacleTo(node: NodeStatus): string | undefined {
  return node.waiting && !hasEnded(node) ? node.message : undefined;
}

/** A run's message, for where its steps are not shown beside it. */
export function readableMessage({ message, endReason }: Pick<RunStatus, "message" | "endReason">): string | undefined {
  return endReason === "ChildFailed" ? "a step failed" : message;
}

/** A node's message, for where its phase is shown beside it. */
export function messageBesidePhase({ phase, message }: NodeStatus): string | undefined {
  return phase === "Omitted" ? UNMET_DEPENDS : message;
}
