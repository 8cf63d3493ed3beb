// What a task asks about its pod, and the answers. The watch may be minutes behind, so before a timer is allowed to
// decide a pod's fate, the pod is read directly.
import * as z from "zod";
import type { Capture } from "../../../model/children/capture.ts";
import { type EventReason, type Pod, type PodEvents, podEventSchema } from "../../../model/children/child.ts";
import { isAlive, isDeleting, workNames, workTermination } from "../../../model/children/pod-facts.ts";
import { transferRequestOf } from "../../../model/children/transfers.ts";
import type { Action } from "../../../model/effects.ts";
import { timeOf } from "../../../model/time.ts";
import type { RunState } from "../../state/run-state.ts";
import type { WorkItem } from "../../state/work-queue.ts";
import type { Evidence } from "./contract.ts";

/** The wait for outputs is split into rounds that each end with a direct read, so an outage uses up only one. */
const COLLECTION_ROUNDS = 4;

/** The kubelet queues an Event before it sends the signal, but sends Events and statuses apart. */
const EVENT_LAG_MS = 1000;
/** The Events of a pod that ended this long ago have all arrived. */
const SETTLED_AFTER_MS = 10_000;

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
    return outbox.errorOf(pod.metadata.uid)?.message;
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

    const error = children.outbox.errorOf(uid);
    if (error?.action === "collect") this.#obstacle = error.message;
    const roundMs = settings.lostPodTimeoutMs / COLLECTION_ROUNDS;
    // An upload takes as long as it takes, and gives up by itself when its store stops answering.
    if (error?.action !== "collect" && isUploading(pod)) {
      this.#roundEndsAt = undefined;
      return this.#ask(pod, collection?.notYetAt);
    }
    this.#roundEndsAt ??= workQueue.now + roundMs;
    if (workQueue.now >= this.#roundEndsAt) {
      if (!this.isInspectedSince(pod, this.#roundEndsAt)) return "under way";
      this.#roundsLeft--;
      this.#roundEndsAt = workQueue.now + roundMs;
    }
    if ((error?.action === "collect" && error.kind === "denied") || this.#roundsLeft <= 0) {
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

/** A pod whose containers exit 0 when the kubelet stops them is Succeeded, and only its Events may tell of the stop. */
export class KubeletEvents {
  readonly #state: RunState;
  readonly #workItem: WorkItem;
  #dueAt: number | undefined;
  #withdraw: (() => void) | undefined;
  #podEvents: PodEvents | undefined;
  #obstacle: string | undefined;

  constructor(state: RunState, workItem: WorkItem) {
    this.#state = state;
    this.#workItem = workItem;
  }

  /** Why the Events could not be read so far. */
  get obstacle(): string | undefined {
    return this.#obstacle;
  }

  /** Undefined until they are read. The work item is woken then. */
  read({ pod, capture }: Evidence, reason: EventReason): PodEvents | undefined {
    const { workQueue, lookups } = this.#state;
    const endedAt = timeOf(workTermination(pod)?.finishedAt) ?? 0;
    this.#dueAt ??= Math.min(workQueue.now + EVENT_LAG_MS, endedAt + SETTLED_AFTER_MS);
    // If a wrapper saw the signal, the Event only names its cause.
    if (workQueue.now < this.#dueAt && !capture?.wrapped?.terminated) {
      this.#workItem.wakeAt(this.#dueAt);
      return undefined;
    }
    this.#withdraw ??= lookups.ask({ type: "events", pod, reason }, (reply) => {
      if ("answer" in reply) this.#podEvents = { events: z.array(podEventSchema).catch([]).parse(reply.answer) };
      else if (reply.error.kind === "denied") this.#podEvents = { events: [], readError: reply.error.message };
      else this.#obstacle = reply.error.message;
      if (this.#podEvents) this.close();
      this.#workItem.wake();
    });
    return this.#podEvents;
  }

  close(): void {
    this.#withdraw?.();
  }
}
