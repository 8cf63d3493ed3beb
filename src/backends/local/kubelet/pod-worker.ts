// Runs one pod: its deadline, its end and its status. The last status that it gives is terminal, and comes only after
// its processes, containers and scratch space have gone.
import { setMaxListeners } from "node:events";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { type Capture, captureRequestOf } from "../../../model/children/capture.ts";
import type { ContainerStatus, PodStatus } from "../../../model/children/child.ts";
import { MAIN_CONTAINER } from "../../../model/keys.ts";
import { messageOf } from "../../../util/errors.ts";
import { systemClock } from "../../../util/system-clock.ts";
import { DEFAULT_GRACE_SECONDS } from "./admission.ts";
import type { AdmittedPod } from "./configuration/downward.ts";
import { PodContainers } from "./pod-containers.ts";
import { DEADLINE_EXCEEDED, NOT_LOCATED, now, unknownState } from "./pod-status.ts";
import { containerScratchOf, type Machine, type PodContext, type Worker } from "./pod/pod-context.ts";
import { removeFolder } from "./remove-folder.ts";

interface PodListener extends Pick<PodContext, "onOutput" | "offerEviction"> {
  onStatus(status: PodStatus): void;
}

export class PodWorker {
  readonly #context: PodContext;
  readonly #containers: PodContainers;
  readonly #ending = new AbortController();
  readonly #killed = new AbortController();
  readonly #cancelTimers: (() => void)[] = [];
  readonly #startTime = now();
  #initializedAt: string | undefined;
  #isPastDeadline = false;
  #isEvicted = false;
  #isDone = false;

  constructor(pod: AdmittedPod, machine: Machine, listener: PodListener) {
    setMaxListeners(0, this.#ending.signal, this.#killed.signal);
    this.#context = {
      pod,
      machine,
      scratch: join(machine.folders.scratch, pod.uid),
      ending: this.#ending.signal,
      killed: this.#killed.signal,
      onOutput: listener.onOutput,
      onState: () => listener.onStatus(this.status()),
      offerEviction: () => {
        if (this.#ending.signal.aborted || !listener.offerEviction()) return false;
        this.#isEvicted = true;
        return true;
      },
    };
    this.#containers = new PodContainers(this.#context);
    if (this.#containers.initContainers.length === 0) this.#initializedAt = this.#startTime;
  }

  /** Undefined until there is something to tell. */
  get capture(): Capture | undefined {
    const { containers, services } = this.#containers;
    const outputs = containers.find(({ name }) => name === MAIN_CONTAINER)?.outputs;
    const transfers = services.saver.results;
    if (transfers === undefined) return outputs && { outputs };
    const owners = containers.filter(({ name }) => services.saver.hasWorkFor(name));
    if (!this.#isDone && !owners.every(({ hasFinished }) => hasFinished)) return undefined;
    const neverRan = captureRequestOf(this.#context.pod) ? { lost: "the step never ran" } : { files: [] };
    return { outputs: outputs ?? neverRan, transfers };
  }

  /** Resolves to the terminal status. */
  async run(): Promise<PodStatus> {
    const { pod, machine, scratch } = this.#context;
    const { activeDeadlineSeconds } = pod.spec;
    if (activeDeadlineSeconds !== undefined) this.#after(activeDeadlineSeconds, () => this.expire());
    // A run that is retried uses the names of its failed pods again.
    const logs = machine.folders.logsOf(pod.metadata.name);
    if (existsSync(logs))
      await removeFolder(logs).catch((error: unknown) => machine.warn("NotRemoved", messageOf(error)));
    if (this.#initializedAt === undefined && (await this.#containers.initialize())) {
      this.#initializedAt = now();
      this.#context.onState();
    }
    if (this.#initializedAt !== undefined) await this.#containers.runContainers();
    this.#isDone = true;
    this.#killAfterGrace();
    await this.#containers.dismissSidecars();
    for (const cancel of this.#cancelTimers) cancel();
    await this.#containers.services.network.close();
    // Closing the kubelet tries again, and fails if it has to.
    const workers = [...this.#containers.initContainers, ...this.#containers.containers];
    for (const folder of [...workers.map(({ name }) => containerScratchOf(this.#context, name)), scratch])
      await removeFolder(folder).catch((error: unknown) => machine.warn("ScratchNotRemoved", messageOf(error)));
    return this.#finalStatus();
  }

  /** Ends the pod as its deadline does: it fails, whatever its containers exit with. */
  expire(): void {
    if (this.#isDone || this.#containers.containers.every(({ hasFinished }) => hasFinished)) return;
    this.#isPastDeadline = true;
    this.terminate();
  }

  /** SIGTERM now, and SIGKILL when the grace period is over. */
  terminate(): void {
    if (this.#isDone || this.#ending.signal.aborted) return;
    this.#ending.abort();
    this.#containers.signal("SIGTERM");
    this.#killAfterGrace();
  }

  kill(): void {
    this.#ending.abort();
    this.#killed.abort();
    this.#containers.signal("SIGKILL");
  }

  status(): PodStatus {
    const { initContainers, containers } = this.#containers;
    const { ip } = this.#context.pod;
    const statusesOf = (workers: readonly Worker[]): ContainerStatus[] =>
      workers.map(({ name, state, isReady, restartCount }) => ({
        name,
        state,
        ready: isReady,
        ...(restartCount && { restartCount }),
      }));
    return {
      phase: containers.some(({ state: { waiting } }) => waiting && waiting.reason !== "CrashLoopBackOff")
        ? "Pending"
        : "Running",
      startTime: this.#startTime,
      ...(ip !== undefined && { podIP: ip }),
      conditions: [
        { type: "PodScheduled", status: "True", lastTransitionTime: this.#startTime },
        this.#initializedAt === undefined
          ? { type: "Initialized", status: "False", lastTransitionTime: this.#startTime }
          : { type: "Initialized", status: "True", lastTransitionTime: this.#initializedAt },
        { type: "Ready", status: this.#containers.isReady ? "True" : "False" },
      ],
      ...(initContainers.length > 0 && { initContainerStatuses: statusesOf(initContainers) }),
      containerStatuses: statusesOf(containers),
    };
  }

  #finalStatus(): PodStatus {
    const { containers } = this.#containers;
    for (const container of this.#initializedAt === undefined ? [] : containers) {
      if (container.state.waiting) container.state = unknownState(NOT_LOCATED);
    }
    if (this.#isPastDeadline) return { ...this.status(), phase: "Failed", ...DEADLINE_EXCEEDED };
    // Process 1 may sit out SIGTERM and exit 0. A Job would call that a success, and the eviction would have no effect.
    const hasSucceeded = !this.#isEvicted && containers.every(({ state }) => state.terminated?.exitCode === 0);
    return { ...this.status(), phase: hasSucceeded ? "Succeeded" : "Failed" };
  }

  #killAfterGrace(): void {
    this.#after(this.#context.pod.spec.terminationGracePeriodSeconds ?? DEFAULT_GRACE_SECONDS, () => this.kill());
  }

  #after(seconds: number, callback: () => void): void {
    this.#cancelTimers.push(systemClock.after(seconds * 1000, callback));
  }
}
