// Runs a step as a plain process group in a scratch folder, with this process's environment and rights.
import type { SpawnOptions } from "node:child_process";
import { mkdirSync, statSync } from "node:fs";
import { lstat, readdir, realpath } from "node:fs/promises";
import { isAbsolute, join, relative, resolve } from "node:path";
import { ARGUMENT_FILE_PREFIX } from "../../../../model/children/staging.ts";
import { ARGO_FOLDER, SCRIPT_PATH } from "../../../../model/keys.ts";
import { hasCode, messageOf } from "../../../../util/errors.ts";
import { unlessMissing } from "../../system-error.ts";
import { findMarked, HAS_PROC, pidsSince } from "../process-table.ts";
import { execCommand, exitCodeOf, killUntilGone, quote, sendSignal, spawnLeader } from "../processes.ts";
import { commandLineOf, type Exit, type Launch, type Runtime, type StartedContainer } from "../runtime.ts";
import { placeInMounts, readOutputFile } from "../step-files.ts";

/** What is here stands for the files of an image, which a step may pass on without having written them. */
const SYSTEM_FILE = /^\/(etc|usr|opt|proc|sys)\//;
/** The coarsest that a file system keeps its times. */
const COARSE_TIME_MS = 2000;

/** What a run's steps share. */
interface Host {
  /** A copy, since each read of `process.env` is a call into the C library. */
  readonly inherited: NodeJS.ProcessEnv;
  /** When each step's command started, by its ID. */
  readonly starts: Map<number, number>;
  /** When each pod's first container started, by the clock that stamps files. */
  readonly podStarts: WeakMap<Launch["pod"], number>;
}

export function hostRuntime(): Runtime {
  const host: Host = { inherited: { ...process.env }, starts: new Map(), podStarts: new WeakMap() };
  return {
    name: "host",
    description: "plain processes on this machine, with no isolation",
    start: (launch) => startProcess(launch, host),
  };
}

async function startProcess(launch: Launch, host: Host): Promise<StartedContainer> {
  const command = withOwnPaths(commandLineOf(launch, "host"), launch);
  const podStart = host.podStarts.get(launch.pod) ?? statSync(launch.scratch).ctimeMs;
  host.podStarts.set(launch.pod, podStart);
  const cwd = workingFolderOf(launch);
  const mark = launch.tracker.markStep();
  const startedAt = performance.now();
  const env = { ...host.inherited, PWD: cwd, ...variablesOf(launch), [mark.name]: mark.value };
  const { stdoutFd, stderrFd, tracker } = launch;
  const options: SpawnOptions = { cwd, env, stdio: ["ignore", stdoutFd, stderrFd] };
  const { child, pid } = await spawnLeader(command, options, tracker).catch((error: unknown) => {
    const why = hasCode(error, "ENOENT") ? "executable file not found in $PATH" : messageOf(error);
    throw new Error(`exec: "${command[0]}": ${why}`);
  });
  host.starts.set(pid, startedAt);

  const exited = new Promise<Exit>((settle) => {
    child.once("exit", (code, signal) => {
      sendSignal(-pid, "SIGKILL");
      const exitCode = exitCodeOf(code, signal);
      endBackground(pid, `${mark.name}=${mark.value}`, startedAt, host).then(
        () => settle({ exitCode }),
        (error: unknown) => settle({ exitCode, message: messageOf(error) }),
      );
    });
  });
  return {
    exited,
    signal: (signal) => void child.kill(signal),
    readFile: async (path) => readOutputFile(await findOutput(path, cwd, podStart).catch(() => undefined)),
    locate: (path) => findOutput(path, cwd, podStart),
    again: (streams) => startProcess({ ...launch, ...streams }, host),
    exec: (commandLine, abort) => execCommand(commandLine, { cwd, env, tracker }, abort),
  };
}

/** An absolute path outlives its step, and what an earlier one has left there is no output of this one. */
async function findOutput(path: string, cwd: string, podStart: number): Promise<string | undefined> {
  const found = await unlessMissing(realpath(resolve(cwd, path)));
  if (found === undefined || !isAbsolute(path) || SYSTEM_FILE.test(path)) return found;
  // A link that the step has made is its word for what the link leads to.
  return (await hasChanged(path, podStart)) || (await hasChanged(found, podStart)) ? found : undefined;
}

async function hasChanged(path: string, sinceMs: number): Promise<boolean> {
  const stats = await lstat(path);
  if (stats.ctimeMs + (stats.ctimeMs % 1000 === 0 ? COARSE_TIME_MS : 0) >= sinceMs) return true;
  for (const name of stats.isDirectory() ? await readdir(path) : []) {
    if (await hasChanged(join(path, name), sinceMs)) return true;
  }
  return false;
}

/** Kills whatever left the step's group but still carries the step's mark. */
async function endBackground(leader: number, mark: string, startedAt: number, { starts }: Host): Promise<void> {
  // Off Linux a search costs a run of `ps`. It is made once, when the run ends.
  if (!HAS_PROC) return;
  const isNoLaterStep = (pid: number): boolean => (starts.get(pid) ?? 0) < startedAt;
  await killUntilGone(() => findMarked(mark, pidsSince(leader, startedAt)?.filter(isNoLaterStep)));
}

/** Nothing can be mounted here. A script or a long argument needs only its path, so that is pointed at the file. */
function withOwnPaths([program, ...args]: [string, ...string[]], { mounts }: Launch): [string, ...string[]] {
  let script = SCRIPT_PATH;
  const longArguments = new Map<string, string>();
  for (const { source, target } of mounts) {
    if (SCRIPT_PATH.startsWith(`${target}/`)) script = join(source, relative(target, SCRIPT_PATH));
    else if (target.startsWith(ARGUMENT_FILE_PREFIX)) longArguments.set(`@${target}`, `@${source}`);
    else if (target !== ARGO_FOLDER) {
      throw new Error(`the host runtime cannot mount a volume at ${target}: use --runtime sandbox or container`);
    }
  }
  // After `sh -c` the path is itself a command, and the run's folder may have a space in its name.
  const pathAfter = (flag = ""): string => (/^-[a-z]*c$/.test(flag) ? quote(script) : script);
  return [
    program,
    ...args.map((arg, index) => (arg === SCRIPT_PATH ? pathAfter(args[index - 1]) : (longArguments.get(arg) ?? arg))),
  ];
}

function variablesOf({ env, mounts }: Launch): Record<string, string> {
  const variables = Object.fromEntries(env);
  const progressFile = placeInMounts(env.get("ARGO_PROGRESS_FILE") ?? "/", mounts);
  return progressFile === undefined ? variables : { ...variables, ARGO_PROGRESS_FILE: progressFile };
}

function workingFolderOf({ container: { workingDir }, scratch }: Launch): string {
  if (!workingDir) return scratch;
  if (isAbsolute(workingDir)) {
    if (statSync(workingDir, { throwIfNoEntry: false })?.isDirectory()) return workingDir;
    throw new Error(
      `workingDir ${workingDir} is not a folder on this machine, and the host runtime will not create it`,
    );
  }
  const folder = join(scratch, resolve("/", workingDir));
  mkdirSync(folder, { recursive: true });
  return folder;
}
