// Takes one container from waiting to terminated: prepare, wait for its turn, try, capture, save, remove.
import { existsSync, mkdirSync } from "node:fs";
import { DEPENDENCY_FAILED_EXIT_CODE } from "../../../../model/children/order.ts";
import { withoutSecretProgram } from "../../../../model/children/secret-programs.ts";
import { MAIN_CONTAINER } from "../../../../model/keys.ts";
import type { Container } from "../../../../model/manifest/schema/kubernetes.ts";
import { messageOf } from "../../../../util/errors.ts";
import { sleep } from "../../../../util/waiting.ts";
import { type Exit, type StartedContainer, startError, STOPPED, type Streams } from "../../runtimes/runtime.ts";
import { expand } from "../configuration/environment.ts";
import type { Pipe } from "../pipes.ts";
import { type ContainerState, now, terminatedState } from "../pod-status.ts";
import { ContainerOutput } from "../pod/container-output.ts";
import { exposeToEviction } from "../pod/eviction.ts";
import {
  containerScratchOf,
  type PodContext,
  removeWithRetries,
  type Stream,
  type Worker,
} from "../pod/pod-context.ts";
import { hostnameOf } from "../pod/pod-network.ts";
import { removeFolder } from "../remove-folder.ts";
import { type Attendance, attendanceOf } from "./attendance.ts";
import { type Configuration, type PodServices, prepare } from "./preparation.ts";
import { Supervisor } from "./supervisor.ts";

const MESSAGE_FROM_LOG = { lines: 80, characters: 2048 };

/** When a container's command runs, and how often. */
export interface RunPolicy {
  readonly waitingReason: string;
  /** Resolves once the command may start, or to the reason why it never will. */
  turn?(): Promise<string | undefined>;
  /** How long to wait before another try. Undefined if there is to be none. */
  pauseAfter?(exit: Exit, tries: number): number | undefined;
  /** Whether each try gets a new container, as when a kubelet restarts one. Otherwise it finds the last one's files. */
  readonly startsAfresh?: boolean;
  /** The command runs, and has passed its hook and startup probe. */
  onStarted?(): void;
}

export class ContainerWorker implements Worker {
  readonly name: string;
  state: ContainerState;
  hasFinished = false;
  restartCount: number | undefined;
  outputs: Worker["outputs"];
  readonly #container: Container;
  readonly #context: PodContext;
  readonly #services: PodServices;
  readonly #policy: RunPolicy;
  readonly #stopping = new AbortController();
  #started: StartedContainer | undefined;
  #supervisor: Supervisor | undefined;
  #signal: "SIGTERM" | "SIGKILL" | undefined;

  constructor(container: Container, context: PodContext, services: PodServices, policy: RunPolicy) {
    this.name = container.name;
    this.state = { waiting: { reason: policy.waitingReason } };
    this.#container = container;
    this.#context = context;
    this.#services = services;
    this.#policy = policy;
  }

  get isReady(): boolean {
    return this.state.running !== undefined && (this.#supervisor?.isReady ?? false);
  }

  async run(): Promise<void> {
    const configuration = await prepare(this.#container, this.#context, this.#services, (reason, message) =>
      this.#wait(reason, message),
    );
    if (configuration === undefined || this.#context.ending.aborted) return;
    const { saver } = this.#services;
    const output = new ContainerOutput(this.name, this.#context);
    const startedAt = now();
    const attendance = attendanceOf(this.#context.pod, this.name, configuration);
    const exit =
      (await this.#awaitTurn(startedAt)) ?? (await this.#attend(attendance, configuration, output, startedAt));
    attendance?.leaveExitCode(exit.exitCode);
    const ended = terminatedState(exit, startedAt);
    output.close();
    this.outputs = await output.capture((path) => this.#started?.readFile(path));
    await saver.save(this.name, output, this.#started);
    this.hasFinished = true;
    await this.#remove();
    this.state = this.#withoutSecrets(await this.#withMessageFromLog(ended, output));
  }

  signal(signal: "SIGTERM" | "SIGKILL"): void {
    if (this.#signal === "SIGKILL" || this.#signal === signal) return;
    this.#signal = signal;
    this.#stopping.abort();
    this.#supervisor?.signal(signal);
  }

  #report(state: ContainerState): void {
    this.state = state;
    this.#context.onState();
  }

  #wait(reason: string, why: string): void {
    const message = this.#context.machine.supplied.withoutSecrets(why);
    const { waiting } = this.state;
    if (waiting?.reason !== reason || waiting.message !== message) this.#report({ waiting: { reason, message } });
  }

  /** Resolves to an exit if the command is not to run. On a cluster, too, a container that waits shows as running. */
  async #awaitTurn(startedAt: string): Promise<Exit | undefined> {
    if (this.#policy.turn === undefined) return undefined;
    this.#report({ running: { startedAt } });
    const message = await this.#policy.turn();
    if (this.#stopping.signal.aborted) return STOPPED;
    return message === undefined ? undefined : { exitCode: DEPENDENCY_FAILED_EXIT_CODE, message };
  }

  async #attend(
    attendance: Attendance | undefined,
    configuration: Configuration,
    output: ContainerOutput,
    startedAt: string,
  ): Promise<Exit> {
    if (attendance === undefined) return this.#tryAll(configuration, output, startedAt);
    const { signal } = this.#stopping;
    const announce = (file: string): void => {
      this.hasFinished = false;
      this.#report({ running: { startedAt } });
      output.write("stderr", Buffer.from(`paused until ${file} exists\n`));
    };
    await attendance.pause("before", signal, announce);
    if (signal.aborted) return STOPPED;
    const exit = await this.#tryAll(configuration, output, startedAt);
    await attendance.pause("after", signal, announce);
    return exit;
  }

  async #tryAll(configuration: Configuration, output: ContainerOutput, startedAt: string): Promise<Exit> {
    for (let tries = 1; ; tries += 1) {
      const pipes: Pipe[] = [];
      const openPipe = (stream: Stream): number => {
        const pipe = this.#context.machine.pipes.open((chunk) => output.write(stream, chunk));
        pipes.push(pipe);
        return pipe.writeFd;
      };
      const exit = await this.#start(configuration, openPipe)
        .finally(() => pipes.forEach((pipe) => pipe.closeWriteEnd()))
        .then(
          (started) => this.#watch(started, configuration, startedAt),
          (error: unknown) => startError(messageOf(error)),
        );
      const pauseMs = this.#policy.pauseAfter?.(exit, tries);
      this.hasFinished = pauseMs === undefined && !this.#services.saver.hasWorkFor(this.name);
      await Promise.all(pipes.map((pipe) => pipe.drain()));
      if (pauseMs === undefined || this.#stopping.signal.aborted) return exit;
      if (this.#policy.startsAfresh) {
        const why = withoutSecretProgram(this.#context.pod, this.name, exit).message ?? `exit code ${exit.exitCode}`;
        this.#wait("CrashLoopBackOff", `back-off restarting container ${this.name}: ${why}`);
        await this.#remove();
      }
      await sleep(pauseMs, this.#stopping.signal);
      if (this.#stopping.signal.aborted) return exit;
      if (this.#policy.startsAfresh) this.restartCount = tries;
    }
  }

  async #start(
    { network, ...configuration }: Configuration,
    openPipe: (stream: Stream) => number,
  ): Promise<StartedContainer> {
    const openStreams = (): Streams => ({ stdoutFd: openPipe("stdout"), stderrFd: openPipe("stderr") });
    if (this.#started) return this.#started.again(openStreams());
    const { pod, machine } = this.#context;
    const { command = [], args = [] } = this.#container;
    // On the host it is the working folder, and main's holds the inputs.
    const isHost = machine.runtime.name === "host";
    const owner = isHost && this.#services.inputs?.isReadBy(this.name) ? MAIN_CONTAINER : this.name;
    const scratch = containerScratchOf(this.#context, owner);
    if (!isHost && existsSync(scratch)) await removeFolder(scratch);
    mkdirSync(scratch, { recursive: true, mode: 0o700 });
    return machine.runtime.start({
      ...configuration,
      pod: pod.spec,
      container: this.#container,
      hostname: hostnameOf(pod),
      networkHolder: network?.holder,
      command: command.map((word) => expand(word, configuration.env)),
      args: args.map((word) => expand(word, configuration.env)),
      scratch,
      ...openStreams(),
      tracker: machine.tracker,
    });
  }

  async #watch(started: StartedContainer, { network, env }: Configuration, startedAt: string): Promise<Exit> {
    const container = this.#container;
    const supervisor = new Supervisor({ container, started, network }, env, this.#context);
    this.#started = started;
    this.#supervisor = supervisor;
    const report = (): void => {
      this.#report({ running: { startedAt } });
      if (supervisor.hasStarted) this.#policy.onStarted?.();
    };
    if (this.#signal) supervisor.signal(this.#signal);
    else supervisor.begin(report);
    report();
    const exit = await (this.#context.pod.spec.initContainers?.includes(container)
      ? started.exited
      : exposeToEviction(started.exited, () => this.#context.offerEviction()));
    const { stopReason } = supervisor;
    // A command that a failed probe or hook cut short has not succeeded, even if it exits 0 on SIGTERM.
    const exitCode = stopReason === undefined ? exit.exitCode : exit.exitCode || 143;
    return { ...exit, exitCode, message: exit.message ?? stopReason };
  }

  async #remove(): Promise<void> {
    await removeWithRetries(this.#context, () => this.#started?.remove?.());
    this.#started = undefined;
  }

  /** The message of a command that has run is the step's own, like all that it prints. */
  #withoutSecrets({ terminated }: ContainerState): ContainerState {
    if (terminated?.reason !== "StartError" || !terminated.message) return { terminated };
    const { pod, machine } = this.#context;
    const { message = "" } = withoutSecretProgram(pod, this.name, terminated);
    return { terminated: { ...terminated, message: machine.supplied.withoutSecrets(message) } };
  }

  async #withMessageFromLog({ terminated }: ContainerState, output: ContainerOutput): Promise<ContainerState> {
    if (!terminated?.exitCode || terminated.message) return { terminated };
    // Some engines give the reason for a failed start only on the container's standard error.
    const hasNotStarted = terminated.reason === "StartError";
    if (!hasNotStarted && this.#container.terminationMessagePolicy !== "FallbackToLogsOnError") return { terminated };
    const tail = (await output.lastLines(MESSAGE_FROM_LOG.lines)).slice(-MESSAGE_FROM_LOG.characters);
    const program = this.#container.command?.[0] ?? "the image's entrypoint";
    return { terminated: { ...terminated, message: hasNotStarted ? `cannot start ${program}: ${tail.trim()}` : tail } };
  }
}
