// A run's `resourcesDuration`: what its containers asked for, times the seconds that they ran.
import type { Pod } from "../../../model/children/child.ts";
import { containersOf, workTermination } from "../../../model/children/pod-facts.ts";
import { parseQuantity } from "../../../model/manifest/quantity.ts";
import { timeOf } from "../../../model/time.ts";
import type { RunRecord } from "../../state/record.ts";

/** Argo's units, and what it takes a container to use that asks for nothing. */
const UNITS = new Map([
  ["memory", 100 * 2 ** 20],
  ["ephemeral-storage", 10 * 2 ** 30],
]);
const DEFAULTS = { cpu: "100m", memory: "100Mi" };

/** For a pod whose work is over. A sidecar that still runs counts up to the end of that. */
export function addResourcesDuration(record: RunRecord, pod: Pod): void {
  const { initContainers = [], containers } = pod.spec;
  // A local pod reserves nothing.
  if (!containers) return;
  const totals = { ...record.status.resourcesDuration };
  for (const { name, state: { running, terminated } = {} } of containersOf(pod)) {
    const end = timeOf((terminated ?? workTermination(pod))?.finishedAt) ?? 0;
    const seconds = Math.max(0, end - (timeOf((terminated ?? running)?.startedAt) ?? end)) / 1000;
    const { limits, requests } = [...containers, ...initContainers].find((each) => each.name === name)?.resources ?? {};
    for (const [resource, amount] of Object.entries({ ...DEFAULTS, ...limits, ...requests })) {
      const used = Math.floor(((parseQuantity(amount) ?? 0) * seconds) / (UNITS.get(resource) ?? 1));
      totals[resource] = (totals[resource] ?? 0) + used;
    }
  }
  record.update({ resourcesDuration: totals });
}
