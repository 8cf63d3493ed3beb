// On a cluster some commands start under a wrapper of ours, which hides from the runtime that one could not start.
import { HELPER_PREFIX, MAIN_CONTAINER } from "../keys.ts";
import type { Pod, Terminated } from "./child.ts";
import { orderedMembersOf } from "./order.ts";
import { transferRequestOf } from "./transfers.ts";

/** Installs the wrapper that captures outputs and logs. */
export const INSTALLER_CONTAINER = `${HELPER_PREFIX}install`;
/** Installs the wrapper of a container set's members, and of attended containers. */
export const ORDER_CONTAINER = `${HELPER_PREFIX}order`;

/**
 * The end of a container as a runtime would report it. A wrapper whose command cannot start exits 128 with this
 * message, and sees to it that no command which has run leaves the same.
 */
export function withStartError(pod: Pod, container: string, end: Terminated): Terminated {
  const isReport = end.exitCode === 128 && end.message?.startsWith('exec: "') && isMessageGuarded(pod, container);
  return isReport ? { ...end, reason: "StartError" } : end;
}

function isMessageGuarded(pod: Pod, container: string): boolean {
  const { initContainers = [], containers = [] } = pod.spec;
  // The message may then be the end of its log.
  const { terminationMessagePolicy } = containers.find(({ name }) => name === container) ?? {};
  if (terminationMessagePolicy === "FallbackToLogsOnError") return false;
  const has = (installer: string): boolean => initContainers.some(({ name }) => name === installer);
  if (has(ORDER_CONTAINER) && orderedMembersOf(pod).includes(container)) return true;
  // The wrapper of `main` has a field of its own for it, in its report.
  const logs = has(INSTALLER_CONTAINER) && container !== MAIN_CONTAINER ? transferRequestOf(pod)?.logs : undefined;
  return logs?.some((log) => log.container === container) ?? false;
}
