// The product's controller, as a process that can be killed or frozen.
import { parseControllerConfig } from "../../src/backends/kubernetes/controller/config.ts";
import { Controller } from "../../src/backends/kubernetes/controller/controller.ts";
import type { RunObserver } from "../../src/backends/kubernetes/controller/run-kind.ts";
import { KubeClient } from "../../src/kube/client.ts";
import type { Clock } from "../../src/util/clock.ts";
import type { Logger } from "../../src/util/logger.ts";
import type { Cluster } from "./cluster/cluster.ts";
import { Connection, type Peer, type Wire } from "./connection.ts";
import type { Journal } from "./journal.ts";

const NAME_PREFIX = "controller-";

export interface ControllerOptions {
  /** The contents of its configuration file. */
  readonly config?: unknown;
  readonly instanceId?: string;
  readonly observer?: RunObserver;
}

export function isController(actor: string): boolean {
  return actor.startsWith(NAME_PREFIX);
}

export class ControllerProcess implements Peer {
  readonly name: string;
  readonly connection: Connection;
  readonly controller: Controller;
  readonly #cluster: Cluster;
  readonly #journal: Journal;
  #alive = true;
  /** What has come due while it is frozen. */
  #backlog: (() => void)[] | undefined;

  constructor(serial: number, world: { cluster: Cluster; wire: Wire; journal: Journal }, options: ControllerOptions) {
    const { cluster, wire, journal } = world;
    this.name = `${NAME_PREFIX}${serial}`;
    this.#cluster = cluster;
    this.#journal = journal;
    this.connection = new Connection(cluster, wire, this);
    const random = cluster.random.fork();
    const clock: Clock = {
      now: () => cluster.time.now(),
      after: (delayMs, callback) => this.after(delayMs, callback),
      random: () => random.next(),
    };
    const config = parseControllerConfig(options.config ?? {});
    const client = new KubeClient(this.connection, clock, {
      ...config.api,
      onWarning: (text) => journal.violation("etiquette", `the API server warned: ${text}`),
    });
    this.controller = new Controller({ ...options, client, clock, log: this.#logger(), config });
    journal.note(this.name, () => "starts");
    this.controller.start().catch((error: unknown) => {
      if (this.#alive) journal.violation("no internal error", `the controller did not start: ${String(error)}`);
    });
  }

  get alive(): boolean {
    return this.#alive;
  }

  after(delayMs: number, callback: () => void): () => void {
    let cancelled = false;
    const fire = (): void => {
      if (cancelled || !this.#alive) return;
      if (this.#backlog === undefined) callback();
      else this.#backlog.push(fire);
    };
    const cancel = this.#cluster.time.after(delayMs, fire);
    return () => {
      cancelled = true;
      cancel();
    };
  }

  /** SIGKILL. */
  crash(): void {
    if (this.#alive) this.#journal.note(this.name, () => "dies");
    this.#alive = false;
    this.connection.sever();
  }

  /** SIGTERM. */
  stop(): void {
    if (this.#alive) this.controller.stop();
    this.crash();
  }

  /** Stands still, as in a long pause of its machine, and then carries on as if nothing had happened. */
  freeze(durationMs: number): void {
    if (this.#backlog !== undefined) return;
    const backlog: (() => void)[] = [];
    this.#backlog = backlog;
    const { time } = this.#cluster;
    time.after(durationMs, () => {
      this.#backlog = undefined;
      this.#journal.note(this.name, () => "thaws");
      for (const fire of backlog) time.after(0, fire);
    });
  }

  #logger(): Logger {
    const note = (fields: object, message: string): void => {
      if (this.#alive) this.#journal.note(this.name, () => `logs ${describeLog(fields, message)}`);
    };
    return {
      info: note,
      warn: note,
      error: (fields, message) => {
        if (this.#alive) this.#journal.violation("no internal error", describeLog(fields, message));
      },
    };
  }
}

function describeLog(fields: object, message: string): string {
  const readable = (_key: string, value: unknown): unknown => (value instanceof Error ? String(value) : value);
  return `"${message}" ${JSON.stringify(fields, readable)}`;
}
