import { spawn } from "node:child_process";
import { once } from "node:events";
import { exitCodeOf, sendSignal, spawned } from "./processes.ts";
import type { CommandLine } from "./runtime.ts";
import type { Traces } from "./traces.ts";

const KEPT_ERROR_CHARACTERS = 512;

interface Options {
  readonly cwd: string;
  readonly env: NodeJS.ProcessEnv;
  readonly input?: string;
  readonly traces: Traces;
}

/** Runs the command of a probe or a hook. Rejects unless it exits with 0. */
export async function runBeside([program, ...args]: CommandLine, options: Options, abort: AbortSignal): Promise<void> {
  abort.throwIfAborted();
  const { cwd, env, input, traces } = options;
  const child = spawn(program, args, { cwd, env, stdio: ["pipe", "ignore", "pipe"], detached: true });
  const pid = await spawned(child);
  traces.noteLeader(pid);
  child.stdin.on("error", () => undefined).end(input);
  let complaint = "";
  child.stderr.setEncoding("utf8").on("data", (text: string) => {
    complaint = (complaint + text).slice(-KEPT_ERROR_CHARACTERS);
  });
  try {
    await once(child, "exit", { signal: abort });
  } catch (error) {
    sendSignal(-pid, "SIGKILL");
    throw error;
  }
  const exitCode = exitCodeOf(child.exitCode, child.signalCode);
  if (exitCode !== 0) throw new Error([`exit code ${exitCode}`, complaint.trim()].filter(Boolean).join(": "));
}
