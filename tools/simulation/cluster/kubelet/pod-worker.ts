// The kubelet's care of one pod: it acts on what the API says, and reports what the containers do. Both take a moment,
// so the API always trails the truth.
import type { Range } from "../../random.ts";
import { SECOND_MS } from "../../virtual-time.ts";
import { ApiError } from "../api/errors.ts";
import { hasFinished, isDeleting, type Pod, type PodStatus, withCondition } from "../objects.ts";
import { KUBELET, type NodeContext, Sandbox } from "./sandbox.ts";

const POD_IP = "192.0.2.1";
const NOTICE_MS: Range = [5, 1000];
const REPORT_MS: Range = [5, 1500];

/** Why the kubelet itself ended the pod. */
interface Sentence {
  readonly reason: "DeadlineExceeded" | "Evicted";
  readonly message: string;
}

export class PodWorker {
  readonly #context: NodeContext;
  readonly #pod: Pod;
  readonly #sandbox: Sandbox;
  readonly #startTime: string;
  readonly #pending = new Set<"sync" | "report">();
  #sentence: Sentence | undefined;
  #cancelDeadline: (() => void) | undefined;
  #isSilent = false;

  constructor(context: NodeContext, pod: Pod) {
    this.#context = context;
    this.#pod = pod;
    this.#startTime = context.time.timestamp();
    this.#sandbox = new Sandbox(context, pod, () => this.#soon("report"));
    this.#soon("sync");
    this.#soon("report");
  }

  podChanged(): void {
    this.#soon("sync");
  }

  /** Evicts the pod because its node is short of memory. The object stays. */
  relievePressure(): void {
    if (this.#isSilent) return;
    this.#condemn({ reason: "Evicted", message: "The node was low on resource: memory." });
  }

  /** Says whether the node had been reachable. */
  fallSilent(): boolean {
    if (this.#isSilent) return false;
    this.#context.ledger.disturb(this.#pod, "silence", KUBELET);
    this.#isSilent = true;
    return true;
  }

  reconnect(): void {
    this.#isSilent = false;
    this.#soon("sync");
    this.#soon("report");
  }

  powerOff(): void {
    this.#sandbox.kill();
  }

  logOf(container: string): string {
    if (this.#isSilent) throw new ApiError("InternalError", "dial tcp: i/o timeout");
    const pod = this.#context.store.latest(this.#pod);
    if (pod && hasFinished(pod) && (isDeleting(pod) || this.#sentence?.reason === "Evicted")) {
      return `unable to retrieve container logs for containerd://${container}`;
    }
    const log = this.#sandbox.logs.get(container);
    if (log === undefined && this.#sandbox.hasEnded) throw new ApiError("BadRequest", `${container} is terminated`);
    return log ?? "";
  }

  #soon(job: "sync" | "report"): void {
    if (this.#pending.has(job)) return;
    this.#pending.add(job);
    const { time, random } = this.#context;
    time.after(random.magnitude(job === "sync" ? NOTICE_MS : REPORT_MS), () => {
      this.#pending.delete(job);
      if (this.#isSilent) return;
      if (job === "sync") this.#sync();
      else this.#report();
    });
  }

  #sync(): void {
    const { store, time } = this.#context;
    const pod = store.latest(this.#pod);
    if (pod === undefined || isDeleting(pod)) {
      this.#sandbox.terminate((pod?.metadata.deletionGracePeriodSeconds ?? 0) * SECOND_MS);
    } else if (pod.spec.activeDeadlineSeconds !== undefined) {
      const deadline = Date.parse(this.#startTime) + pod.spec.activeDeadlineSeconds * SECOND_MS;
      const message = "Pod was active on the node longer than the specified deadline";
      this.#cancelDeadline?.();
      this.#cancelDeadline = time.after(deadline - time.now(), () =>
        this.#condemn({ reason: "DeadlineExceeded", message }),
      );
    }
  }

  #condemn(sentence: Sentence): void {
    if (this.#sentence !== undefined || this.#sandbox.hasEnded) return;
    this.#sentence = sentence;
    const isEviction = sentence.reason === "Evicted";
    this.#context.ledger.disturb(this.#pod, isEviction ? "disruption" : "deadline", KUBELET);
    this.#sandbox.terminate(isEviction ? 0 : this.#pod.spec.terminationGracePeriodSeconds * SECOND_MS);
  }

  #report(): void {
    const { store, registry } = this.#context;
    let pod = store.latest(this.#pod);
    // A kubelet says nothing of a pod's containers while it waits for them to die.
    if (pod === undefined || (this.#sentence?.reason === "Evicted" && !this.#sandbox.hasEnded)) return;
    const status = hasFinished(pod) ? pod.status : this.#statusOf(pod);
    if (JSON.stringify(status) !== JSON.stringify(pod.status)) pod = store.put({ ...pod, status }, KUBELET);
    if (hasFinished(pod) && pod.metadata.deletionGracePeriodSeconds) {
      registry.delete(pod, { gracePeriodSeconds: 0 }, KUBELET);
    }
  }

  #statusOf({ spec, status: reported }: Pod): PodStatus {
    const [initContainerStatuses, containerStatuses = []] = [spec.initContainers, spec.containers].map((containers) =>
      containers?.map((container) => {
        const state = this.#sandbox.stateOf(container);
        return { name: container.name, ready: state.running !== undefined, state };
      }),
    );
    const status = { ...reported, startTime: this.#startTime, podIP: POD_IP, initContainerStatuses, containerStatuses };
    if (!this.#sandbox.hasEnded) {
      return { ...status, phase: containerStatuses.some(({ state }) => state.waiting) ? "Pending" : "Running" };
    }
    const sentence = this.#sentence;
    const exitedWell = containerStatuses.every(({ state }) => state.terminated?.exitCode === 0);
    // An evicted pod whose containers exit 0 counts as succeeded, and only its condition tells otherwise.
    const ended: PodStatus =
      exitedWell && sentence?.reason !== "DeadlineExceeded"
        ? { ...status, phase: "Succeeded" }
        : { ...status, ...sentence, phase: "Failed" };
    if (sentence?.reason !== "Evicted") return ended;
    const target = { type: "DisruptionTarget", status: "True", reason: "TerminationByKubelet" } as const;
    return withCondition(ended, { ...target, lastTransitionTime: this.#context.time.timestamp() });
  }
}
