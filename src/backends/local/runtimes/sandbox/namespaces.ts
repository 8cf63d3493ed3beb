// Making and joining namespaces, and the helper processes that live in them.
import type { ChildProcess } from "node:child_process";
import { hasExited, spawnLeader, stderrTailOf } from "../processes.ts";
import type { CommandLine, Launch } from "../runtime.ts";
import type { Tracker } from "../tracker.ts";

const IS_ROOT = process.geteuid?.() === 0;

/** For `unshare`: an ordinary user gets the right to make other namespaces by being root in a user namespace. */
export const NEW_USER = IS_ROOT ? [] : ["--user", "--map-root-user"];
/** For `nsenter`, to join that one. */
export const SAME_USER = IS_ROOT ? [] : ["--user", "--preserve-credentials"];

/** The start of a command line that runs the rest in the network of that process. */
export function inNetworkOf(pid: number | string): CommandLine {
  return ["nsenter", `--target=${pid}`, ...SAME_USER, "--net"];
}

export interface Helper {
  readonly pid: number;
  readonly process: ChildProcess;
  /** Resolves when it next prints something, and rejects if it ends first. */
  printed(): Promise<void>;
}

export interface HelperOptions {
  readonly toolPath: string;
  readonly tracker: Tracker;
}

/**
 * Starts a program, and resolves once it has printed something. It must end when its standard input does, so that it
 * goes with this process however that ends.
 */
export async function startHelper(
  command: CommandLine,
  { toolPath, tracker }: HelperOptions,
  channel: "ipc" | "ignore" = "ignore",
): Promise<Helper> {
  const mark = tracker.markStep();
  const env = { PATH: toolPath, [mark.name]: mark.value };
  const { child, pid } = await spawnLeader(
    command,
    { cwd: "/", env, stdio: ["pipe", "pipe", "pipe", channel] },
    tracker,
  );
  const stderr = stderrTailOf(child);
  const closed = new Promise((settle) => child.once("close", settle));
  const printed = (): Promise<void> =>
    new Promise((settle, fail) => {
      child.stdout?.once("data", () => settle());
      void closed.then(() => fail(new Error(`the pod's namespaces could not be set up: ${stderr()}`)));
    });
  await printed();
  return { pid, process: child, printed };
}

export function isRunning({ process }: Helper): boolean {
  return !hasExited(process);
}

/** It reaps orphans for as long as it waits for `cat`, which a step may kill. */
const FIRST_PROCESS = "echo ready; while cat; [ $? -gt 128 ]; do :; done";

export interface SharedProcesses {
  /** The start of a command line that runs the rest among the pod's processes, and in its network. */
  readonly entry: CommandLine;
  leave(): void;
}

const holders = new WeakMap<Launch["pod"], { helper: Promise<Helper>; users: number }>();

/** Joins the PID namespace of a pod with `shareProcessNamespace`, which lasts while a container is in it. */
export async function joinProcesses(
  { pod, networkHolder, tracker }: Launch,
  toolPath: string,
): Promise<SharedProcesses> {
  const unshare: CommandLine =
    networkHolder === undefined ? ["unshare", ...NEW_USER] : [...inNetworkOf(networkHolder), "unshare"];
  const command: CommandLine = [...unshare, "--pid", "--fork", "--kill-child", "/bin/sh", "-c", FIRST_PROCESS];
  const holder = holders.get(pod) ?? { helper: startHelper(command, { toolPath, tracker }), users: 0 };
  holders.set(pod, holder);
  holder.users += 1;
  const { pid, process } = await holder.helper.catch((error: unknown) => {
    holders.delete(pod);
    throw error;
  });
  const network = networkHolder === undefined ? [] : ["--net"];
  return {
    entry: ["nsenter", `--target=${pid}`, ...SAME_USER, ...network, `--pid=/proc/${pid}/ns/pid_for_children`],
    leave() {
      holder.users -= 1;
      if (holder.users > 0) return;
      holders.delete(pod);
      process.stdin?.end();
    },
  };
}
