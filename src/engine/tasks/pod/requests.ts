// What a task asks about its pod, and the answers. The watch may be minutes behind, so before a timer is allowed to
// decide a pod's fate, the pod is read directly.
import type { Capture } from "../../../model/children/capture.ts";
import type { Pod } from "../../../model/children/child.ts";
import { isAlive, isDeleting, workNames } from "../../../model/children/pod-facts.ts";
import { transferRequestOf } from "../../../model/children/transfers.ts";
import type { Action } from "../../../model/effects.ts";
import type { RunState } from "../../state/run-state.ts";
import type { WorkItem } from "../../state/work-queue.ts";

/** The wait for outputs is split into rounds that each end with a direct read, so an outage uses up only one of them. */
const COLLECTION_ROUNDS = 4;

export class PodRequests {
  readonly #state: RunState;
  readonly #workItem: WorkItem;
  #roundEndsAt: number | undefined;
  #roundsLeft = COLLECTION_ROUNDS;
  #obstacle = "the pod never delivered them";

  constructor(state: RunState, workItem: WorkItem) {
    this.#state = state;
    this.#workItem = workItem;
  }

  /** Returns why this action was last refused, if it was. */
  want(pod: Pod, action: Action | undefined): string | undefined {
    const { outbox } = this.#state.children;
    outbox.want(pod.metadata.uid, action);
    return outbox.refusalOf(pod.metadata.uid)?.message;
  }

  /** Whether the pod was read directly at `dueAt` or later. If not, it asks for such a read. */
  isInspectedSince(pod: Pod, dueAt: number): boolean {
    const { workQueue, children } = this.#state;
    if ((children.inspections.get(pod.metadata.uid) ?? -Infinity) >= dueAt) return true;
    this.want(pod, { type: "inspect", child: pod, askedAt: workQueue.now });
    return false;
  }

  collect(pod: Pod): Capture | "under way" {
    const { workQueue, children, settings } = this.#state;
    const { uid } = pod.metadata;
    const collection = children.collections.get(uid);
    if (collection && "capture" in collection) return collection.capture;

    const refusal = children.outbox.refusalOf(uid);
    if (refusal?.action === "collect") this.#obstacle = refusal.message;
    const roundMs = settings.lostPodTimeoutMs / COLLECTION_ROUNDS;
    // An upload takes as long as it takes, and gives up by itself when its store stops answering.
    if (refusal?.action !== "collect" && isUploading(pod)) {
      this.#roundEndsAt = undefined;
      return this.#ask(pod, collection?.notYetAt);
    }
    this.#roundEndsAt ??= workQueue.now + roundMs;
    if (workQueue.now >= this.#roundEndsAt) {
      if (!this.isInspectedSince(pod, this.#roundEndsAt)) return "under way";
      this.#roundsLeft--;
      this.#roundEndsAt = workQueue.now + roundMs;
    }
    if ((refusal?.action === "collect" && refusal.kind === "denied") || this.#roundsLeft <= 0) {
      return { outputs: { lost: this.#obstacle } };
    }
    this.#workItem.wakeAt(this.#roundEndsAt);
    return this.#ask(pod, collection?.notYetAt);
  }

  /** Whether the pod was asked for its outputs, and is still storing them. */
  isStillUploading(pod: Pod): boolean {
    const collection = this.#state.children.collections.get(pod.metadata.uid);
    return collection !== undefined && "notYetAt" in collection && isUploading(pod);
  }

  forget(uid: string): void {
    this.#state.children.collections.delete(uid);
    this.#state.children.inspections.delete(uid);
  }

  #ask(pod: Pod, notYetAt: string | undefined): "under way" {
    this.want(pod, notYetAt === pod.metadata.resourceVersion ? undefined : { type: "collect", child: pod });
    return "under way";
  }
}

export function storesFiles(pod: Pod): boolean {
  const request = transferRequestOf(pod);
  return request !== undefined && request.outputs.length + request.logs.length > 0;
}

/** Whether the pod has nothing left to do but to store its files. */
export function isUploading(pod: Pod): boolean {
  const names = workNames(pod);
  const work = (pod.status.containerStatuses ?? []).filter(({ name }) => names.includes(name));
  return isAlive(pod) && !isDeleting(pod) && storesFiles(pod) && work.every(({ state }) => state?.terminated);
}
