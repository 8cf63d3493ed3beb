// Starts a step's command from this process.
import { spawn } from "node:child_process";
import { birthOf } from "../process-table.ts";
import { exitCodeOf, sendSignal, spawned } from "../processes.ts";
import type { Exit, Streams } from "../runtime.ts";

export interface Command extends Streams {
  readonly program: string;
  readonly args: readonly string[];
  readonly cwd: string;
  /** On top of what all steps inherit. */
  readonly env: Readonly<Record<string, string>>;
}

export interface Leader {
  readonly pid: number;
  /** Undefined if it has ended already. */
  readonly birth: string | undefined;
  /** Resolves once it has ended, and the rest of its group has been sent SIGKILL. Never rejects. */
  readonly exited: Promise<Exit>;
  /** Does nothing after it has ended. */
  signal(signal: NodeJS.Signals): void;
}

export async function spawnDirectly(command: Command, inherited: NodeJS.ProcessEnv): Promise<Leader> {
  const child = spawn(command.program, command.args, {
    cwd: command.cwd,
    env: { ...inherited, ...command.env },
    stdio: ["ignore", command.stdoutFd, command.stderrFd],
    // A session of its own keeps the terminal's Ctrl-C from it.
    detached: true,
  });
  const pid = await spawned(child);
  const exited = new Promise<Exit>((settle) => {
    child.once("exit", (code, signal) => {
      sendSignal(-pid, "SIGKILL");
      settle({ exitCode: exitCodeOf(code, signal) });
    });
  });
  return { pid, birth: birthOf(pid), exited, signal: (signal) => void child.kill(signal) };
}
