// Making and joining namespaces, and the helper processes that live in them.
import type { ChildProcess } from "node:child_process";
import { hasExited, spawnLeader, stderrTailOf } from "../processes.ts";
import type { CommandLine } from "../runtime.ts";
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
      void closed.then(() => fail(new Error(`the pod's network could not be set up: ${stderr()}`)));
    });
  await printed();
  return { pid, process: child, printed };
}

export function isRunning({ process }: Helper): boolean {
  return !hasExited(process);
}
