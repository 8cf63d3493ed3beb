import { spawn } from "node:child_process";
import { waitFor } from "./wait.ts";

export interface ProcessResult {
  /** Null after a fatal signal. */
  readonly exitCode: number | null;
  readonly signal: NodeJS.Signals | null;
  readonly stdout: string;
  readonly stderr: string;
}

export interface ProcessOptions {
  readonly env?: NodeJS.ProcessEnv;
  readonly input?: string | Uint8Array;
  readonly cwd?: string;
}

export interface RunningProcess {
  readonly pid: number | undefined;
  readonly exit: Promise<ProcessResult>;
  readonly isRunning: () => boolean;
  readonly stdout: () => string;
  readonly stderr: () => string;
  /** Both streams so far, in order of arrival. */
  readonly output: () => string;
  readonly signal: (signal: NodeJS.Signals) => void;
  /** Fails at once if the program ends without printing it. */
  readonly waitForOutput: (expected: string | RegExp) => Promise<unknown>;
}

/** Starts a program and gathers what it prints. */
export function startProcess(
  command: string,
  args: readonly string[],
  { env, input, cwd }: ProcessOptions = {},
): RunningProcess {
  const child = spawn(command, args, { env, cwd });
  const printed = { stdout: "", stderr: "", output: "" };
  for (const stream of ["stdout", "stderr"] as const) {
    child[stream].setEncoding("utf8").on("data", (text: string) => {
      printed[stream] += text;
      printed.output += text;
    });
  }
  // A program may exit without reading its input.
  child.stdin.on("error", () => {}).end(input);

  let running = true;
  const exit = new Promise<ProcessResult>((resolve, reject) => {
    child.on("error", reject);
    child.on("close", (exitCode, signal) => {
      running = false;
      resolve({ exitCode, signal, stdout: printed.stdout, stderr: printed.stderr });
    });
  });

  return {
    pid: child.pid,
    exit,
    isRunning: () => running,
    stdout: () => printed.stdout,
    stderr: () => printed.stderr,
    output: () => printed.output,
    signal: (signal) => void child.kill(signal),
    waitForOutput: (expected) =>
      waitFor(
        `the output ${String(expected)}`,
        () => {
          if (typeof expected === "string" ? printed.output.includes(expected) : expected.test(printed.output)) {
            return true;
          }
          if (!running) throw new Error(`It ended without printing ${String(expected)}:\n${printed.output}`);
          return false;
        },
        { explain: () => printed.output },
      ),
  };
}

/** What a program prints on standard output. Rejects unless it succeeds. */
export async function outputOf(command: string, args: readonly string[], options?: ProcessOptions): Promise<string> {
  const { exitCode, stdout, stderr } = await startProcess(command, args, options).exit;
  if (exitCode !== 0) throw new Error(`${command} ${args.join(" ")} exited with ${exitCode}:\n${stderr}`);
  return stdout;
}
