import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { pathOf } from "../testcluster/direct-api.ts";
import { type RunningProcess, startProcess } from "../testcluster/process.ts";
import { waitFor } from "../testcluster/wait.ts";
import { persistWrite, type Stage } from "./stage.ts";

const READY = '"msg":"ready"';
const STARTING = '"msg":"starting"';
const CONTROLLER = join(import.meta.dirname, "controller.ts");
const START_TIMEOUT_MS = 180_000;

/** Keeps one controller running, as a Deployment would. */
export class Supervisor {
  /** An account of each time that it ended by itself, once it had found the API server. */
  readonly crashes: string[] = [];
  readonly #stage: Stage;
  readonly #processes: RunningProcess[] = [];
  #current: RunningProcess | undefined;

  constructor(stage: Stage) {
    this.#stage = stage;
  }

  log(): string {
    return this.#processes.map((controller) => controller.output()).join("");
  }

  /** Returns once a controller is at work. */
  async ensureReady(): Promise<void> {
    const isReady = async (): Promise<boolean> => {
      if (this.#current?.isRunning()) return this.#current.stdout().includes(READY);
      await this.kill();
      const { api, namespace, world } = this.#stage;
      // Its holder is dead, so nothing is gained by waiting it out.
      await persistWrite(() => api.delete(pathOf(namespace, "leases")));
      this.#current = startProcess(process.execPath, ["--import", "tsx", CONTROLLER, namespace, world.folder]);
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
    if (signal !== "SIGKILL" && stdout.includes(STARTING))
      this.crashes.push(`${signal ?? exitCode}: ${stderr.slice(-1000)}`);
  }

  async killAndRestart(downtimeMs: number): Promise<void> {
    await this.ensureReady();
    await this.kill();
    await sleep(downtimeMs);
    await this.ensureReady();
  }
}
