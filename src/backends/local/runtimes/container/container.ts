// Runs a step in its image. The container is created, started and removed in separate calls: it can then be found
// before it can run, and its exit code and files can be read after it has stopped.
import type { ChildProcess } from "node:child_process";
import { chmodSync, mkdirSync, rmSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import * as z from "zod";
import { isWithin } from "../../../../locations/files.ts";
import { messageOf } from "../../../../util/errors.ts";
import { spawned } from "../processes.ts";
import {
  type CommandLine,
  DEFAULT_TERMINATION_LOG,
  type Exit,
  KILLED_EXIT_CODE,
  type Launch,
  type Mount,
  type Runtime,
  type StartedContainer,
  startError,
  type Streams,
} from "../runtime.ts";
import { readOutputFile, readTerminationMessage } from "../step-files.ts";
import { copyOut, copyTree, existsIn, mountedFileAt, throughVolumes } from "./copy.ts";
import { type Engine, findEngine, type Timeouts } from "./engine.ts";
import {
  identityFlags,
  memoryLimitOf,
  newContainerName,
  ownLabelOf,
  settingFlags,
  splitEnv,
  volumeFlag,
} from "./flags.ts";
import { Images } from "./images.ts";
import { Networks } from "./networks.ts";

const RESIGNAL_MS = 200;
const SNAP_ADVICE =
  "Docker's snap cannot read hidden folders: set WAKELESS_HOME to one that is not, such as ~/wakeless";
const UNSHARED =
  "docker does not see this machine's files, as when its daemon is remote or its VM shares other folders. " +
  "Use a local daemon, or set WAKELESS_HOME to a folder that is shared";
/** The engines that have been found to see our files. */
const SHARING = new WeakSet<Engine>();

const inspectionSchema = z.tuple([
  z.object({
    State: z.object({
      Running: z.boolean(),
      OOMKilled: z.boolean(),
      ExitCode: z.number(),
      Error: z.string(),
      StartedAt: z.string(),
    }),
    Config: z.object({ WorkingDir: z.string() }),
  }),
]);

type State = z.infer<typeof inspectionSchema>[0]["State"];

export async function containerRuntime(timeouts?: Timeouts): Promise<Runtime> {
  const { engine, isPodman } = await findEngine(timeouts);
  const images = new Images(engine);
  const networks = new Networks(engine, isPodman, images);
  return {
    name: "container",
    description: `their own images, through ${engine.command}`,
    pull: (container, tracker, abort) => images.obtain(container, tracker, abort),
    openNetwork: (request, abort) => (request.isServer ? networks.open(request, abort) : undefined),
    onError: (listener) => engine.onSilence(listener),
    start: (launch) => new EngineContainer(engine, isPodman, launch, networks.flagsOf(launch)).run(launch),
  };
}

class EngineContainer {
  readonly #engine: Engine;
  readonly #isPodman: boolean;
  readonly #launch: Launch;
  readonly #networkFlags: string[];
  readonly #name = newContainerName();
  readonly #messageFile: string;
  #attachment: ChildProcess | undefined;
  #workingDir = "";
  #hasRun = false;
  #hasEnded = false;
  #wasKilled = false;

  constructor(engine: Engine, isPodman: boolean, launch: Launch, networkFlags: string[]) {
    this.#networkFlags = networkFlags;
    this.#engine = engine;
    this.#isPodman = isPodman;
    this.#launch = launch;
    this.#messageFile = join(launch.scratch, "termination-log");
  }

  async run(streams: Streams): Promise<StartedContainer> {
    const { exited } = await this.#start(streams);
    const { mounts, tracker } = this.#launch;
    const source = { engine: this.#engine, container: this.#name, mounts, tracker };
    return {
      exited,
      signal: (signal) => void this.signal(signal),
      readFile: (path) => this.readFile(path),
      locate: (path, spare, abort) => copyTree(source, this.#resolve(path), spare, abort),
      exec: (commandLine, abort) => this.exec(commandLine, abort),
      again: (next) => this.run(next),
      remove: () => this.remove(),
    };
  }

  /** A failed create may still have left a container, so that failure is an exit, which is followed by `remove`. */
  async #start({ stdoutFd, stderrFd }: Streams): Promise<{ exited: Promise<Exit> }> {
    const { tracker } = this.#launch;
    [this.#hasRun, this.#hasEnded] = [false, false];
    try {
      if (this.#attachment === undefined) {
        await this.#checkUser();
        await this.#create([]);
        if (this.#engine.command === "podman") await this.#provideWorkingDir();
      }
      const child = this.#engine.spawn(["start", "--attach", this.#name], ["ignore", stdoutFd, stderrFd], { tracker });
      await spawned(child);
      this.#attachment = child;
      return { exited: new Promise((settle) => child.once("exit", settle)).then(() => this.#inspect()) };
    } catch (error) {
      this.#hasEnded = true;
      // An engine that is down is no fault of the step's.
      const outage = await this.#engine.outage();
      return { exited: Promise.resolve(outage === undefined ? startError(messageOf(error)) : unknownExit(outage)) };
    }
  }

  /** The engine refuses to signal a container that is still starting, so this retries. */
  async signal(signal: "SIGTERM" | "SIGKILL"): Promise<void> {
    if (signal === "SIGKILL") {
      const attachment = this.#attachment;
      this.#wasKilled = true;
      // A stuck engine never reports the end.
      setTimeout(() => attachment?.kill("SIGKILL"), this.#engine.timeouts.pingMs).unref();
    }
    while (!this.#hasEnded) {
      try {
        await this.#engine.call(["kill", `--signal=${signal}`, this.#name]);
        return;
      } catch {
        await sleep(RESIGNAL_MS);
      }
    }
  }

  readFile(path: string): ReturnType<StartedContainer["readFile"]> {
    const resolved = this.#resolve(path);
    const file = mountedFileAt(resolved, this.#launch.mounts);
    return file === undefined
      ? this.#retryOutages(() => copyOut(this.#engine, this.#name, resolved))
      : readOutputFile(file);
  }

  async exec(commandLine: CommandLine, abort: AbortSignal): Promise<void> {
    const options = { abort, tracker: this.#launch.tracker, timeoutMs: "none", onOutput: () => true } as const;
    // `start --attach` does not tell when the container has started.
    while (!this.#hasRun && !this.#hasEnded) {
      const state = await this.#engine.call(["container", "inspect", "--format={{.State.Running}}", this.#name], {
        abort,
      });
      if (state === "true") this.#hasRun = true;
      else await sleep(RESIGNAL_MS, undefined, { signal: abort });
    }
    await this.#engine.call(["exec", this.#name, ...commandLine], options);
  }

  async remove(): Promise<void> {
    await this.#engine
      .call(["rm", "--force", "--volumes", this.#name])
      // Engines differ on whether a missing container is an error. A listing settles it.
      .catch(() => this.#engine.removeLabelled(ownLabelOf(this.#name)));
  }

  /** The container could not be removed during an outage either, so waiting for its result holds up nothing. */
  #retryOutages<T>(ask: () => Promise<T>): Promise<T> {
    return this.#engine.retryOutages(ask, () => !this.#wasKilled);
  }

  #resolve(path: string): string {
    return throughVolumes(path.startsWith("/") ? path : join("/", this.#workingDir, path), this.#launch.mounts);
  }

  /** Kubernetes and Docker create a missing working directory. Podman refuses to start, so it gets one mounted. */
  async #provideWorkingDir(): Promise<void> {
    const { container, mounts, scratch } = this.#launch;
    const target = resolve("/", container.workingDir ?? "");
    if (target === "/" || mounts.some((mount) => isWithin(target, mount.target))) return;
    if (await existsIn(this.#engine, this.#name, target)) return;
    const source = join(scratch, "working-dir");
    mkdirSync(source);
    await this.remove();
    await this.#create([{ source, target, readOnly: false, foreign: false }]);
  }

  async #create(extraMounts: Mount[]): Promise<void> {
    const { container, command, args, env, image, scratch, tracker } = this.#launch;
    const { file, passed } = splitEnv(env);
    const envFile = join(scratch, "env");
    const messagePath = container.terminationMessagePath ?? DEFAULT_TERMINATION_LOG;
    writeFileSync(this.#messageFile, "");
    chmodSync(this.#messageFile, 0o666);
    const flags = [
      ...identityFlags(this.#name, this.#engine, tracker),
      `--env-file=${envFile}`,
      ...Object.keys(passed).map((name) => `--env=${name}`),
      ...extraMounts.map(volumeFlag),
      ...settingFlags(this.#launch),
      ...this.#networkFlags,
      volumeFlag({ source: this.#messageFile, target: messagePath, readOnly: false, foreign: false }),
    ];
    writeFileSync(envFile, file, { mode: 0o600 });
    try {
      await this.#engine.call(["create", ...flags, image, ...command.slice(1), ...args], { env: passed, tracker });
    } catch (cause) {
      if (!messageOf(cause).includes(`${envFile}: permission denied`)) throw cause;
      throw new Error(`${messageOf(cause)}. ${SNAP_ADVICE}`, { cause });
    } finally {
      rmSync(envFile, { force: true });
    }
    await this.#checkSharing(messagePath);
  }

  /** In place of a file that it cannot see, Docker mounts an empty folder without a word. Podman refuses. */
  async #checkSharing(mountedFile: string): Promise<void> {
    if (this.#isPodman || SHARING.has(this.#engine)) return;
    if (await existsIn(this.#engine, this.#name, `${mountedFile}/.`)) throw new Error(UNSHARED);
    SHARING.add(this.#engine);
  }

  async #checkUser(): Promise<void> {
    const { pod, container, image } = this.#launch;
    if (!(container.securityContext?.runAsNonRoot ?? pod.securityContext?.runAsNonRoot)) return;
    const user =
      container.securityContext?.runAsUser ??
      pod.securityContext?.runAsUser ??
      (await this.#engine.call(["image", "inspect", "--format", "{{.Config.User}}", image])).split(":")[0];
    if (!Number(user)) throw new Error("container has runAsNonRoot, and its user is root or is not a number");
  }

  async #inspect(): Promise<Exit> {
    this.#hasEnded = true;
    try {
      // A step's result hangs on this, so it is waited for in full even if the engine was slow just now.
      const timeoutMs = this.#engine.timeouts.callMs;
      const answer = await this.#retryOutages(() =>
        this.#engine.call(["container", "inspect", this.#name], { timeoutMs }),
      );
      const [{ State, Config }] = inspectionSchema.parse(JSON.parse(answer));
      this.#workingDir = Config.WorkingDir;
      return { message: await readTerminationMessage(this.#messageFile), ...this.#exitOf(State) };
    } catch (error) {
      return unknownEnd(messageOf(error));
    }
  }

  #exitOf(state: State): Exit {
    if (state.Running) return unknownEnd(`${this.#engine.command} let go of it while it was running`);
    if (state.StartedAt.startsWith("0001-")) {
      return startError(state.Error || undefined);
    }
    const exitCode = state.ExitCode;
    if (state.OOMKilled && exitCode !== 0) return { exitCode, reason: "OOMKilled" };
    // Podman often fails to notice. Under a memory limit, a SIGKILL that we did not send has one likely sender.
    if (this.#isPodman && exitCode === KILLED_EXIT_CODE && !this.#wasKilled && memoryLimitOf(this.#launch)) {
      return { exitCode, reason: "OOMKilled", message: "inferred from a SIGKILL under a memory limit" };
    }
    return { exitCode };
  }
}

function unknownEnd(why: string): Exit {
  return unknownExit(`the container engine did not say how the container ended: ${why}`);
}

function unknownExit(message: string): Exit {
  return { exitCode: KILLED_EXIT_CODE, reason: "ContainerStatusUnknown", message };
}
