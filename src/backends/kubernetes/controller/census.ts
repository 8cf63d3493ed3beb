// Every Workflow that the controller serves, by its phase. `retentionPolicy` keeps only so many of those that have ended.
import { hasStatus } from "../../../kube/api-error.ts";
import type { KubeClient } from "../../../kube/client.ts";
import { WORKFLOWS } from "../../../kube/resources.ts";
import type { StoredMetadata } from "../../../model/children/child.ts";
import { LABEL } from "../../../model/keys.ts";
import type { Clock } from "../../../util/clock.ts";
import { messageOf } from "../../../util/errors.ts";
import type { Logger } from "../../../util/logger.ts";
import type { RunRef } from "../adapters/selectors.ts";

/** Runs that end together are counted together. */
const SWEEP_DELAY_MS = 1000;
const RETRY_DELAY_MS = 30_000;

/** How many are kept, by phase. A phase that is left out has no limit. */
export type RetentionLimits = ReadonlyMap<string, number>;

type Header = Pick<
  StoredMetadata,
  keyof RunRef | "resourceVersion" | "creationTimestamp" | "deletionTimestamp" | "labels"
>;

interface Entry extends RunRef {
  readonly phase: string;
  readonly createdAt: string;
  readonly resourceVersion: string;
  isGoing: boolean;
}

export interface CensusOptions {
  readonly client: KubeClient;
  readonly clock: Clock;
  readonly log: Logger;
  readonly limits: RetentionLimits;
  /** A label alone must not get a run deleted, and nor may one go before it is cleaned up. */
  isSettled(run: RunRef): boolean;
}

export class Census {
  readonly #options: CensusOptions;
  readonly #runs = new Map<string, Entry>();
  #state: "listing" | "idle" | "sweeping" | "due again" | "stopped" = "listing";
  #cancelTimer: (() => void) | undefined;

  constructor(options: CensusOptions) {
    this.#options = options;
  }

  put({
    name,
    namespace,
    uid,
    resourceVersion,
    creationTimestamp: createdAt,
    deletionTimestamp,
    labels,
  }: Header): void {
    const phase = labels?.[LABEL.phase] || "Pending";
    this.#runs.set(uid, {
      name,
      namespace,
      uid,
      phase,
      createdAt,
      resourceVersion,
      isGoing: Boolean(deletionTimestamp),
    });
    if (this.#options.limits.has(phase)) this.review();
  }

  remove(uid: string): void {
    this.#runs.delete(uid);
  }

  listed(uids: ReadonlySet<string>): void {
    for (const uid of this.#runs.keys()) if (!uids.has(uid)) this.remove(uid);
  }

  /** The phase of each run. */
  *phases(): Iterable<string> {
    for (const { phase } of this.#runs.values()) yield phase;
  }

  /** Once all runs are known. */
  start(): void {
    this.#state = "idle";
    this.review();
  }

  stop(): void {
    this.#state = "stopped";
    this.#cancelTimer?.();
  }

  review(delayMs = SWEEP_DELAY_MS): void {
    if (this.#state === "sweeping") this.#state = "due again";
    if (this.#state !== "idle" || this.#options.limits.size === 0) return;
    this.#state = "sweeping";
    this.#cancelTimer = this.#options.clock.after(delayMs, () => {
      this.#sweep().then(
        () => this.#rest(undefined),
        (error: unknown) => this.#rest(messageOf(error)),
      );
    });
  }

  #rest(error: string | undefined): void {
    if (this.#state === "stopped") return;
    const isDue = this.#state === "due again";
    this.#state = "idle";
    if (error !== undefined) this.#options.log.warn({ error }, "trouble applying retentionPolicy; trying again");
    if (isDue || error !== undefined) this.review(error === undefined ? SWEEP_DELAY_MS : RETRY_DELAY_MS);
  }

  async #sweep(): Promise<void> {
    const { client, limits } = this.#options;
    for (const [phase, limit] of limits) {
      const ended = [...this.#runs.values()].filter(
        (run) => run.phase === phase && !run.isGoing && this.#options.isSettled(run),
      );
      // Times have whole seconds, and versions grow.
      ended.sort(
        (a, b) => b.createdAt.localeCompare(a.createdAt) || Number(b.resourceVersion) - Number(a.resourceVersion),
      );
      for (const run of ended.slice(limit)) {
        if (this.#state === "stopped") return;
        const { name, namespace, uid, resourceVersion } = run;
        try {
          await client.delete(
            { resource: WORKFLOWS, namespace, name },
            { propagationPolicy: "Background", uid, resourceVersion },
          );
          run.isGoing = true;
        } catch (error) {
          // It has gone or changed, as the watch will show.
          if (!hasStatus(error, 404) && !hasStatus(error, 409)) throw error;
        }
      }
    }
  }
}
