// A pod whose containers exit 0 when the kubelet stops them is Succeeded, and may show nothing of why. Its Events do.
import * as z from "zod";
import { workTermination } from "../../../model/children/pod-facts.ts";
import { timeOf } from "../../../model/time.ts";
import type { RunState } from "../../state/run-state.ts";
import type { WorkItem } from "../../state/work-queue.ts";
import { type EventReason, podEventSchema, type Testimony } from "../../verdict/events.ts";
import type { Evidence } from "./contract.ts";

/** The kubelet queues an Event before it sends the signal, but sends Events and statuses apart. */
const EVENT_LAG_MS = 1000;
/** An end that is this old needs no such allowance. */
const OLD_NEWS_MS = 10_000;

export class KubeletEvents {
  readonly #state: RunState;
  readonly #workItem: WorkItem;
  #dueAt: number | undefined;
  #withdraw: (() => void) | undefined;
  #testimony: Testimony | undefined;
  #obstacle: string | undefined;

  constructor(state: RunState, workItem: WorkItem) {
    this.#state = state;
    this.#workItem = workItem;
  }

  /** Why they could not be read so far. */
  get obstacle(): string | undefined {
    return this.#obstacle;
  }

  /** Undefined until they are read. The work item is woken then. */
  read({ pod, capture }: Evidence, reason: EventReason): Testimony | undefined {
    const { workQueue, lookups } = this.#state;
    const endedAt = timeOf(workTermination(pod)?.finishedAt) ?? 0;
    this.#dueAt ??= Math.min(workQueue.now + EVENT_LAG_MS, endedAt + OLD_NEWS_MS);
    // If a wrapper saw the signal, the Event only names its cause.
    if (workQueue.now < this.#dueAt && !capture?.wrapped?.terminated) {
      this.#workItem.wakeAt(this.#dueAt);
      return undefined;
    }
    this.#withdraw ??= lookups.ask({ type: "events", pod, reason }, (reply) => {
      if ("answer" in reply) this.#testimony = { events: z.array(podEventSchema).catch([]).parse(reply.answer) };
      else if (reply.refusal.kind === "denied") this.#testimony = { events: [], gap: reply.refusal.message };
      else this.#obstacle = reply.refusal.message;
      if (this.#testimony) this.close();
      this.#workItem.wake();
    });
    return this.#testimony;
  }

  close(): void {
    this.#withdraw?.();
  }
}
