// A second, small process that starts steps for this one. Linux starts a program by copying the process that asks,
// which takes several times as long for a process that holds a large run, and holds that process up meanwhile.
import { type ChildProcessByStdio, spawn } from "node:child_process";
import { basename } from "node:path";
import { createInterface } from "node:readline";
import type { Readable, Writable } from "node:stream";
import * as z from "zod";
import { birthIn, birthOf, HAS_PROC } from "../process-table.ts";
import { exitCodeOf, sendSignal } from "../processes.ts";
import { type Exit, KILLED_EXIT_CODE } from "../runtime.ts";
import { markVariableOf, type Traces } from "../traces.ts";
import type { Command, Leader } from "./spawn.ts";
import { type Request, serveSpawns } from "./spawner-program.ts";

/** Each keeps its memory small, and so cheap to copy. */
const NODE_FLAGS = ["--max-semi-space-size=1", "--v8-pool-size=1", "--no-opt"];
const GONE = "the process that starts steps was killed";

const newsSchema = z.object({
  isReady: z.boolean().optional(),
  id: z.number().default(0),
  pid: z.number().optional(),
  stat: z.string().default(""),
  error: z.object({ code: z.string().optional(), message: z.string() }).optional(),
  code: z.number().nullable().default(null),
  signal: z
    .custom<NodeJS.Signals>((name) => typeof name === "string")
    .nullable()
    .default(null),
});

type SpawnerProcess = ChildProcessByStdio<Writable, Readable, null>;

interface Order {
  readonly started: (leader: Leader) => void;
  readonly refused: (error: Error) => void;
  running?: { readonly pid: number; readonly birth: string | undefined; readonly ended: (exit: Exit) => void };
}

export class Spawner {
  /** False while it starts, and for good if it could not start or has ended. */
  isReady = false;
  readonly #process: SpawnerProcess;
  readonly #orders = new Map<number, Order>();
  #lastId = 0;

  private constructor(started: SpawnerProcess, inherited: NodeJS.ProcessEnv) {
    this.#process = started;
    this.#process.on("close", () => this.#mourn());
    this.#process.stdin.on("error", () => undefined);
    createInterface({ input: this.#process.stdout }).on("line", (line) => this.#hear(line));
    this.#send({ inherited });
  }

  /** It carries the run's mark, so it is ended with whatever else the run has left. Undefined if it cannot be had. */
  static start(inherited: NodeJS.ProcessEnv, traces: Traces): Spawner | undefined {
    // Electron, or a program with Node built in, would run itself again.
    if (!HAS_PROC || !/^node(js)?[-\d.]*$/.test(basename(process.execPath))) return undefined;
    const mark = traces.markStep();
    const outerMarks = Object.entries(inherited).filter(([name]) => name.startsWith(markVariableOf("")));
    const program = `(${serveSpawns.toString()})(require("node:child_process"), require("node:fs"))`;
    const started = spawn(process.execPath, [...NODE_FLAGS, "-e", program], {
      cwd: "/",
      env: { ...Object.fromEntries(outerMarks), [mark.name]: mark.value },
      stdio: ["pipe", "pipe", "ignore"],
      detached: true,
    }).on("error", () => undefined);
    return started.pid === undefined ? undefined : new Spawner(started, inherited);
  }

  spawn(command: Command): Promise<Leader> {
    return new Promise((started, refused) => {
      this.#orders.set(++this.#lastId, { started, refused });
      this.#send({ id: this.#lastId, command });
    });
  }

  #send(request: Request): void {
    this.#process.stdin.write(`${JSON.stringify(request)}\n`);
  }

  #hear(line: string): void {
    const { isReady, id, pid, stat, error, code, signal } = newsSchema.parse(JSON.parse(line));
    if (isReady) this.isReady = true;
    const order = this.#orders.get(id);
    if (order === undefined) return;
    if (pid !== undefined) return this.#started(id, order, pid, birthIn(stat));
    this.#orders.delete(id);
    if (error) order.refused(Object.assign(new Error(error.message), { code: error.code }));
    else order.running?.ended({ exitCode: exitCodeOf(code, signal) });
  }

  #started(id: number, order: Order, pid: number, birth: string | undefined): void {
    const exited = new Promise<Exit>((ended) => (order.running = { pid, birth, ended }));
    const signal = (name: NodeJS.Signals): void => {
      // The caller may be about to exit.
      if (name === "SIGKILL") killGroup(pid, birth);
      this.#send({ id, signal: name });
    };
    order.started({ pid, birth, exited, signal });
  }

  /** Nobody can learn any more how its steps end, so they are ended now. */
  #mourn(): void {
    this.isReady = false;
    for (const { running, refused } of this.#orders.values()) {
      if (running) killGroup(running.pid, running.birth);
      if (running) running.ended({ exitCode: KILLED_EXIT_CODE, reason: "ContainerStatusUnknown", message: GONE });
      else refused(new Error(GONE));
    }
    this.#orders.clear();
  }
}

function killGroup(leader: number, birth: string | undefined): void {
  if (birth !== undefined && birthOf(leader) === birth) sendSignal(-leader, "SIGKILL");
}
