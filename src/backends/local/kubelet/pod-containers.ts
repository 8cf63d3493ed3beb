// A pod's workers, and the order among them: init containers one by one, then the others together, each after those
// that it depends on. Native sidecars run from their place among the first until the others have ended.
import { containerOrderOf } from "../../../model/children/order.ts";
import { transferRequestOf } from "../../../model/children/transfers.ts";
import { MAIN_CONTAINER } from "../../../model/keys.ts";
import type { Container } from "../../../model/manifest/schema/kubernetes.ts";
import { backoffMs, type BackoffPolicy } from "../../../util/backoff.ts";
import { podVolumes } from "./configuration/volumes.ts";
import { ContainerWorker, type RunPolicy } from "./containers/container-worker.ts";
import { ExecutorWorker } from "./containers/executor-worker.ts";
import type { PodServices } from "./containers/preparation.ts";
import { ArtifactSaver, FetchWorker } from "./containers/transfers.ts";
import { aborted, isExecutorPod, type PodContext, type Worker } from "./pod/pod-context.ts";
import { isNativeSidecar, sharedNetwork } from "./pod/pod-network.ts";

const RESTART_BACKOFF: BackoffPolicy = { initialDelayMs: 1000, maxDelayMs: 60_000 };

/** A kubelet's own pauses, since a Job's `backoffLimit` gives what it waits for that much time. */
const ON_FAILURE: Partial<RunPolicy> = {
  startsAfresh: true,
  pauseAfter: ({ exitCode }, tries) => {
    if (exitCode === 0) return undefined;
    return tries === 1 ? 0 : Math.min(10_000 * 2 ** (tries - 2), 300_000);
  },
};

export class PodContainers {
  readonly services: PodServices;
  readonly initContainers: readonly Worker[];
  readonly containers: readonly Worker[];
  readonly #context: PodContext;
  /** Of the native sidecars: each resolves when its container has started. */
  readonly #starts = new Map<Worker, Promise<void>>();
  readonly #runs = new Map<Worker, Promise<void>>();

  constructor(context: PodContext) {
    const { pod, scratch, machine } = context;
    const request = transferRequestOf(pod);
    const volumes = podVolumes(pod, scratch, machine);
    const inputs = request?.inputs.length ? new FetchWorker(request, context, volumes) : undefined;
    this.#context = context;
    this.services = { volumes, inputs, network: sharedNetwork(context), saver: new ArtifactSaver(request, context) };
    const own = (pod.spec.initContainers ?? []).map((container) => this.#initWorkerOf(container));
    this.initContainers = inputs ? [inputs, ...own] : own;
    this.containers = pod.spec.containers.map((container) => this.#workerOf(container));
  }

  get isReady(): boolean {
    return [...this.#starts.keys(), ...this.containers].every(({ isReady }) => isReady);
  }

  /** Resolves to whether the containers may start. */
  async initialize(): Promise<boolean> {
    for (const worker of this.initContainers) {
      const start = this.#starts.get(worker);
      await Promise.race([this.#run(worker), ...(start ? [start] : [])]);
      if (start ? this.#context.ending.aborted : worker.state.terminated?.exitCode !== 0) return false;
      if (worker !== this.initContainers.at(-1)) this.#context.onState();
    }
    return true;
  }

  async runContainers(): Promise<void> {
    let remaining = this.containers.length;
    const runs = this.containers.map(async (worker) => {
      await this.#run(worker);
      remaining -= 1;
      if (remaining > 0) this.#context.onState();
    });
    await Promise.all(runs);
  }

  /** Native sidecars serve the others to the last, so SIGTERM reaches them only through `dismissSidecars`. */
  signal(signal: "SIGTERM" | "SIGKILL"): void {
    for (const worker of [...this.initContainers, ...this.containers]) {
      if (signal === "SIGKILL" || !this.#starts.has(worker)) worker.signal?.(signal);
    }
  }

  async dismissSidecars(): Promise<void> {
    for (const worker of [...this.#starts.keys()].reverse()) {
      worker.signal?.("SIGTERM");
      await this.#runs.get(worker);
    }
  }

  get #restartPolicy(): Partial<RunPolicy> {
    return this.#context.pod.spec.restartPolicy === "OnFailure" ? ON_FAILURE : {};
  }

  #run(worker: Worker): Promise<void> {
    const run = worker.run();
    this.#runs.set(worker, run);
    return run;
  }

  #initWorkerOf(container: Container): Worker {
    const build = (policy: Partial<RunPolicy>): Worker =>
      new ContainerWorker(container, this.#context, this.services, { waitingReason: "PodInitializing", ...policy });
    if (!isNativeSidecar(container)) return build(this.#restartPolicy);
    let onStarted: () => void;
    const start = new Promise<void>((settle) => (onStarted = settle));
    const worker = build({
      startsAfresh: true,
      onStarted: () => onStarted(),
      pauseAfter: (_, tries) => backoffMs(RESTART_BACKOFF, tries, Math.random()),
    });
    // If the pod is to end first, nothing must wait for the start.
    this.#starts.set(worker, Promise.race([start, aborted(this.#context.ending)]));
    return worker;
  }

  #workerOf(container: Container): Worker {
    const context = this.#context;
    const waitingReason = this.initContainers.length > 0 ? "PodInitializing" : "ContainerCreating";
    if (container.name === MAIN_CONTAINER && isExecutorPod(context.pod)) {
      return new ExecutorWorker(context, this.services, waitingReason);
    }
    const order = containerOrderOf(context.pod);
    const after = order && Object.hasOwn(order.after, container.name) ? order.after[container.name] : undefined;
    return new ContainerWorker(container, context, this.services, {
      waitingReason,
      ...this.#restartPolicy,
      ...(after?.length && { turn: () => this.#failureAmong(after) }),
      ...(order &&
        after && {
          pauseAfter: ({ exitCode }, tries) => (exitCode !== 0 && tries < order.tries ? order.pauseMs : undefined),
        }),
    });
  }

  /** Resolves when the first of them fails, when all have succeeded, or when the pod is to end. */
  #failureAmong(names: readonly string[]): Promise<string | undefined> {
    return new Promise((settle) => {
      const waits = names.map(async (name) => {
        const worker = this.containers.find((candidate) => candidate.name === name);
        if (worker) await this.#runs.get(worker);
        const exitCode = worker?.state.terminated?.exitCode;
        if (exitCode === undefined) settle(`dependency "${name}" did not run`);
        else if (exitCode !== 0) settle(`dependency "${name}" exited with non-zero code: ${exitCode}`);
      });
      void Promise.race([Promise.all(waits), aborted(this.#context.ending)]).then(() => settle(undefined));
    });
  }
}
