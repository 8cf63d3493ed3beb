// The messages of runs and nodes that are read back, each beside its reader. Argo's clients drop unknown status
// fields, so this state has none of its own, and rewording a message here changes what stored runs mean.
//
// A Pending node's message records its pod:
//
//   Creating pod          no pod is recorded, so one may be created or adopted
//   Starting pod <uid>    this pod, and no other, may have its gate lifted
//   anything else         the gate was lifted, so a missing pod is lost and a gated one is a late duplicate
import { formatGoDuration, formatTime, parseGoDuration } from "../../expression/time.ts";
import { shorten } from "../limits.ts";
import { timeOf } from "../time.ts";
import { hasEnded, isHeldBack, type NodeStatus } from "./stored-run.ts";

const MAX_RETRY_AFTER_SECONDS = 300;

export const CREATING = "Creating pod";

export const SAVING = "Saving artifacts";

export function creatingMessage(obstacle: string | undefined): string {
  return obstacle === undefined ? CREATING : `${CREATING}: ${obstacle}`;
}

export function isUncreated({ phase, message }: NodeStatus): boolean {
  return phase === "Pending" && (message === CREATING || Boolean(message?.startsWith(`${CREATING}: `)));
}

export function startingMessage(uid: string, obstacle: string | undefined): string {
  return obstacle === undefined ? `Starting pod ${uid}` : `Starting pod ${uid}: ${obstacle}`;
}

export function startingUid({ message }: NodeStatus): string | undefined {
  return /^Starting pod ([^\s:]+)(?::|$)/.exec(message ?? "")?.[1];
}

/** A start problem says since when it has lasted, which lets its grace period survive a restart. */
export function problemMessage(problem: string, since: number): string {
  const suffix = ` (since ${formatTime(since)})`;
  return shorten(problem, suffix.length) + suffix;
}

export function problemSince({ message }: NodeStatus): number | undefined {
  return timeOf(/ \(since (\S+)\)$/.exec(message ?? "")?.[1]);
}

const ROUTINE = /^(?:Creating pod|Starting pod [^\s:]+|Saving artifacts|ContainerCreating|PodInitializing)$/;

/** What holds a node up, unless it is just getting started. */
export function obstacleTo(node: NodeStatus): string | undefined {
  const { message } = node;
  return !hasEnded(node) && message !== undefined && !ROUTINE.test(message) ? message : undefined;
}

export const DELETED_MESSAGE = "the run was deleted";
export const MAX_DURATION_MESSAGE = "Max duration limit exceeded";
export const POSTPONED_MESSAGE =
  "Workflow processing has been postponed because too many workflows are already running";
export const NO_RETRIES_MESSAGE = "No more retries left";
export const OMITTED_MESSAGE = "omitted: depends condition not met";

export function isPostponed(message = ""): boolean {
  return message.includes("too many workflows are already running");
}

export function shutdownMessage(strategy: string): string {
  return `Stopped with strategy '${strategy}'`;
}

export function isShutdownMessage(message: string): boolean {
  return message.startsWith("Stopped with");
}

export function backoffMessage(waitMs: number): string {
  return `Backoff for ${formatGoDuration(waitMs)}`;
}

export function isBackingOff({ type, message = "" }: Pick<NodeStatus, "type" | "message">): boolean {
  return type === "Retry" && message.startsWith("Backoff for");
}

/** The wait before a step's next attempt. A Job's message says more, and does not match. */
export function backoffMsOf({ message = "" }: NodeStatus): number | undefined {
  return parseGoDuration(/^Backoff for (\S+)$/.exec(message)?.[1] ?? "");
}

export function suspendedMessage(until: number): string {
  return `Suspended until ${formatTime(until)}`;
}

export function suspendedUntil({ message = "" }: NodeStatus): string | undefined {
  return /^Suspended until ([^\s.]+)/.exec(message)?.[1];
}

export function refusalMessage(why: string): string {
  return shorten(`An answer was refused: ${why}`);
}

/** Why the node's last answer was refused, if it was. */
export function refusalIn({ message = "" }: NodeStatus): string | undefined {
  return /An answer was refused: .*/s.exec(message)?.[0];
}

/** For an HTTP template whose answer had a `Retry-After`. It comes first, since a long message loses its end. */
export function retryAfterMessage(waitMs: number, failure: string): string {
  return `the server asks for a wait of ${Math.ceil(waitMs / 1000)}s: ${failure}`;
}

/** When that wait is over, or 0 if none was asked for. */
export function retryAfterOf({ type, message = "", finishedAt }: NodeStatus): number {
  const seconds = type === "HTTP" ? /the server asks for a wait of (\d+)s: /.exec(message)?.[1] : undefined;
  // `finishedAt` is rounded down to a second.
  return seconds === undefined
    ? 0
    : (timeOf(finishedAt) ?? 0) + Math.min(Number(seconds) + 1, MAX_RETRY_AFTER_SECONDS) * 1000;
}

/** What an HTTP template prints in place of a body that must not be passed on. `why` completes "it ...". */
export function withheldBody(why: string, shown: string): string {
  return `outputs.result is withheld: ${why}\n${shown}`;
}

export function whyBodyIsWithheld(printed = ""): string | undefined {
  return /^outputs\.result is withheld: (.{1,200})/.exec(printed)?.[1];
}

export function lockWaitMessage(lock: string, free: number, limit: number): string {
  return `Waiting for ${lock} lock. Lock status: ${free}/${limit}`;
}

export function lockAwaitedIn(message = ""): { lock: string; limit: number } | undefined {
  const [, lock, limit] = /^Waiting for (.+) lock\. Lock status: \d+\/(\d+)$/s.exec(message) ?? [];
  return lock === undefined ? undefined : { lock, limit: Number(limit) };
}

export function childFailedMessage({ id }: NodeStatus): string {
  return `child '${id}' failed`;
}

export function onlyBlamesChild(message = ""): boolean {
  return /^child '.*' failed$/.test(message);
}

/** A run's message, for where its steps are not shown beside it. */
export function readableMessage(message: string | undefined): string | undefined {
  return onlyBlamesChild(message) ? "a step failed" : message;
}

export function withoutOmittedPrefix(message: string): string {
  return message.replace(/^omitted: /, "");
}

/** A run's message that starts with this was set by that work, which alone may clear it. */
export function waitPrefix(work: string): string {
  return shorten(`Waiting ${work}: `, 1000);
}

/** Whether an Error arose in this node. One that only passes an Error on has no message. */
export function hasOwnError({ phase, message }: NodeStatus): boolean {
  return phase === "Error" && message !== undefined;
}

/** `argo resubmit --memoized` leaves a blank Pending node for all that is to be done again. */
export function isPlaceholder(node: NodeStatus): boolean {
  return node.phase === "Pending" && !node.message && !isHeldBack(node);
}

/** A Job's failure is stored as `<reason>: <message>`. */
export function reasonOfJobFailure(failure: string): string | undefined {
  return failure.split(":", 1)[0];
}
