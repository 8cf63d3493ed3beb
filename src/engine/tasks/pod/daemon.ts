// A daemon's work is to stay up, so it counts from when it is ready, and any end of its own is a failure.
import type { Pod } from "../../../model/children/child.ts";
import { isBeingEnded, isHelper } from "../../../model/children/pod-facts.ts";
import type { NodeStatus } from "../../../model/run/stored-run.ts";
import { failed, type Failure } from "../../../model/run/verdict.ts";
import type { Standing } from "./contract.ts";

export const DAEMON_EXITED: Failure = failed("the daemon exited with code 0 while it was still needed", {
  fault: "User",
  reason: "DaemonExited",
});

/** As in Argo, a daemon that has been ready stays so, whatever its probe says later. */
export function daemonStanding(pod: Pod, node: NodeStatus): Standing {
  const { containerStatuses = [], podIP } = pod.status;
  const live = containerStatuses.filter((container) => !isHelper(container) && !container.state?.terminated);
  const unready = live.filter(({ ready }) => !ready).map(({ name }) => name);
  if (node.daemoned || (live.length > 0 && unready.length === 0)) return { daemon: { podIP: podIP ?? node.podIP } };
  return { message: unready.length > 0 ? `waiting for ${unready.join(", ")} to be ready` : undefined };
}

/** Its other containers would run on for ever, and the pod never be ready. */
export function hasLostContainer(pod: Pod): boolean {
  const statuses = pod.status.containerStatuses ?? [];
  return (
    !isBeingEnded(pod) && statuses.some((container) => !isHelper(container) && container.state?.terminated?.exitCode)
  );
}
