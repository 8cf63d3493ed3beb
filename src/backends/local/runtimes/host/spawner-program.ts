// What the spawner's process runs. It is handed over as text, so it can use nothing outside itself, and must name no
// function of its own: a bundler would add a call to a helper for that.
import type * as ChildProcesses from "node:child_process";
import type * as Files from "node:fs";
import type { Command } from "./spawn.ts";

export type Request =
  | { readonly inherited: NodeJS.ProcessEnv }
  | { readonly id: number; readonly command: Command }
  | { readonly id: number; readonly signal: NodeJS.Signals };

export function serveSpawns({ spawn }: typeof ChildProcesses, files: typeof Files): void {
  const { closeSync, constants, openSync, readdirSync, readFileSync, readlinkSync, writeSync } = files;
  const client = `/proc/${process.ppid}`;
  // These throw if the client has dropped or gained rights, and it then goes on without us.
  readdirSync(`${client}/fd`);
  readlinkSync(`${client}/exe`);
  // This text would otherwise be its command line, and match many a `pkill -f`.
  process.title = "wakeless-spawner";
  // A shutdown signals every process. The client then gives the steps their grace period, and we end when it does.
  for (const signal of ["SIGTERM", "SIGINT", "SIGHUP"]) process.on(signal, () => undefined);
  const children = new Map<number, ChildProcesses.ChildProcess>();
  let inherited: NodeJS.ProcessEnv = {};
  let partial = "";
  const own = {
    tell(news: object): void {
      writeSync(1, `${JSON.stringify(news)}\n`);
    },
    killGroup({ pid }: ChildProcesses.ChildProcess): void {
      try {
        if (pid !== undefined) process.kill(-pid, "SIGKILL");
      } catch {
        // It is empty.
      }
    },
    refuse(id: number, error: unknown): void {
      const { code, message } = error as NodeJS.ErrnoException;
      own.tell({ id, error: { code, message } });
    },
    start(id: number, { program, args, cwd, env, stdoutFd, stderrFd }: Command): void {
      const fds: number[] = [];
      try {
        // A pipe whose reader has just died would block. The child's copies block as usual.
        const flags = constants.O_WRONLY | constants.O_NONBLOCK;
        for (const fd of [stdoutFd, stderrFd]) fds.push(openSync(`${client}/fd/${fd}`, flags));
        const stdio = ["ignore" as const, ...fds];
        const child = spawn(program, args, { cwd, env: { ...inherited, ...env }, stdio, detached: true });
        if (child.pid === undefined) return void child.once("error", (error) => own.refuse(id, error));
        children.set(id, child);
        child.once("exit", (code, signal) => {
          children.delete(id);
          own.killGroup(child);
          own.tell({ id, code, signal });
        });
        // Only here is the ID sure not to have passed to another process.
        own.tell({ id, pid: child.pid, stat: readFileSync(`/proc/${child.pid}/stat`, "latin1") });
      } catch (error) {
        own.refuse(id, error);
      } finally {
        for (const fd of fds) closeSync(fd);
      }
    },
  };
  process.on("exit", () => children.forEach((child) => own.killGroup(child)));
  process.stdin.on("close", () => process.exit());
  process.stdin.setEncoding("utf8").on("data", (chunk: string) => {
    const lines = (partial + chunk).split("\n");
    partial = lines.pop() ?? "";
    for (const line of lines) {
      const request = JSON.parse(line) as Request;
      if ("command" in request) own.start(request.id, request.command);
      else if ("signal" in request) children.get(request.id)?.kill(request.signal);
      else {
        ({ inherited } = request);
        own.tell({ isReady: true });
      }
    }
  });
}
