// Runs a step with this machine's programs, in mount and PID namespaces of its own and on a throw-away root.
// It guards the machine against a step's accidents. It is no defence against a hostile one.
import { execFile, spawn } from "node:child_process";
import { accessSync, constants, readlinkSync, statSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { hasCode } from "../../../artifacts/error-code.ts";
import { runBeside } from "../beside.ts";
import { exitCodeOf, sendSignal, spawned } from "../processes.ts";
import { readOutputFile, readTerminationMessage } from "../read-file.ts";
import {
  commandLineOf,
  DEFAULT_TERMINATION_LOG,
  type Exit,
  type Launch,
  type Runtime,
  type StartedContainer,
  startError,
  type Streams,
} from "../runtime.ts";
import { gather } from "./gather.ts";
import { type HostFolders, surveyHost } from "./host-folders.ts";
import { COMMAND_PID_LINE, guestScriptOf, initScriptOf, PROBE_SCRIPT } from "./init-script.ts";
import { innerMountsOf, layOutRoot, mountTableOf } from "./layout.ts";
import type { SandboxRoot } from "./root.ts";

const PROBE_TIMEOUT_MS = 20_000;

export async function sandboxRuntime(): Promise<Runtime> {
  if (process.platform !== "linux") throw new Error("it needs Linux");
  // A step is signalled by the ID that /proc gives it.
  if (readlinkSync("/proc/self") !== String(process.pid)) throw new Error("/proc shows another PID namespace");
  const host = surveyHost();
  await probe(host);
  return {
    name: "sandbox",
    description: "this machine's programs, on a throw-away root",
    start: (launch) => startSandbox(launch, host),
  };
}

function unshareArguments(...shellArguments: string[]): string[] {
  const asRoot = process.geteuid?.() === 0 ? [] : ["--user", "--map-root-user"];
  return [...asRoot, "--mount", "--ipc", "--pid", "--fork", "--kill-child", "/bin/sh", ...shellArguments];
}

/** The system's own tools come first: a toolchain may bring an `env` or `mount` of another kind. */
function toolPathOf(host: HostFolders): string {
  return `/usr/sbin:/usr/bin:/sbin:/bin:${host.path}`;
}

function probe(host: HostFolders): Promise<void> {
  const options = { env: { PATH: toolPathOf(host) }, timeout: PROBE_TIMEOUT_MS, killSignal: "SIGKILL" } as const;
  return new Promise((pass, fail) => {
    execFile("unshare", unshareArguments("-c", PROBE_SCRIPT), options, (error, _, stderr) => {
      if (error === null) pass();
      else if (hasCode(error, "ENOENT")) fail(new Error("it needs unshare, from util-linux"));
      else fail(new Error(stderr.trim().split("\n")[0] || "unshare failed without a word"));
    });
  });
}

async function startSandbox(launch: Launch, host: HostFolders): Promise<StartedContainer> {
  const commandLine = commandLineOf(launch, "sandbox");
  const root = layOutRoot(launch, host);
  const workingDir = root.create(resolve("/", launch.container.workingDir ?? ""), "folder");
  const env = new Map([["PATH", host.path], ["HOME", host.home], ["HOSTNAME", launch.hostname], ...launch.env]);
  const absolute = (path: string): string => (path.startsWith("/") ? path : `${workingDir}/${path}`);
  const find = (path: string): string | undefined => root.find(absolute(path));
  requireProgram(commandLine[0], env.get("PATH") ?? "", find);

  const plan = { ...planMounts(root, host, launch.scratch), workingDir, env, commandLine };
  const messagePath = launch.container.terminationMessagePath ?? DEFAULT_TERMINATION_LOG;
  const run = async (streams: Streams): Promise<StartedContainer> => {
    const { exited, signal, commandPid } = await runInit(initScriptOf(plan), { ...launch, ...streams }, host);
    return {
      exited: exited.then(async (exit) => ({ message: await readTerminationMessage(find(messagePath)), ...exit })),
      signal,
      readFile: (path) => readOutputFile(find(path)),
      locate: (path, spare, abort) => gather(root, absolute(path), spare, abort),
      again: run,
      exec: async (guest, abort) => {
        const input = guestScriptOf({ ...plan, commandLine: guest });
        const options = { cwd: "/", env: { PATH: toolPathOf(host) }, input, traces: launch.traces };
        await runBeside(["nsenter", ...nsenterArguments(await commandPid())], options, abort);
      },
    };
  };
  return run(launch);
}

function nsenterArguments(pid: number): string[] {
  const asRoot = process.geteuid?.() === 0 ? [] : ["--user", "--preserve-credentials"];
  return [`--target=${pid}`, ...asRoot, "--mount", "--ipc", "--pid", "/bin/sh", "-s"];
}

function planMounts(
  root: SandboxRoot,
  host: HostFolders,
  scratch: string,
): { root: string; mountTable: string; innerMounts: string[] } {
  const mountTable = join(scratch, "fstab");
  writeFileSync(mountTable, mountTableOf(root, host));
  return { root: root.folder, mountTable, innerMounts: innerMountsOf(root, host) };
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
  const mark = launch.traces.markStep();
  const child = spawn("unshare", unshareArguments("-s"), {
    cwd: "/",
    env: { PATH: toolPathOf(host), [mark.name]: mark.value },
    stdio: ["pipe", launch.stdoutFd, "pipe", launch.stderrFd],
    detached: true,
  });
  const leader = await spawned(child);
  launch.traces.noteLeader(leader);
  // If the script cannot be delivered, the exit below says why.
  child.stdin?.on("error", () => undefined).end(script);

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

  const hasEnded = (): boolean => child.exitCode !== null || child.signalCode !== null;

  function signal(name: "SIGTERM" | "SIGKILL"): void {
    if (hasEnded()) return;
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
      if (commandPid === undefined || hasEnded()) throw new Error("the command has ended");
      return commandPid;
    },
  };
}
