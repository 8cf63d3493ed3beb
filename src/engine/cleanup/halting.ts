import type { Pod } from "../../model/children/child.ts";
import { gracePeriodMs, isDeleting, isPending } from "../../model/children/pod-facts.ts";
import { ANNOTATION } from "../../model/keys.ts";
import type { RunState } from "../state/run-state.ts";
import type { Plan } from "./deletion.ts";

/** Brings live pods to a stop. A running one keeps its record and logs, unless it will not stop that way. */
export class Halting {
  readonly #state: RunState;
  /** By UID: when asking gives way to deleting. */
  readonly #patienceEndsAt = new Map<string, number>();

  constructor(state: RunState) {
    this.#state = state;
  }

  plan(pod: Pod, why: string): Plan {
    const { workQueue, children, record, settings } = this.#state;
    const { uid, annotations } = pod.metadata;
    if (isDeleting(pod)) return {};
    const isRefused = children.outbox.refusalOf(uid)?.kind === "denied";
    const wakeAt = isRefused
      ? workQueue.now
      : (this.#patienceEndsAt.get(uid) ?? workQueue.now + gracePeriodMs(pod) + settings.lostPodTimeoutMs);
    this.#patienceEndsAt.set(uid, wakeAt);
    if (record.isDeleting || isPending(pod) || workQueue.now >= wakeAt) {
      // It may have finished since we last heard of it, and is then not ours to delete.
      return { action: { type: "delete", child: pod, ifUnchanged: !record.isDeleting } };
    }
    return annotations?.[ANNOTATION.stopped] === undefined
      ? { action: { type: "stop", child: pod, why }, wakeAt }
      : { wakeAt };
  }

  forget(uid: string): void {
    this.#patienceEndsAt.delete(uid);
  }
}
