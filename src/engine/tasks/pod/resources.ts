// `resourcesDuration`: what a pod's containers asked for, times the seconds that they ran.
import type { Pod } from "../../../model/children/child.ts";
import { containersOf, workTermination } from "../../../model/children/pod-facts.ts";
import { parseQuantity } from "../../../model/manifest/quantity.ts";
import type { NodeStatus } from "../../../model/run/stored-run.ts";
import { timeOf } from "../../../model/time.ts";
import type { RunState } from "../../state/run-state.ts";

/** Argo's units, and what it takes a container to use that asks for nothing. */
const UNITS = new Map([
  ["memory", 100 * 2 ** 20],
  ["ephemeral-storage", 10 * 2 ** 30],
]);
const DEFAULTS = { cpu: "100m", memory: "100Mi" };

/** For a pod whose work is over. A sidecar that still runs counts up to the end of that. */
export function addResourcesDuration(
  { record, nodes }: Pick<RunState, "record" | "nodes">,
  node: NodeStatus,
  pod: Pod,
): void {
  const { initContainers = [], containers } = pod.spec;
  // A local pod reserves nothing.
  if (!containers) return;
  const own: Record<string, number> = {};
  const totals = { ...record.status.resourcesDuration };
  for (const { name, state: { running, terminated } = {} } of containersOf(pod)) {
    const end = timeOf((terminated ?? workTermination(pod))?.finishedAt) ?? 0;
    const seconds = Math.max(0, end - (timeOf((terminated ?? running)?.startedAt) ?? end)) / 1000;
    const { limits, requests } = [...containers, ...initContainers].find((each) => each.name === name)?.resources ?? {};
    for (const [resource, amount] of Object.entries({ ...DEFAULTS, ...limits, ...requests })) {
      const used = Math.floor(((parseQuantity(amount) ?? 0) * seconds) / (UNITS.get(resource) ?? 1));
      for (const sums of [own, totals]) sums[resource] = (sums[resource] ?? 0) + used;
    }
  }
  nodes.update(node, { resourcesDuration: own });
  record.update({ resourcesDuration: totals });
}
