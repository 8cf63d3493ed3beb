// Runs a step with this machine's programs, in mount and PID namespaces of its own and on a throw-away root.
// It guards the machine against a step's accidents. It is no defence against a hostile one.
import { execFile, type StdioOptions } from "node:child_process";
import { accessSync, constants, readlinkSync, statSync, writeFileSync } from "node:fs";
import { isAbsolute, join, resolve } from "node:path";
import { hasCode } from "../../../../util/errors.ts";
import { execCommand, exitCodeOf, hasExited, sendSignal, spawnLeader } from "../processes.ts";
import {
  type CommandLine,
  commandLineOf,
  DEFAULT_TERMINATION_LOG,
  type Exit,
  type Launch,
  type Runtime,
  type RuntimeOptions,
  type StartedContainer,
  startError,
  type Streams,
} from "../runtime.ts";
import { readOutputFile, readTerminationMessage } from "../step-files.ts";
import { type HostFolders, surveyHost } from "./host-folders.ts";
import { COMMAND_PID_LINE, guestScriptOf, initScriptOf, PROBE_SCRIPT } from "./init-script.ts";
import { innerMountsOf, layOutRoot, mountTableOf } from "./layout.ts";
import { inNetworkOf, joinProcesses, NEW_USER, SAME_USER, type SharedProcesses } from "./namespaces.ts";
import { NETWORK_PROBE, Networks } from "./networks.ts";
import { extract } from "./root.ts";

const PROBE_TIMEOUT_MS = 20_000;
const NAMESPACES = ["--mount", "--ipc", "--pid", "--fork", "--kill-child"];
/** An ordinary user cannot give this machine's network a route to the run's. */
const MIXED_NOTICE = "this run has both daemons and hostNetwork, so all of its steps share this machine's network";

export async function sandboxRuntime({ home, mixesNetworks }: RuntimeOptions): Promise<Runtime> {
  if (process.platform !== "linux") throw new Error("it needs Linux");
  // A step is signalled by the ID that /proc gives it.
  if (readlinkSync("/proc/self") !== String(process.pid)) throw new Error("/proc shows another PID namespace");
  const toolPath = toolPathOf(process.env.PATH ?? "");
  const probes = Promise.all([
    refusalOf(unshareArguments("-c", PROBE_SCRIPT), toolPath),
    refusalOf(NETWORK_PROBE, toolPath),
  ]);
  const host = surveyHost(home);
  const [refusal, networkRefusal] = await probes;
  if (refusal !== undefined) throw new Error(refusal);
  const notice = networkRefusal === undefined ? mixesNetworks && MIXED_NOTICE : sharedNetworkNotice(networkRefusal);
  const networks = notice ? undefined : new Networks(toolPath);
  return {
    name: "sandbox",
    description: "this machine's programs, on a throw-away root",
    notices: notice ? [notice] : [],
    openNetwork: (request) => networks?.open(request),
    tunnelTo: networks?.tunnelTo.bind(networks),
    start: (launch) => startSandbox(launch, host, networks?.filesOf(launch) ?? new Map()),
  };
}

function sharedNetworkNotice(why: string): string {
  return (
    "steps share this machine's network, so they reach each other's ports and those of your own programs. " +
    `For ports of their own, install slirp4netns and iproute2, and allow access to /dev/net/tun (${why})`
  );
}

function unshareArguments(...shellArguments: string[]): string[] {
  return [...NEW_USER, ...NAMESPACES, "/bin/sh", ...shellArguments];
}

/** A pod's network has the user namespace that it was made in. */
function initCommandOf({ networkHolder }: Launch, shared: SharedProcesses | undefined): CommandLine {
  if (shared) return [...shared.entry, "unshare", "--mount", "--ipc", "/bin/sh", "-s"];
  if (networkHolder === undefined) return ["unshare", ...unshareArguments("-s")];
  return [...inNetworkOf(networkHolder), "unshare", ...NAMESPACES, "/bin/sh", "-s"];
}

/** The system's own tools come first: a toolchain may bring an `env` or `mount` of another kind. */
function toolPathOf(path: string): string {
  return ["/usr/sbin", "/usr/bin", "/sbin", "/bin", ...path.split(":").filter((entry) => isAbsolute(entry))].join(":");
}

/** Why `unshare` fails with these arguments, if it does. */
function refusalOf(args: readonly string[], toolPath: string): Promise<string | undefined> {
  const options = { env: { PATH: toolPath }, timeout: PROBE_TIMEOUT_MS, killSignal: "SIGKILL" } as const;
  return new Promise((settle) => {
    execFile("unshare", args, options, (error, _, stderr) => {
      if (error === null) settle(undefined);
      else if (hasCode(error, "ENOENT")) settle("it needs unshare, from util-linux");
      else settle(stderr.trim().split("\n")[0] || "unshare failed without a word");
    });
  });
}

async function startSandbox(
  launch: Launch,
  host: HostFolders,
  networkFiles: ReadonlyMap<string, string>,
): Promise<StartedContainer> {
  const commandLine = commandLineOf(launch, "sandbox");
  const root = layOutRoot(launch, host, networkFiles);
  const workingDir = root.create(resolve("/", launch.container.workingDir ?? ""), "folder");
  const env = new Map([["PATH", host.path], ["HOME", host.home], ["HOSTNAME", launch.hostname], ...launch.env]);
  const absolute = (path: string): string => (path.startsWith("/") ? path : `${workingDir}/${path}`);
  const find = (path: string): string | undefined => root.find(absolute(path));
  requireProgram(commandLine[0], env.get("PATH") ?? "", find);

  const mountTable = join(launch.scratch, "fstab");
  writeFileSync(mountTable, mountTableOf(root, host));
  const sharesProcesses = launch.pod.shareProcessNamespace === true;
  const plan = {
    root: root.folder,
    mountTable,
    innerMounts: innerMountsOf(root, host),
    sharesProcesses,
    workingDir,
    env,
    commandLine,
  };
  const messagePath = launch.container.terminationMessagePath ?? DEFAULT_TERMINATION_LOG;
  const run = async (streams: Streams): Promise<StartedContainer> => {
    const { exited, signal, commandPid } = await runInit(initScriptOf(plan), { ...launch, ...streams }, host);
    return {
      exited: exited.then(async (exit) => ({ message: await readTerminationMessage(find(messagePath)), ...exit })),
      signal,
      readFile: (path) => readOutputFile(find(path)),
      locate: (path, spare, abort) => extract(root, absolute(path), spare, abort),
      again: run,
      exec: async (guest, abort) => {
        const input = guestScriptOf({ ...plan, commandLine: guest });
        const options = { cwd: "/", env: { PATH: toolPathOf(host.path) }, input, tracker: launch.tracker };
        await execCommand(["nsenter", ...nsenterArguments(await commandPid(), launch)], options, abort);
      },
    };
  };
  return run(launch);
}

function nsenterArguments(pid: number, { networkHolder }: Launch): string[] {
  const network = networkHolder === undefined ? [] : ["--net"];
  return [`--target=${pid}`, ...SAME_USER, ...network, "--mount", "--ipc", "--pid", "/bin/sh", "-s"];
}

/** From inside, a missing program would look like a step that exits with 127. */
function requireProgram(program: string, path: string, find: (path: string) => string | undefined): void {
  if (!program.includes("/")) {
    if (path.split(":").some((folder) => isExecutable(find(join(folder, program))))) return;
    throw new Error(`exec: "${program}": executable file not found in $PATH (the sandbox has this machine's programs)`);
  }
  const file = find(program);
  if (isExecutable(file)) return;
  throw new Error(`exec: "${program}": ${file === undefined ? "no such file or directory" : "permission denied"}`);
}

function isExecutable(file: string | undefined): boolean {
  if (file === undefined) return false;
  try {
    accessSync(file, constants.X_OK);
    return statSync(file).isFile();
  } catch {
    return false;
  }
}

async function runInit(
  script: string,
  launch: Launch,
  host: HostFolders,
): Promise<Pick<StartedContainer, "exited" | "signal"> & { commandPid: () => Promise<number> }> {
  const mark = launch.tracker.markStep();
  const env = { PATH: toolPathOf(host.path), [mark.name]: mark.value };
  const stdio: StdioOptions = ["pipe", launch.stdoutFd, "pipe", launch.stderrFd];
  const shared = launch.pod.shareProcessNamespace ? await joinProcesses(launch, env.PATH) : undefined;
  const { child, pid: leader } = await spawnLeader(
    initCommandOf(launch, shared),
    { cwd: "/", env, stdio },
    launch.tracker,
  ).catch((error: unknown) => {
    shared?.leave();
    throw error;
  });
  child.once("exit", () => shared?.leave());
  child.stdin?.end(script);

  let report = "";
  let commandPid: number | undefined;
  let isTermWaiting = false;
  let onSetUp: () => void;
  const setUp = new Promise<void>((settle) => (onSetUp = settle));
  child.stderr?.setEncoding("utf8").on("data", (text: string) => {
    if (commandPid !== undefined) return;
    report += text;
    const pid = COMMAND_PID_LINE.exec(report)?.[1];
    if (pid === undefined) return;
    commandPid = Number(pid);
    onSetUp();
    if (isTermWaiting) signal("SIGTERM");
  });

  function signal(name: "SIGTERM" | "SIGKILL"): void {
    if (hasExited(child)) return;
    if (commandPid !== undefined) sendSignal(commandPid, name);
    else if (name === "SIGKILL") sendSignal(-leader, name);
    else isTermWaiting = true;
  }

  const exited = new Promise<Exit>((settle) => {
    child.once("close", (code, killedBy) => {
      if (commandPid !== undefined || killedBy !== null) return settle({ exitCode: exitCodeOf(code, killedBy) });
      settle(startError(`the sandbox could not be set up: ${report.trim()}`));
    });
  });
  return {
    exited,
    signal,
    commandPid: async () => {
      await Promise.race([setUp, exited]);
      if (commandPid === undefined || hasExited(child)) throw new Error("the command has ended");
      return commandPid;
    },
  };
}
