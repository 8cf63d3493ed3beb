// A cluster, its controllers and its user on one virtual clock, with every check watching.
import { z } from "zod";
import { startChecks } from "./checks/checks.ts";
import { Evidence } from "./checks/evidence.ts";
import { Cluster } from "./cluster/cluster.ts";
import { type ControllerOptions, ControllerProcess, LEASE } from "./controller-process.ts";
import { Journal } from "./journal.ts";
import { LeaseTime } from "./lease-time.ts";
import { narrate } from "./narrate.ts";
import { Network } from "./network.ts";
import { Random } from "./random.ts";
import { User } from "./user.ts";
import { HOUR_MS, MINUTE_MS, VirtualTime } from "./virtual-time.ts";

/** Longer than any step, delay, time to live or grace period in a simulated workflow. */
const QUIET_MS = 16 * MINUTE_MS;
const CONVERGENCE_LIMIT_MS = 12 * HOUR_MS;

const parallelismSchema = z.object({ parallelism: z.number().default(Infinity) });

export interface WorldOptions extends ControllerOptions {
  readonly seed: number;
  /** Receives the trace, line by line. */
  readonly onLine?: (line: string) => void;
}

export class World {
  readonly time = new VirtualTime();
  readonly leaseTime = new LeaseTime(this.time);
  readonly random: Random;
  readonly journal: Journal;
  readonly cluster: Cluster;
  readonly network: Network;
  readonly user: User;
  readonly evidence: Evidence;
  /** The UIDs of the runs that pass a limit after their next commit. */
  readonly doomed = new Set<string>();
  readonly #options: WorldOptions;
  readonly #finishChecks: () => void;
  readonly #controllers: ControllerProcess[] = [];

  constructor(options: WorldOptions) {
    this.#options = options;
    this.random = new Random(options.seed);
    this.journal = new Journal(this.time, options.onLine);
    this.cluster = new Cluster(this.time, this.random.fork());
    this.user = new User(this.cluster);
    this.evidence = new Evidence(this.cluster, this.journal);
    this.network = new Network(this.evidence, this.leaseTime);
    this.evidence.isServed = () => {
      const acting = this.controllers.filter((each) => options.replicas === undefined || each === this.leader);
      return acting.length === 1 && !acting[0]?.isFrozen;
    };
    this.evidence.parallelism = parallelismSchema.parse(options.config ?? {}).parallelism;
    if (options.onLine !== undefined) narrate(this.evidence);
    this.#finishChecks = startChecks(this.evidence);
    if (options.replicas !== undefined) this.user.ensureNamespace(LEASE.namespace);
  }

  /** The living ones, oldest first. */
  get controllers(): ControllerProcess[] {
    return this.#controllers.filter(({ alive }) => alive);
  }

  /** The holder of the lease, if it lives. */
  get leader(): ControllerProcess | undefined {
    return this.controllers.find(({ name }) => name === this.evidence.leadership.holder);
  }

  /** Starts one more, beside any that are running. */
  startController(changes: ControllerOptions = {}): ControllerProcess {
    const controller = new ControllerProcess(this.#controllers.length + 1, this, { ...this.#options, ...changes });
    this.#controllers.push(controller);
    return controller;
  }

  ensureController(): void {
    while (this.controllers.length < (this.#options.replicas ?? 1)) this.startController();
  }

  /** Lets time pass until the controllers have long stopped writing, and returns every violation seen. */
  async settle(): Promise<string[]> {
    const { time, network, journal } = this;
    this.ensureController();
    const startedAt = time.now();
    const quietAt = (): number => Math.max(startedAt, network.lastWriteAt) + QUIET_MS;
    while (time.now() < quietAt() && time.now() < startedAt + CONVERGENCE_LIMIT_MS) {
      await time.runFor(quietAt() - time.now());
    }
    if (time.now() < quietAt()) journal.violation("convergence", "the controller never stopped writing");
    this.#finishChecks();
    return journal.violations;
  }
}
