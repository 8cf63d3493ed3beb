import { type ClusterContext, sweepAfter } from "../context.ts";
import { claimNamesOf, isDeleting, isPod, type Pod, withCondition } from "../objects.ts";

const ACTOR = "scheduler";

/** Gives each ungated pod a node of its own. No node has labels, so a pod with a `nodeSelector` waits for ever. */
export function startScheduler(context: ClusterContext): void {
  const { store, time } = context;

  const obstacleTo = (pod: Pod): string | undefined => {
    if (pod.spec.nodeSelector !== undefined) return "node(s) didn't match Pod's node affinity/selector";
    for (const name of claimNamesOf(pod)) {
      const claim = store.get("PersistentVolumeClaim", pod.metadata.namespace, name);
      if (claim === undefined) return `persistentvolumeclaim "${name}" not found`;
      if (isDeleting(claim)) return `persistentvolumeclaim "${name}" is being deleted`;
    }
    return undefined;
  };

  const schedule = (pod: Pod): void => {
    const obstacle = obstacleTo(pod);
    const condition = { type: "PodScheduled", lastTransitionTime: time.timestamp() };
    if (obstacle === undefined) {
      const spec = { ...pod.spec, nodeName: `node-${pod.metadata.uid}` };
      store.put({ ...pod, spec, status: withCondition(pod.status, { ...condition, status: "True" }) }, ACTOR);
      return;
    }
    const message = `0/1 nodes are available: ${obstacle}.`;
    if (pod.status.conditions?.some((known) => known.message === message)) return;
    const status = withCondition(pod.status, { ...condition, status: "False", reason: "Unschedulable", message });
    store.put({ ...pod, status }, ACTOR);
  };

  sweepAfter(
    context,
    ({ object }) => (isPod(object) ? awaitsNode(object) : object.kind === "PersistentVolumeClaim"),
    () => store.pods().filter(awaitsNode).forEach(schedule),
  );
}

function awaitsNode(pod: Pod): boolean {
  return pod.spec.nodeName === undefined && !pod.spec.schedulingGates?.length && !isDeleting(pod);
}
