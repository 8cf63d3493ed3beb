// The eviction that `--disrupt` asks for. It has to hit even the shortest step, or it would not test the retry policy.
import type { Pod } from "../../../../model/children/child.ts";
import { systemClock } from "../../../../util/system-clock.ts";
import { type Exit, STOPPED } from "../../runtimes/runtime.ts";
import { now } from "../pod-status.ts";

/** Lets the command begin its work and set its signal handlers. */
const HEAD_START_MS = 1000;
const OVERTAKEN: Exit = { ...STOPPED, message: "The command ended as it was being evicted" };

/** Offers a running command to `evict`, after its head start or else as it ends. `evict` says whether it took it. */
export async function exposeToEviction(exited: Promise<Exit>, evict: () => boolean): Promise<Exit> {
  const earlyExit = await new Promise<Exit | undefined>((resolve) => {
    const cancel = systemClock.after(HEAD_START_MS, () => resolve(undefined));
    void exited.then(resolve).finally(cancel);
  });
  if (earlyExit?.reason === "StartError") return earlyExit;
  return evict() && earlyExit ? OVERTAKEN : exited;
}

/** As the API server marks a pod before it deletes it. */
export function markedEvicted(pod: Pod): Pod {
  const target = {
    type: "DisruptionTarget",
    status: "True",
    reason: "EvictionByEvictionAPI",
    message: "Eviction API: evicting",
    lastTransitionTime: now(),
  };
  return { ...pod, status: { ...pod.status, conditions: [...(pod.status.conditions ?? []), target] } };
}
