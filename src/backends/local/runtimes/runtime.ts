// What the kubelet needs of a way to run one container.
import type { Tunnel } from "../../../locations/context.ts";
import type { CapturedFile } from "../../../model/children/capture.ts";
import type { Container, PodSpec } from "../../../model/manifest/schema/kubernetes.ts";
import type { Tracker } from "./tracker.ts";

export const RUNTIME_NAMES = ["container", "sandbox", "host"] as const;
export const RUNTIME_CHOICES = ["auto", ...RUNTIME_NAMES] as const;

export type RuntimeName = (typeof RUNTIME_NAMES)[number];
export type RuntimeChoice = (typeof RUNTIME_CHOICES)[number];

export type CommandLine = readonly [string, ...string[]];

export interface Mount {
  /** An existing file or folder on this machine. */
  readonly source: string;
  /** Absolute and normalised. */
  readonly target: string;
  readonly readOnly: boolean;
  /** Whether the source is the user's own (a `hostPath`), and not something that we made in the run's folder. */
  readonly foreign: boolean;
}

/** Write ends of pipes. The kubelet closes its own copies once the call that takes them has settled. */
export interface Streams {
  readonly stdoutFd: number;
  readonly stderrFd: number;
}

export interface Launch extends Streams {
  readonly pod: PodSpec;
  readonly container: Container;
  /** What `pull` resolved to. */
  readonly image: string;
  readonly hostname: string;
  /** With `$(VAR)` expanded. Empty if the image's entrypoint is meant. */
  readonly command: readonly string[];
  readonly args: readonly string[];
  /** May hold the values of Secrets. */
  readonly env: ReadonlyMap<string, string>;
  /** Outer mounts come before those inside them. */
  readonly mounts: readonly Mount[];
  /** The container or process whose network this one joins, if the pod has such a one. */
  readonly networkHolder: string | undefined;
  /** A folder for the runtime's own use, empty but for the host runtime's inputs. The kubelet removes it. */
  readonly scratch: string;
  readonly tracker: Tracker;
}

export interface Exit {
  readonly exitCode: number;
  /** Unset where the exit code says it all. */
  readonly reason?: "StartError" | "OOMKilled" | "ContainerStatusUnknown";
  readonly message?: string | undefined;
}

export interface StartedContainer {
  /** Resolves once the command, and all that it left in the background, has ended. Never rejects. */
  readonly exited: Promise<Exit>;
  /** Signals the command alone, as a kubelet does. Does nothing after it has ended. */
  signal(signal: "SIGTERM" | "SIGKILL"): void;
  /** Reads a file as the command saw it when it ended. */
  readFile(path: string): Promise<CapturedFile>;
  /**
   * Where on this machine a file or folder is, as the command saw it when it ended. Undefined if it does not exist.
   * `spare` is a free path in the scratch space, for a copy if one is needed. Links inside a folder stay links.
   */
  locate(path: string, spare: string, abort: AbortSignal): Promise<string | undefined>;
  /** Runs a further command in the running container. Rejects unless it exits with 0. */
  exec(commandLine: CommandLine, abort: AbortSignal): Promise<void>;
  /** Runs the command again after it has ended, among the files that it left. The result takes this one's place. */
  again(streams: Streams): Promise<StartedContainer>;
  /** Removes what the runtime holds outside the scratch folder. Safe to repeat. */
  remove?(): Promise<void>;
}

export interface NetworkRequest extends Pick<Launch, "pod" | "hostname" | "tracker"> {
  /** Whether the steps that start later have to reach this pod. */
  readonly isDaemon: boolean;
  /** Whether anything is known to connect to it: a later step, another of its containers, a probe or a hook. */
  readonly isServer: boolean;
  /** Whether a probe or a hook does. */
  readonly isProbed: boolean;
}

/** What a pod's containers share. Each check is made from inside it, and rejects if it fails. */
export interface PodNetwork {
  readonly ip: string;
  readonly holder?: string;
  connect(host: string, port: number, abort: AbortSignal): Promise<void>;
  /** Any status from 200 to 399 passes, and no certificate is checked. */
  get(url: URL, headers: readonly (readonly [string, string])[], abort: AbortSignal): Promise<void>;
  /** Safe to repeat. */
  close?(): Promise<void>;
}

export interface RuntimeOptions {
  /** Where the run is kept, if not in the usual place. */
  readonly home?: string | undefined;
  /** Whether its pods must reach each other although some of them are on this machine's network. */
  readonly mixesNetworks?: boolean | undefined;
}

export interface Runtime {
  readonly name: RuntimeName;
  /** For people: what the steps run in. */
  readonly description: string;
  /** What it cannot provide on this machine. */
  readonly notices?: readonly string[];
  /** Makes the image available and resolves to the reference to start it by. Absent where images mean nothing. */
  pull?(container: Container, tracker: Tracker, abort: AbortSignal): Promise<string>;
  /** Gives nothing for a pod that uses this machine's network, or whose only container brings its own. */
  openNetwork?(request: NetworkRequest, abort: AbortSignal): Promise<PodNetwork> | undefined;
  /** For what this process does on a pod's behalf. Resolves to undefined unless the host is in the run's own network. */
  tunnelTo?(tracker: Tracker, host: string): Promise<Tunnel | undefined>;
  /** The listener is called when the container engine stops answering. */
  onError?(listener: (message: string) => void): void;
  /** A rejection is the container's `StartError`, and leaves nothing to remove. */
  start(launch: Launch): Promise<StartedContainer>;
}

export class RuntimeUnavailableError extends Error {
  override readonly name = "RuntimeUnavailableError";
}

/** The image cannot be had. Only `ErrImagePull` is worth another try. */
export class ImageError extends Error {
  override readonly name = "ImageError";
  readonly reason: "ErrImagePull" | "ErrImageNeverPull" | "InvalidImageName";

  constructor(reason: ImageError["reason"], message: string) {
    super(message);
    this.reason = reason;
  }
}

export const KILLED_EXIT_CODE = 137;
export const DEFAULT_TERMINATION_LOG = "/dev/termination-log";

/** As a command that SIGTERM has ended. */
export const STOPPED: Exit = { exitCode: 143 };

export function startError(message: string | undefined): Exit {
  return { exitCode: 128, reason: "StartError", message };
}

/** The whole command line, for a runtime that has no image to take an entrypoint from. */
export function commandLineOf(launch: Launch, runtime: RuntimeName): [string, ...string[]] {
  const [program, ...rest] = launch.command;
  if (program === undefined) {
    throw new Error(
      `the step has no command, and the ${runtime} runtime cannot take one from the image ` +
        `"${launch.container.image ?? ""}": set command, or use --runtime container`,
    );
  }
  return [program, ...rest, ...launch.args];
}
