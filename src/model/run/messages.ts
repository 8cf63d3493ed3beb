// What a Pending node's message records of its pod. Every client keeps a message, and none keeps a field of our own.
//
//   Creating pod          no pod is recorded, so one may be created or adopted
//   Starting pod <uid>    this pod, and no other, may have its gate lifted
//   anything else         the gate was lifted, so a missing pod is lost and a gated one is a late duplicate
import { formatTime, parseTime } from "../../expression/time.ts";
import { shorten } from "../limits.ts";
import { hasEnded, type NodeStatus } from "./stored-run.ts";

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
  const timestamp = / \(since (\S+)\)$/.exec(message ?? "")?.[1];
  return timestamp === undefined ? undefined : parseTime(timestamp);
}

const ROUTINE = /^(?:Creating pod|Starting pod [^\s:]+|Saving artifacts|ContainerCreating|PodInitializing)$/;

/** What holds a node up, unless it is just getting started. */
export function obstacleTo(node: NodeStatus): string | undefined {
  const { message } = node;
  return !hasEnded(node) && message !== undefined && !ROUTINE.test(message) ? message : undefined;
}

export const DELETED_MESSAGE = "the run was deleted";

export const MAX_DURATION_MESSAGE = "Max duration limit exceeded";
export function shutdownMessage(strategy: string): string {
  return `Stopped with strategy '${strategy}'`;
}

export const POSTPONED_MESSAGE =
  "Workflow processing has been postponed because too many workflows are already running";
