// The product's controller, as a process that can be killed or frozen. It is put together as `Replica` does it, less the metrics.
import { parseControllerConfig } from "../../src/backends/kubernetes/controller/config.ts";
import { Controller } from "../../src/backends/kubernetes/controller/controller.ts";
import type { RunObserver } from "../../src/backends/kubernetes/controller/run-kind.ts";
import { Election } from "../../src/backends/kubernetes/lease/election.ts";
import { leadUntil } from "../../src/backends/kubernetes/lease/leadership.ts";
import { DEFAULT_LEASE_DURATION_MS } from "../../src/backends/kubernetes/lease/timing.ts";
import { ApiError } from "../../src/kube/api-error.ts";
import { KubeClient } from "../../src/kube/client.ts";
import type { Transport } from "../../src/kube/transport.ts";
import { RunLimitError } from "../../src/model/errors.ts";
import type { Clock } from "../../src/util/clock.ts";
import type { Logger } from "../../src/util/logger.ts";
import { isFinal } from "./checks/run-view.ts";
import { Connection, type Peer } from "./connection.ts";
import type { Random } from "./random.ts";
import { MINUTE_MS } from "./virtual-time.ts";
import type { World } from "./world.ts";

const NAME_PREFIX = "controller-";
const CRASH_LOOP_MS = MINUTE_MS;
export const LEASE = { namespace: "wakeless", name: "wakeless", labels: {} };

export interface ControllerOptions {
  /** The contents of its configuration file. */
  readonly config?: unknown;
  readonly instanceId?: string;
  readonly observer?: RunObserver;
  /** How many processes contend for the lease. Unset holds no election, and keeps one running. */
  readonly replicas?: number | undefined;
}

type Timers = Pick<Clock, "now" | "after">;

export function isController(actor: string): boolean {
  return actor.startsWith(NAME_PREFIX);
}

export class ControllerProcess implements Peer {
  readonly name: string;
  readonly connection: Connection;
  /** That of its latest term. */
  controller: Controller | undefined;
  readonly #world: World;
  readonly #options: ControllerOptions;
  readonly #random: Random;
  readonly #termination = new AbortController();
  #alive = true;
  /** What has come due while it is frozen. */
  #backlog: (() => void)[] | undefined;

  constructor(serial: number, world: World, options: ControllerOptions) {
    this.name = `${NAME_PREFIX}${serial}`;
    this.#world = world;
    this.#options = options;
    this.#random = world.cluster.random.fork();
    this.connection = new Connection(world.cluster, world.network, this);
    world.journal.note(this.name, () => "starts");
    world.leaseTime.wind();
    // The first start is no trouble. Any other follows a fault.
    if (serial > (options.replicas ?? 1)) world.evidence.trouble();
    if (options.replicas === undefined) this.#drive(this.connection);
    else void this.#contend();
  }

  /** Not once it has been told to stop. */
  get alive(): boolean {
    return this.#alive && !this.#termination.signal.aborted;
  }

  get isFrozen(): boolean {
    return this.#backlog !== undefined;
  }

  after(delayMs: number, callback: () => void): () => void {
    return this.#afterOn(this.#world.time, delayMs, callback);
  }

  /** SIGKILL. */
  crash(): void {
    if (this.#alive) this.#announce("dies");
    this.#alive = false;
    this.connection.sever();
  }

  /** SIGTERM. A leader releases its lease first. */
  stop(): void {
    if (this.#options.replicas !== undefined) return this.#termination.abort();
    if (this.#alive) this.controller?.stop();
    this.crash();
  }

  /** Stands still, as in a long pause of its machine, and then carries on as if nothing had happened. */
  freeze(durationMs: number): void {
    if (this.#backlog !== undefined) return;
    const backlog: (() => void)[] = [];
    this.#backlog = backlog;
    this.#announce("freezes");
    const { time } = this.#world;
    time.after(durationMs, () => {
      this.#backlog = undefined;
      this.#announce("thaws");
      for (const fire of backlog) time.after(0, fire);
    });
  }

  async #contend(): Promise<void> {
    const { leaseTime, time } = this.#world;
    const log = this.#logger();
    const election = new Election({
      transport: this.connection,
      place: LEASE,
      durationMs: DEFAULT_LEASE_DURATION_MS,
      identity: this.name,
      log,
      clock: { ...this.#clockOn(leaseTime), monotonic: () => leaseTime.now() },
    });
    try {
      await leadUntil(this.#termination.signal, election, log, (transport) => this.#drive(transport));
    } catch (error) {
      // It exits if its first look at the lease fails, and its pod is restarted.
      if (error instanceof ApiError) time.after(CRASH_LOOP_MS, () => this.#world.ensureController());
      else log.error({ error }, "the election threw");
    }
    this.crash();
  }

  #drive(transport: Transport): () => void {
    const { time, journal, evidence } = this.#world;
    const [clock, log] = [this.#clockOn(time), this.#logger()];
    const config = parseControllerConfig(this.#options.config ?? {});
    const client = new KubeClient(transport, clock, {
      ...config.api,
      onWarning: (text) => journal.violation("etiquette", `the API server warned: ${text}`),
    });
    const controller = new Controller({
      ...this.#options,
      observer: this.#options.observer ?? this.#saboteur(),
      client,
      clock,
      log,
      config,
    });
    this.controller = controller;
    evidence.leadership.beginTerm();
    controller.start().catch((error: unknown) => log.error({ error }, "the controller did not start"));
    return () => controller.stop();
  }

  /** No simulated run is large enough to pass a limit. What its observer throws is taken as if the engine had. */
  #saboteur(): RunObserver {
    const { evidence, doomed } = this.#world;
    return {
      progressed({ uid }) {
        const run = evidence.runs.get(uid);
        if (!doomed.delete(uid) || run === undefined || isFinal(run.view)) return;
        run.isBroken = true;
        throw new RunLimitError("injected");
      },
      measured() {},
      forgotten() {},
    };
  }

  #clockOn(time: Timers): Clock {
    return {
      now: () => time.now(),
      after: (delayMs, callback) => this.#afterOn(time, delayMs, callback),
      random: () => this.#random.next(),
    };
  }

  #afterOn(time: Timers, delayMs: number, callback: () => void): () => void {
    let cancelled = false;
    const fire = (): void => {
      if (cancelled || !this.#alive) return;
      if (this.#backlog === undefined) callback();
      else this.#backlog.push(fire);
    };
    const cancel = time.after(delayMs, fire);
    return () => {
      cancelled = true;
      cancel();
    };
  }

  #announce(event: string): void {
    this.#world.journal.note(this.name, () => event);
    this.#world.leaseTime.wind();
    this.#world.evidence.trouble();
  }

  #logger(): Logger {
    const { journal } = this.#world;
    const note = (fields: object, message: string): void => {
      if (this.#alive) journal.note(this.name, () => `logs ${describeLog(fields, message)}`);
    };
    return {
      info: note,
      warn: note,
      error: (fields, message) => {
        if (this.#alive) journal.violation("no internal error", describeLog(fields, message));
      },
    };
  }
}

function describeLog(fields: object, message: string): string {
  const readable = (_key: string, value: unknown): unknown => (value instanceof Error ? String(value) : value);
  return `"${message}" ${JSON.stringify(fields, readable)}`;
}
