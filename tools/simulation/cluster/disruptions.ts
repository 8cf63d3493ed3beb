// The ways in which infrastructure takes a pod away.
import { MINUTE_MS } from "../virtual-time.ts";
import type { Cluster } from "./cluster.ts";
import { hasFinished, isDeleting, type Pod, type PodStatus, withCondition } from "./objects.ts";

const ACTOR = "disruption";
/** How long a pod tolerates an unreachable node by default. */
const TOLERATION_MS = 5 * MINUTE_MS;

export const EVICTION_REASONS = ["EvictionByEvictionAPI", "PreemptionByScheduler", "DeletionByTaintManager"] as const;

/** Marks the pod as a target and deletes it gracefully, as a drain, a preemption or a taint does. */
export function evict(cluster: Cluster, target: Pod, reason: (typeof EVICTION_REASONS)[number]): void {
  const pod = cluster.store.latest(target);
  if (pod === undefined || isDeleting(pod)) return;
  cluster.registry.delete(hasFinished(pod) ? pod : mark(cluster, pod, reason, {}), {}, ACTOR);
}

/** The pod's node stops answering while its containers run on. In the end the node returns, or is deleted. */
export function loseNode(cluster: Cluster, target: Pod, durationMs: number, ending: "returns" | "is deleted"): void {
  const { store, registry, time, kubelet } = cluster;
  const worker = kubelet.workerOf(target);
  if (worker === undefined || !worker.fallSilent()) return;
  const cancelEviction = time.after(TOLERATION_MS, () => evict(cluster, target, "DeletionByTaintManager"));
  time.after(durationMs, () => {
    cancelEviction();
    if (ending === "returns") return worker.reconnect();
    worker.powerOff();
    const pod = store.latest(target);
    if (pod === undefined) return;
    const failed = hasFinished(pod) ? pod : mark(cluster, pod, "DeletionByPodGC", { phase: "Failed" });
    registry.delete(failed, { gracePeriodSeconds: 0 }, ACTOR);
  });
}

function mark({ store, ledger, time }: Cluster, pod: Pod, reason: string, changes: Partial<PodStatus>): Pod {
  ledger.disturb(pod, "disruption", ACTOR);
  const condition = { type: "DisruptionTarget", status: "True", reason, lastTransitionTime: time.timestamp() } as const;
  return store.put({ ...pod, status: { ...withCondition(pod.status, condition), ...changes } }, ACTOR);
}
