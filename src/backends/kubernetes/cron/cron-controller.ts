// Watches CronWorkflows, and routes the events of their runs to them.
import { hasStatus, isUnserved } from "../../../kube/api-error.ts";
import { Informer } from "../../../kube/informer.ts";
import { CRON_WORKFLOWS } from "../../../kube/resources.ts";
import type { Pacer } from "../../../reconciler/pacer.ts";
import { messageOf } from "../../../util/errors.ts";
import { runHeaderSchema } from "../record/cluster-store.ts";
import { instanceSelector } from "../adapters/selectors.ts";
import { cronKeyOf, OwnedRuns } from "./owned-runs.ts";
import { type CronContext, TrackedCron } from "./tracked-cron.ts";

export interface CronOptions extends Omit<CronContext, "runs" | "localZone" | "watchedSince" | "random"> {
  readonly namespace: string | undefined;
  readonly pacer: Pacer;
}

export class CronController {
  /** To be told of every Workflow that the controller watches. */
  readonly runs = new OwnedRuns((key) => this.#runsChanged(key));
  readonly #options: CronOptions;
  readonly #crons = new Map<string, TrackedCron>();
  #informer: Informer | undefined;
  #state: "starting" | "serving" | "unavailable" = "starting";

  constructor(options: CronOptions) {
    this.#options = options;
  }

  /** Call it once the runs have been listed. `watchedSince` is when the controller took charge. */
  start(watchedSince: number): void {
    const { clock, pacer, namespace, instanceId } = this.#options;
    const localZone = new Intl.DateTimeFormat().resolvedOptions().timeZone;
    const context = { ...this.#options, runs: this.runs, localZone, watchedSince, random: () => clock.random() };
    this.#informer = new Informer({
      ...this.#options,
      collection: { resource: CRON_WORKFLOWS, namespace },
      selectors: { labelSelector: instanceSelector(instanceId) },
      onChanged: (object) => {
        const { name, namespace: home, uid, resourceVersion } = runHeaderSchema.parse(object).metadata;
        const ref = { name, namespace: home, uid };
        const cron = this.#crons.get(cronKeyOf(ref)) ?? new TrackedCron(ref, { ...context, clock: pacer.newClock() });
        this.#crons.set(cronKeyOf(ref), cron);
        cron.changed(resourceVersion);
      },
      onGone: (object) => this.#forget(cronKeyOf(runHeaderSchema.parse(object).metadata)),
      onListed: (uids) => {
        this.#state = "serving";
        for (const [key, { ref }] of this.#crons) if (!uids.has(ref.uid)) this.#forget(key);
      },
      onError: (error) => this.#warn(error),
    });
    void this.#informer.start();
  }

  stop(): void {
    this.#informer?.stop();
    for (const key of this.#crons.keys()) this.#forget(key);
  }

  #runsChanged(key: string): void {
    const cron = this.#crons.get(key);
    if (cron) cron.runsChanged();
    // Before the first list, a run that has gone may still be waiting to be counted.
    else if (this.#state !== "starting") this.runs.forget(this.runs.of(key));
  }

  #forget(key: string): void {
    this.#crons.get(key)?.halt();
    this.#crons.delete(key);
    this.runs.forget(this.runs.of(key));
  }

  /** A cluster without the kind, or a role without the right, is no fault, and is said once. */
  #warn(error: unknown): void {
    const isLasting = isUnserved(error) || hasStatus(error, 403);
    if (isLasting && this.#state === "unavailable") return;
    if (isLasting) this.#state = "unavailable";
    const message = isLasting ? "CronWorkflows are not served until they can be listed" : "trouble watching";
    this.#options.log.warn({ resource: CRON_WORKFLOWS.plural, error: messageOf(error) }, message);
  }
}
