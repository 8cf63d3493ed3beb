// Runs one pod: its init containers in order, then its containers together. The last status that it gives is terminal,
// and comes only after its processes, containers and scratch space have gone.
import { setMaxListeners } from "node:events";
import { join } from "node:path";
import type { Capture } from "../../engine/children/capture.ts";
import type { ContainerStatus, PodStatus } from "../../engine/children/child.ts";
import { MAIN_CONTAINER } from "../../engine/keys.ts";
import { systemClock } from "../../runner/system-clock.ts";
import { messageOf } from "../../runner/message-of.ts";
import { DEFAULT_GRACE_SECONDS } from "./admission.ts";
import { ContainerWorker, type Machine, type PodContext } from "./container-worker.ts";
import type { AdmittedPod } from "./downward.ts";
import { DEADLINE_EXCEEDED, NOT_LOCATED, now, unknownState } from "./pod-status.ts";
import { removeFolder } from "./remove.ts";
import { PodVolumes } from "./volumes.ts";

export interface PodListener {
  onStatus(status: PodStatus): void;
  onOutput: PodContext["onOutput"];
  offerEviction: PodContext["offerEviction"];
}

export class PodWorker {
  readonly #context: PodContext;
  readonly #initContainers: ContainerWorker[];
  readonly #containers: ContainerWorker[];
  readonly #ending = new AbortController();
  readonly #cancelTimers: (() => void)[] = [];
  readonly #startTime = now();
  #initializedAt: string | undefined;
  #isPastDeadline = false;
  #isEvicted = false;
  #isDone = false;

  constructor(pod: AdmittedPod, machine: Machine, listener: PodListener) {
    const scratch = join(machine.folders.scratch, pod.uid);
    setMaxListeners(0, this.#ending.signal);
    this.#context = {
      pod,
      machine,
      scratch,
      volumes: new PodVolumes(pod, scratch, machine),
      ending: this.#ending.signal,
      onOutput: listener.onOutput,
      onState: () => listener.onStatus(this.status()),
      offerEviction: () => {
        if (this.#ending.signal.aborted || !listener.offerEviction()) return false;
        this.#isEvicted = true;
        return true;
      },
    };
    const { initContainers = [], containers } = pod.spec;
    const reason = initContainers.length > 0 ? "PodInitializing" : "ContainerCreating";
    this.#initContainers = initContainers.map((container) => new ContainerWorker(container, this.#context, reason));
    this.#containers = containers.map((container) => new ContainerWorker(container, this.#context, reason));
    if (initContainers.length === 0) this.#initializedAt = this.#startTime;
  }

  get capture(): Capture | undefined {
    return this.#containers.find(({ name }) => name === MAIN_CONTAINER)?.capture;
  }

  /** Resolves to the terminal status. */
  async run(): Promise<PodStatus> {
    const { pod, machine, scratch } = this.#context;
    const { activeDeadlineSeconds } = pod.spec;
    if (activeDeadlineSeconds !== undefined) this.#after(activeDeadlineSeconds, () => this.expire());
    if (await this.#initialize()) await this.#runContainers();
    this.#isDone = true;
    for (const cancel of this.#cancelTimers) cancel();
    // Closing the kubelet tries again, and fails if it has to.
    await removeFolder(scratch).catch((error: unknown) => machine.warn("ScratchNotRemoved", messageOf(error)));
    return this.#finalStatus();
  }

  /** Ends the pod as its deadline does: it fails, whatever its containers exit with. */
  expire(): void {
    if (this.#isDone || this.#containers.every(({ hasExited }) => hasExited)) return;
    this.#isPastDeadline = true;
    this.terminate();
  }

  /** SIGTERM now, and SIGKILL when the grace period is over. */
  terminate(): void {
    if (this.#isDone || this.#ending.signal.aborted) return;
    this.#signal("SIGTERM");
    this.#after(this.#context.pod.spec.terminationGracePeriodSeconds ?? DEFAULT_GRACE_SECONDS, () => this.kill());
  }

  kill(): void {
    this.#signal("SIGKILL");
  }

  status(): PodStatus {
    const statusesOf = (workers: ContainerWorker[]): ContainerStatus[] =>
      workers.map(({ name, state }) => ({ name, state }));
    return {
      phase: this.#containers.some(({ state }) => state.waiting) ? "Pending" : "Running",
      startTime: this.#startTime,
      conditions: [
        { type: "PodScheduled", status: "True", lastTransitionTime: this.#startTime },
        this.#initializedAt === undefined
          ? { type: "Initialized", status: "False", lastTransitionTime: this.#startTime }
          : { type: "Initialized", status: "True", lastTransitionTime: this.#initializedAt },
      ],
      ...(this.#initContainers.length > 0 && { initContainerStatuses: statusesOf(this.#initContainers) }),
      containerStatuses: statusesOf(this.#containers),
    };
  }

  async #initialize(): Promise<boolean> {
    for (const container of this.#initContainers) {
      await container.run();
      if (container.state.terminated?.exitCode !== 0) return false;
      if (container === this.#initContainers.at(-1)) this.#initializedAt = now();
      this.#context.onState();
    }
    return true;
  }

  async #runContainers(): Promise<void> {
    let remaining = this.#containers.length;
    const runs = this.#containers.map(async (container) => {
      await container.run();
      remaining -= 1;
      if (remaining > 0) this.#context.onState();
    });
    await Promise.all(runs);
  }

  #finalStatus(): PodStatus {
    for (const container of this.#initializedAt === undefined ? [] : this.#containers) {
      if (container.state.waiting) container.state = unknownState(NOT_LOCATED);
    }
    if (this.#isPastDeadline) return { ...this.status(), phase: "Failed", ...DEADLINE_EXCEEDED };
    // Process 1 may sit out SIGTERM and exit 0. A Job would call that a success, and the eviction would have no effect.
    const hasSucceeded = !this.#isEvicted && this.#containers.every(({ state }) => state.terminated?.exitCode === 0);
    return { ...this.status(), phase: hasSucceeded ? "Succeeded" : "Failed" };
  }

  #signal(signal: "SIGTERM" | "SIGKILL"): void {
    this.#ending.abort();
    for (const container of [...this.#initContainers, ...this.#containers]) container.signal(signal);
  }

  #after(seconds: number, callback: () => void): void {
    this.#cancelTimers.push(systemClock.after(seconds * 1000, callback));
  }
}
