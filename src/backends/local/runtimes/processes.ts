// Starts and ends processes, without ever signalling a process ID that has passed to another process.
import { type ChildProcess, spawn, type SpawnOptions } from "node:child_process";
import { once } from "node:events";
import { constants } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import type { LiveProcess } from "./process-table.ts";
import type { CommandLine } from "./runtime.ts";
import type { Tracker } from "./tracker.ts";

const KEPT_ERROR_CHARACTERS = 512;
const RECHECK_MS = 5;
/** A process that outlasts SIGKILL for this long is stuck in the kernel, or is not ours to kill. */
const KILL_TIMEOUT_MS = 10_000;

/** A negative `pid` names a process group. One that has gone is no error. */
export function sendSignal(pid: number, signal: NodeJS.Signals): void {
  // To kill(2), 0 is our own group and -1 is everybody.
  if (Math.abs(pid) <= 1) return;
  try {
    process.kill(pid, signal);
  } catch {
    // Callers that must know look again.
  }
}

/** Resolves to the child's ID once its program runs, and rejects if it could not be run. */
export function spawned(child: ChildProcess): Promise<number> {
  const { pid } = child;
  return pid === undefined ? new Promise((_, reject) => child.once("error", reject)) : Promise.resolve(pid);
}

/** Starts a program in a session of its own, which keeps the terminal's Ctrl-C from it, and notes it. */
export async function spawnLeader(
  [program, ...args]: CommandLine,
  options: SpawnOptions,
  tracker: Tracker,
): Promise<{ child: ChildProcess; pid: number }> {
  const child = spawn(program, args, { ...options, detached: true });
  const pid = await spawned(child);
  tracker.noteLeader(pid);
  // If its input cannot be delivered, its exit says why.
  child.stdin?.on("error", () => undefined);
  return { child, pid };
}

export function hasExited({ exitCode, signalCode }: ChildProcess): boolean {
  return exitCode !== null || signalCode !== null;
}

/** Reads the child's standard error. Returns a function that gives the last characters of it so far. */
export function stderrTailOf({ stderr }: ChildProcess, length = KEPT_ERROR_CHARACTERS): () => string {
  let tail = "";
  stderr?.setEncoding("utf8").on("data", (text: string) => (tail = (tail + text).slice(-length)));
  return () => tail.trim();
}

/** As a shell reports it. */
export function exitCodeOf(code: number | null, signal: NodeJS.Signals | null): number {
  return signal === null ? (code ?? 0) : 128 + constants.signals[signal];
}

/**
 * Kills what `find` finds, with its process groups, until it finds nothing. Steps start in sessions of their own, so
 * such a group never holds a stranger.
 */
export async function killUntilGone(find: () => LiveProcess[]): Promise<void> {
  const giveUpAt = Date.now() + KILL_TIMEOUT_MS;
  for (let found = find(); found.length > 0; found = find()) {
    if (Date.now() > giveUpAt) throw new Error(`process ${found.map(({ pid }) => pid).join(", ")} survived SIGKILL`);
    for (const { group } of found) sendSignal(-group, "SIGKILL");
    await sleep(RECHECK_MS);
  }
}

interface ExecOptions {
  readonly cwd: string;
  readonly env: NodeJS.ProcessEnv;
  readonly input?: string;
  readonly tracker: Tracker;
}

/** Runs the command of a probe or a hook. Rejects unless it exits with 0. */
export async function execCommand(command: CommandLine, options: ExecOptions, abort: AbortSignal): Promise<void> {
  abort.throwIfAborted();
  const { cwd, env, input, tracker } = options;
  const { child, pid } = await spawnLeader(command, { cwd, env, stdio: ["pipe", "ignore", "pipe"] }, tracker);
  child.stdin?.end(input);
  const stderr = stderrTailOf(child);
  try {
    await once(child, "exit", { signal: abort });
  } catch (error) {
    sendSignal(-pid, "SIGKILL");
    throw error;
  }
  const exitCode = exitCodeOf(child.exitCode, child.signalCode);
  if (exitCode !== 0) throw new Error([`exit code ${exitCode}`, stderr()].filter(Boolean).join(": "));
}

/** As one word of a POSIX shell. */
export function quote(text: string): string {
  if (text.includes("\0")) throw new Error("a command, argument or variable holds a NUL byte");
  return `'${text.replaceAll("'", String.raw`'\''`)}'`;
}
