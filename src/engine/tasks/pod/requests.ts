// What a task asks about its pod, and the answers. The watch may be minutes behind, so before a timer is allowed to
// decide a pod's fate, the pod is read directly.
import type { Job } from "../../agenda/agenda.ts";
import type { Capture } from "../../children/capture.ts";
import type { Pod } from "../../children/child.ts";
import type { Action } from "../../effects.ts";
import type { RunState } from "../../state.ts";

/** How long reading outputs is still tried once the API server is known to answer. */
const LAST_COLLECTION_MS = 30_000;

export class PodRequests {
  readonly #state: RunState;
  readonly #job: Job;
  #collectingSince: number | undefined;

  constructor(state: RunState, job: Job) {
    this.#state = state;
    this.#job = job;
  }

  /** Returns why this action was last refused, if it was. */
  want(pod: Pod, action: Action | undefined): string | undefined {
    const { outbox } = this.#state.children;
    outbox.want(pod.metadata.uid, action);
    return outbox.refusalOf(pod.metadata.uid)?.message;
  }

  /** When the pod was read directly, if that was at `dueAt` or later. Otherwise it asks for such a read. */
  inspectedSince(pod: Pod, dueAt: number): number | undefined {
    const { agenda, children } = this.#state;
    const inspectedAt = children.inspections.get(pod.metadata.uid) ?? -Infinity;
    if (inspectedAt >= dueAt) return inspectedAt;
    this.want(pod, { type: "inspect", child: pod, askedAt: agenda.now });
    return undefined;
  }

  collect(pod: Pod): Capture | "under way" {
    const { agenda, children, settings } = this.#state;
    const { uid, resourceVersion } = pod.metadata;
    const collection = children.collections.get(uid);
    if (collection && "capture" in collection) return collection.capture;

    const refusal = children.outbox.refusalOf(uid);
    const overdueAt = (this.#collectingSince ??= agenda.now) + settings.lostPodTimeoutMs;
    const inspectedAt = agenda.now < overdueAt ? overdueAt : this.inspectedSince(pod, overdueAt);
    if (inspectedAt === undefined) return "under way";
    const givenUpAt = inspectedAt + LAST_COLLECTION_MS;
    if ((refusal?.action === "collect" && refusal.kind === "denied") || agenda.now >= givenUpAt) {
      return { outputs: { lost: refusal?.message ?? "the pod never delivered them" } };
    }
    this.#job.wakeAt(agenda.now < overdueAt ? overdueAt : givenUpAt);
    this.want(pod, collection?.notYetAt === resourceVersion ? undefined : { type: "collect", child: pod });
    return "under way";
  }

  forget(uid: string): void {
    this.#state.children.collections.delete(uid);
    this.#state.children.inspections.delete(uid);
  }
}
