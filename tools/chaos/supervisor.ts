import { setTimeout as sleep } from "node:timers/promises";
import { type RunningProcess, startProcess } from "../testcluster/process.ts";
import { waitFor } from "../testcluster/wait.ts";

const READY = '"msg":"ready"';
/** How a controller ends that finds no API server as it starts. */
const UNAVAILABLE_STATUS = 3;
const START_TIMEOUT_MS = 180_000;

/** Keeps one controller running, as a Deployment would. */
export class Supervisor {
  /** An account of each time that it ended by itself, for any cause but that one. */
  readonly crashes: string[] = [];
  readonly #args: readonly string[];
  readonly #processes: RunningProcess[] = [];
  #current: RunningProcess | undefined;

  /** `args` are Node's. */
  constructor(args: readonly string[]) {
    this.#args = args;
  }

  log(): string {
    return this.#processes.map((controller) => controller.output()).join("");
  }

  /** Returns once a controller is at work. */
  async ensureReady(): Promise<void> {
    const isReady = async (): Promise<boolean> => {
      if (this.#current?.isRunning()) return this.#current.stdout().includes(READY);
      await this.kill();
      this.#current = startProcess(process.execPath, this.#args);
      this.#processes.push(this.#current);
      return false;
    };
    await waitFor("the controller to start", isReady, {
      timeoutMs: START_TIMEOUT_MS,
      explain: () => this.log().slice(-2000),
    });
  }

  async kill(): Promise<void> {
    const controller = this.#current;
    if (!controller) return;
    this.#current = undefined;
    controller.signal("SIGKILL");
    const { exitCode, signal, stdout, stderr } = await controller.exit;
    const foundNoServer = exitCode === UNAVAILABLE_STATUS && !stdout.includes(READY);
    if (signal !== "SIGKILL" && !foundNoServer) this.crashes.push(`${signal ?? exitCode}: ${stderr.slice(-1000)}`);
  }

  async killAndRestart(downtimeMs: number): Promise<void> {
    await this.ensureReady();
    await this.kill();
    await sleep(downtimeMs);
    await this.ensureReady();
  }
}
