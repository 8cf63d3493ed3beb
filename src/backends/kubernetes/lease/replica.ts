// One process's part in an installation: it drives runs while it leads, and can always say how it is doing.
import { KubeClient } from "../../../kube/client.ts";
import type { Transport } from "../../../kube/transport.ts";
import type { Logger } from "../../../util/logger.ts";
import { systemClock } from "../../../util/system-clock.ts";
import { expireUntil, openArchive } from "../controller/archive.ts";
import { Controller, type ControllerOptions } from "../controller/controller.ts";
import type { HealthSource } from "../../../util/endpoints.ts";
import { Metrics } from "../health/metrics.ts";
import type { Assignment } from "../install/identity.ts";
import { Election } from "./election.ts";
import { leadUntil, leaseOf, untilAny } from "./leadership.ts";

export interface ReplicaOptions {
  readonly transport: Transport;
  readonly log: Logger;
  readonly assignment: Assignment;
  /** Unset holds no election. */
  readonly leaseDurationMs: number | undefined;
  readonly controller: Pick<ControllerOptions, "config" | "korifi" | "image" | "ownNamespace" | "plugins">;
}

export class Replica implements HealthSource {
  readonly #options: ReplicaOptions;
  readonly #metrics: Metrics;
  readonly #transport: Transport;
  readonly #election: Election | undefined;
  #duty: { hasListed: boolean } | undefined;

  constructor(options: ReplicaOptions) {
    const { assignment, leaseDurationMs: durationMs } = options;
    this.#metrics = new Metrics(systemClock, options.log);
    const { log } = this.#metrics;
    this.#options = { ...options, log };
    const transport = (this.#transport = this.#metrics.counting(options.transport));
    this.#election =
      durationMs === undefined ? undefined : new Election({ transport, place: leaseOf(assignment), durationMs, log });
  }

  async runUntil(signal: AbortSignal): Promise<void> {
    if (this.#election) {
      return leadUntil(signal, this.#election, this.#options.log, (transport) => this.#drive(transport));
    }
    if (signal.aborted) return;
    const stop = this.#drive(this.#transport);
    await untilAny(signal);
    stop();
  }

  /** A standby is ready too, or a rolling update would wait for it for ever. */
  readiness(): { isReady: boolean; state: string } {
    if (this.#duty) return { isReady: this.#duty.hasListed, state: this.#duty.hasListed ? "leading" : "listing" };
    const isReady = this.#election?.isInTouch ?? false;
    return { isReady, state: isReady ? "standing by" : "out of touch with the lease" };
  }

  metrics(): Promise<string> {
    return this.#metrics.render();
  }

  /** Each term has a controller and a client of its own, so nothing that an earlier one knew or wanted carries over. */
  #drive(transport: Transport): () => void {
    const { log, assignment, controller: options } = this.#options;
    const client = new KubeClient(transport, systemClock, {
      ...options.config.api,
      onDequeued: (waitedMs) => this.#metrics.dequeued(waitedMs),
      onWarning: (warning) => log.warn({ warning }, "the API server gave a warning"),
    });
    const settings = options.config.archive;
    const archive = settings && openArchive(settings, client, assignment);
    const term = new AbortController();
    if (archive && settings.retention !== undefined) {
      void expireUntil(term.signal, archive, { served: assignment.served, retentionMs: settings.retention, log });
    }
    const controller = new Controller({
      ...options,
      archive,
      client,
      clock: systemClock,
      log,
      namespace: assignment.served,
      instanceId: assignment.instanceId,
      observer: this.#metrics,
    });
    const duty = { hasListed: false };
    this.#duty = duty;
    this.#metrics.lead(() => controller.survey());
    void controller.start().then(() => {
      duty.hasListed = true;
      if (this.#duty === duty) log.info({}, "ready");
    });
    return () => {
      controller.stop();
      term.abort();
      void archive?.close();
      this.#duty = undefined;
      this.#metrics.standDown();
    };
  }
}
