// The kubelets of all nodes: each scheduled pod is either turned away or given a worker.
import { ApiError } from "../api/errors.ts";
import type { ClusterContext } from "../context.ts";
import { type ApiObject, hasFinished, isDeleting, isPod, type Pod } from "../objects.ts";
import { Bucket } from "./bucket.ts";
import type { Ledger } from "./ledger.ts";
import { Outside } from "./outside.ts";
import { PodWorker } from "./pod-worker.ts";
import { KUBELET, type NodeContext } from "./sandbox.ts";
import { Dependencies } from "./supplies.ts";

const REJECTION = { reason: "OutOfcpu", message: "Pod was rejected: Node didn't have enough resource: cpu" };

export class Kubelet {
  readonly dependencies = new Dependencies();
  readonly bucket = new Bucket();
  readonly outside = new Outside();
  /** How many of the next pods to arrive are turned away. */
  rejections = 0;
  readonly #context: NodeContext;
  readonly #workers = new Map<string, PodWorker>();

  constructor({ store, registry, time, random }: ClusterContext, ledger: Ledger) {
    const { dependencies, bucket, outside } = this;
    this.#context = { store, registry, time, random, ledger, dependencies, bucket, outside };
    store.subscribe(({ object: pod, previous, actor }) => {
      if (!isPod(pod) || pod.spec.nodeName === undefined || actor === KUBELET) return;
      const wasScheduled = previous !== undefined && isPod(previous) && previous.spec.nodeName !== undefined;
      if (wasScheduled) this.workerOf(pod)?.podChanged();
      else time.after(0, () => this.#admit(pod));
    });
  }

  workerOf(pod: ApiObject): PodWorker | undefined {
    return this.#workers.get(pod.metadata.uid);
  }

  logOf(pod: ApiObject, container: string | null): string {
    const worker = this.workerOf(pod);
    if (worker === undefined || container === null) throw new ApiError("BadRequest", "the container has not started");
    return worker.logOf(container);
  }

  #admit(scheduled: Pod): void {
    const { store, ledger } = this.#context;
    const pod = store.latest(scheduled);
    if (pod === undefined || hasFinished(pod)) return;
    if (this.rejections === 0 || isDeleting(pod)) {
      this.#workers.set(pod.metadata.uid, new PodWorker(this.#context, pod));
      return;
    }
    this.rejections--;
    ledger.disturb(pod, "disruption", KUBELET);
    store.put({ ...pod, status: { ...pod.status, ...REJECTION, phase: "Failed" } }, KUBELET);
  }
}
