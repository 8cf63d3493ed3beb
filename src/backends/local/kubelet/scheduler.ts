// Decides when a pod gets its turn, and writes what its worker reports into the pod's record.
import { availableParallelism } from "node:os";
import type { Capture } from "../../../model/children/capture.ts";
import type { Pod, PodStatus } from "../../../model/children/child.ts";
import type { PodManifest } from "../../../model/children/manifests.ts";
import { hasFinished } from "../../../model/children/pod-facts.ts";
import type { Children } from "./children.ts";
import { NODE_NAME } from "./configuration/downward.ts";
import { DEADLINE_EXCEEDED, markedDeleted, orphaned, unscheduledStatus, withReport } from "./pod-status.ts";
import { PodWorker } from "./pod-worker.ts";
import { markedEvicted } from "./pod/eviction.ts";
import type { Machine } from "./pod/pod-context.ts";
import { isDaemon } from "./pod/pod-network.ts";

/** Steps mostly wait for something, so there are more of them than processors. */
export const DEFAULT_MAX_PODS = Math.max(16, 2 * availableParallelism());

export interface SchedulerOptions {
  readonly children: Children;
  /** Undefined where nothing is to start. */
  readonly machine: Machine | undefined;
  readonly maxPods: number | undefined;
  onOutput(pod: Pod, stream: "stdout" | "stderr", chunk: Buffer): void;
  /** Asked of each pod whose work has begun. */
  evicts(pod: Pod): boolean;
  onEnded(pod: Pod, capture: Capture | undefined): void;
}

export class Scheduler {
  readonly #options: SchedulerOptions;
  readonly #maxPods: number;
  // All are keyed by UID.
  /** A daemon ends only after the steps that use it, so it takes no turn from them. */
  readonly #daemons = new Set<string>();
  readonly #manifests = new Map<string, PodManifest>();
  readonly #queue = new Map<string, Pod>();
  readonly #running = new Map<string, { worker: PodWorker; done: Promise<void> }>();

  constructor(options: SchedulerOptions) {
    this.#options = options;
    this.#maxPods = options.maxPods ?? DEFAULT_MAX_PODS;
  }

  /** Keeps what a pod needs in order to run. Its record has only what the engine reads. */
  register(pod: Pod, manifest: PodManifest): void {
    this.#manifests.set(pod.metadata.uid, manifest);
  }

  /** Stores this state of a pod that has no gate, and starts it now or in its turn. */
  schedule(pod: Pod): Pod {
    if (this.#hasRoom || isDaemon(pod)) return this.#start(pod);
    const status = unscheduledStatus("Unschedulable", `waiting its turn: at most ${this.#maxPods} steps run at once`);
    this.#queue.set(pod.metadata.uid, pod);
    return this.#options.children.update({ ...pod, status });
  }

  /** Stores this state of a pod, and ends the pod. One that has not had its turn ends at once. */
  end(pod: Pod, cause: "deadline" | "deletion"): Pod {
    const worker = this.#running.get(pod.metadata.uid)?.worker;
    if (worker === undefined && !hasFinished(pod)) {
      return this.#finish({
        ...pod,
        status: { ...pod.status, phase: "Failed", ...(cause === "deadline" && DEADLINE_EXCEEDED) },
      });
    }
    const updated = this.#options.children.update(pod);
    if (cause === "deadline") worker?.expire();
    else worker?.terminate();
    return updated;
  }

  captureOf(pod: Pod): Capture | undefined {
    return this.#running.get(pod.metadata.uid)?.worker.capture;
  }

  killAll(): void {
    for (const { worker } of this.#running.values()) worker.kill();
  }

  async close(): Promise<void> {
    this.#queue.clear();
    this.#manifests.clear();
    this.killAll();
    await Promise.all([...this.#running.values()].map(({ done }) => done));
  }

  get #hasRoom(): boolean {
    return this.#running.size - this.#daemons.size < this.#maxPods;
  }

  #start(pod: Pod): Pod {
    const { children, machine } = this.#options;
    const { uid } = pod.metadata;
    const manifest = this.#manifests.get(uid);
    if (manifest === undefined || machine === undefined) return this.#finish(orphaned(pod));

    const withStatus = (status: PodStatus): Pod => withReport(children.current(pod) ?? pod, status);
    const worker = new PodWorker({ ...manifest, uid }, machine, {
      onStatus: (status) => children.update(withStatus(status)),
      onOutput: (stream, chunk) => this.#options.onOutput(children.current(pod) ?? pod, stream, chunk),
      offerEviction: () => this.#offerEviction(children.current(pod) ?? pod),
    });
    const spec = { ...pod.spec, nodeName: pod.spec.nodeName ?? NODE_NAME };
    const bound = children.update({ ...pod, spec, status: worker.status() });
    const done = worker.run().then((status) => {
      this.#running.delete(uid);
      this.#daemons.delete(uid);
      this.#finish(withStatus(status), worker.capture);
      this.#startNext();
    });
    this.#running.set(uid, { worker, done });
    if (isDaemon(pod)) this.#daemons.add(uid);
    return bound;
  }

  #offerEviction(pod: Pod): boolean {
    if (!this.#options.evicts(pod)) return false;
    this.end(markedDeleted(markedEvicted(pod)), "deletion");
    return true;
  }

  #startNext(): void {
    for (const [uid, pod] of this.#queue) {
      if (!this.#hasRoom) return;
      this.#queue.delete(uid);
      this.#start(this.#options.children.current(pod) ?? pod);
    }
  }

  #finish(pod: Pod, capture?: Capture): Pod {
    this.#manifests.delete(pod.metadata.uid);
    this.#queue.delete(pod.metadata.uid);
    const ended = this.#options.children.update(pod);
    this.#options.onEnded(ended, capture);
    return ended;
  }
}
