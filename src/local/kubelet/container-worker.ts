// Takes one container from waiting to terminated: pull, configure, start, capture, remove.
import { once } from "node:events";
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { type Capture, type CapturedFile, captureRequestOf } from "../../engine/children/capture.ts";
import { MAIN_CONTAINER } from "../../engine/keys.ts";
import type { Container } from "../../manifest/schema/kubernetes.ts";
import { type BackoffPolicy, backoffMs, DEFAULT_BACKOFF } from "../../runner/backoff.ts";
import { messageOf } from "../../runner/message-of.ts";
import {
  type Exit,
  ImageError,
  type Launch,
  type Runtime,
  START_ERROR_EXIT_CODE,
  type StartedContainer,
} from "../runtimes/runtime.ts";
import type { Traces } from "../runtimes/traces.ts";
import type { AdmittedPod } from "./downward.ts";
import { environmentOf, expand } from "./environment.ts";
import { exposeToEviction } from "./eviction.ts";
import type { RunFolders } from "./folders.ts";
import { LogWriter, readLastLines } from "./logs.ts";
import type { Pipe, Pipes } from "./pipes.ts";
import { type ContainerState, now, terminatedState } from "./pod-status.ts";
import { ResultBuffer } from "./result-buffer.ts";
import type { PodVolumes, VolumeSources } from "./volumes.ts";

const PULL_BACKOFF: BackoffPolicy = { initialDelayMs: 2000, maxDelayMs: 60_000 };
const MESSAGE_FROM_LOG = { lines: 80, characters: 2048 };

/** What all of a run's pods share. */
export interface Machine extends VolumeSources {
  readonly runtime: Runtime;
  readonly folders: RunFolders;
  readonly traces: Traces;
  readonly pipes: Pipes;
  /** Aborted when the kubelet closes. */
  readonly closing: AbortSignal;
  warn(reason: string, message: string): void;
}

/** What a container needs of its pod. */
export interface PodContext {
  readonly pod: AdmittedPod;
  readonly machine: Machine;
  readonly scratch: string;
  readonly volumes: PodVolumes;
  /** Aborted when the pod is to end. Nothing starts after that. */
  readonly ending: AbortSignal;
  onOutput(stream: "stdout" | "stderr", chunk: Buffer): void;
  onState(): void;
  /** Evicts the pod if that was asked for, and says whether it did. */
  offerEviction(): boolean;
}

type Configuration = Pick<Launch, "image" | "env" | "mounts">;

export class ContainerWorker {
  readonly name: string;
  state: ContainerState;
  capture: Capture | undefined;
  /** True from the moment that the command ends, which is before its `state` says so. */
  hasExited = false;
  readonly #container: Container;
  readonly #context: PodContext;
  #started: StartedContainer | undefined;
  #signal: "SIGTERM" | "SIGKILL" | undefined;

  constructor(container: Container, context: PodContext, waitingReason: string) {
    this.name = container.name;
    this.state = { waiting: { reason: waitingReason } };
    this.#container = container;
    this.#context = context;
  }

  /** Leaves `state` terminated, or waiting if the pod ended first. The pod reports that last state itself. */
  async run(): Promise<void> {
    const configuration = await this.#prepare();
    if (configuration === undefined || this.#context.ending.aborted) return;
    const { pod, machine } = this.#context;
    const log = new LogWriter(machine.folders.logOf(pod.metadata.name, this.name), (error) =>
      machine.warn("LogNotKept", `the rest of the log of ${pod.metadata.name} is not kept: ${messageOf(error)}`),
    );
    const state = await this.#execute(configuration, log);
    log.close();
    await this.#remove();
    this.state = await this.#withMessageFromLog(state);
  }

  signal(signal: "SIGTERM" | "SIGKILL"): void {
    if (this.#signal === "SIGKILL" || this.#signal === signal) return;
    this.#signal = signal;
    this.#started?.signal(signal);
  }

  #report(state: ContainerState): void {
    this.state = state;
    this.#context.onState();
  }

  async #prepare(): Promise<Configuration | undefined> {
    const { pod, machine, volumes } = this.#context;
    const image = await this.#pull();
    if (image === undefined) return undefined;
    try {
      const env = environmentOf(pod, this.#container, machine.supplied, machine.runtime.name);
      return { image, env, mounts: volumes.mountsOf(this.#container, env) };
    } catch (error) {
      return this.#waitForEnd("CreateContainerConfigError", messageOf(error));
    }
  }

  async #pull(): Promise<string | undefined> {
    const { machine, ending } = this.#context;
    const image = this.#container.image ?? "";
    for (let failures = 1; !ending.aborted; failures += 1) {
      try {
        return (await machine.runtime.pull?.(this.#container, machine.traces, ending)) ?? image;
      } catch (error) {
        if (ending.aborted) break;
        const reason = error instanceof ImageError ? error.reason : "ErrImagePull";
        if (reason !== "ErrImagePull") return this.#waitForEnd(reason, messageOf(error));
        this.#report({ waiting: { reason, message: messageOf(error) } });
        const message = `Back-off pulling image "${image}": ErrImagePull: ${messageOf(error)}`;
        this.#report({ waiting: { reason: "ImagePullBackOff", message } });
        await pause(backoffMs(PULL_BACKOFF, failures, Math.random()), ending);
      }
    }
    return undefined;
  }

  /** As on a cluster, such a container waits. Writing it off is the engine's decision. */
  async #waitForEnd(reason: string, message: string): Promise<undefined> {
    const { ending } = this.#context;
    this.#report({ waiting: { reason, message } });
    if (!ending.aborted) await once(ending, "abort");
    return undefined;
  }

  async #execute(configuration: Configuration, log: LogWriter): Promise<ContainerState> {
    const request = this.name === MAIN_CONTAINER ? captureRequestOf(this.#context.pod) : undefined;
    const result = request?.result ? new ResultBuffer() : undefined;
    const pipes: Pipe[] = [];
    const openPipe = (stream: "stdout" | "stderr"): number => {
      const pipe = this.#context.machine.pipes.open((chunk) => {
        if (stream === "stdout") result?.add(chunk);
        log.write(chunk);
        this.#context.onOutput(stream, chunk);
      });
      pipes.push(pipe);
      return pipe.writeFd;
    };

    const startedAt = now();
    const exit = await this.#start(configuration, openPipe)
      .finally(() => pipes.forEach((pipe) => pipe.handOver()))
      .then(
        (started) => this.#watch(started, startedAt),
        (error: unknown): Exit => ({
          exitCode: START_ERROR_EXIT_CODE,
          reason: "StartError",
          message: messageOf(error),
        }),
      );
    this.hasExited = true;
    const state = terminatedState(exit, startedAt);
    await Promise.all(pipes.map((pipe) => pipe.drain()));
    if (request) this.capture = await this.#captureOutputs(request.files, result);
    return state;
  }

  async #start(
    configuration: Configuration,
    openPipe: (stream: "stdout" | "stderr") => number,
  ): Promise<StartedContainer> {
    const { pod, machine } = this.#context;
    const { command = [], args = [] } = this.#container;
    const scratch = join(this.#context.scratch, `container-${this.name}`);
    mkdirSync(scratch, { recursive: true, mode: 0o700 });
    return machine.runtime.start({
      ...configuration,
      pod: pod.spec,
      container: this.#container,
      hostname: pod.spec.hostname ?? pod.metadata.name.slice(0, 63).replace(/[.-]+$/, ""),
      command: command.map((word) => expand(word, configuration.env)),
      args: args.map((word) => expand(word, configuration.env)),
      scratch,
      stdoutFd: openPipe("stdout"),
      stderrFd: openPipe("stderr"),
      traces: machine.traces,
    });
  }

  #watch(started: StartedContainer, startedAt: string): Promise<Exit> {
    this.#started = started;
    if (this.#signal) started.signal(this.#signal);
    this.#report({ running: { startedAt } });
    if (this.#context.pod.spec.initContainers?.includes(this.#container)) return started.exited;
    return exposeToEviction(started.exited, () => this.#context.offerEviction());
  }

  async #captureOutputs(paths: readonly string[], result: ResultBuffer | undefined): Promise<Capture> {
    const files: CapturedFile[] = [];
    try {
      for (const path of paths) files.push((await this.#started?.readFile(path)) ?? { problem: "unreadable" });
    } catch (error) {
      return { outputs: { lost: messageOf(error) } };
    }
    return { outputs: result ? { result: result.result(), files } : { files } };
  }

  /** A container that may still be running must not be reported as ended, so this insists. */
  async #remove(): Promise<void> {
    const { pod, machine } = this.#context;
    for (let failures = 1; ; failures += 1) {
      try {
        await this.#started?.remove?.();
        return;
      } catch (error) {
        if (machine.closing.aborted) return;
        const message = `cannot remove the container of ${pod.metadata.name}, and will keep trying: ${messageOf(error)}`;
        if (failures === 1) machine.warn("FailedKillPod", message);
        await pause(backoffMs(DEFAULT_BACKOFF, failures, Math.random()), machine.closing);
      }
    }
  }

  async #withMessageFromLog({ terminated }: ContainerState): Promise<ContainerState> {
    if (!terminated?.exitCode || terminated.message) return { terminated };
    // Some engines give the reason for a failed start only on the container's standard error.
    const hasNotStarted = terminated.reason === "StartError";
    if (!hasNotStarted && this.#container.terminationMessagePolicy !== "FallbackToLogsOnError") return { terminated };
    const { pod, machine } = this.#context;
    const lines = await readLastLines(machine.folders.logOf(pod.metadata.name, this.name), MESSAGE_FROM_LOG.lines);
    const tail = lines.slice(-MESSAGE_FROM_LOG.characters);
    const program = this.#container.command?.[0] ?? "the image's entrypoint";
    return { terminated: { ...terminated, message: hasNotStarted ? `cannot start ${program}: ${tail.trim()}` : tail } };
  }
}

function pause(delayMs: number, signal: AbortSignal): Promise<void> {
  return sleep(delayMs, undefined, { signal }).catch(() => undefined);
}
