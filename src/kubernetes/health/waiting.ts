// Why a step is not running, as one of a few words: a label must not take its values from a message.
import { hasEnded, hasPod, type NodeStatus } from "../../engine/status/stored-run.ts";

const POD_WAITS: readonly (readonly [RegExp, string])[] = [
  [/exceeded quota/, "Quota"],
  [/^(ErrImage|ImagePull|InvalidImageName)/, "ImagePull"],
  [/^CreateContainer/, "ContainerConfig"],
  [/^Unschedulable/, "Unschedulable"],
  [/^SchedulingGated/, "SchedulingGated"],
];

export const WAITING_REASONS = [...POD_WAITS.map(([, reason]) => reason), "Starting", "Lock", "Backoff", "Suspended"];

export function waitingReasonOf(node: NodeStatus): string | undefined {
  const { type, phase, message = "" } = node;
  if (hasEnded(node)) return undefined;
  if (node.synchronizationStatus?.waiting) return "Lock";
  if (type === "Suspend") return "Suspended";
  if (type === "Retry" && message.startsWith("Backoff for")) return "Backoff";
  if (!hasPod(node) || phase !== "Pending") return undefined;
  return POD_WAITS.find(([pattern]) => pattern.test(message))?.[1] ?? "Starting";
}
