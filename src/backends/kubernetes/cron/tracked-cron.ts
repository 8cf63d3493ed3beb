// Says when one CronWorkflow is synced: after a change, when a run is due, and after a failure. Syncs never overlap.
import { Scheduler, type SchedulerOptions } from "../../../engine/schedule/scheduler.ts";
import { hasStatus } from "../../../kube/api-error.ts";
import { isNewerVersion } from "../../../model/children/child.ts";
import { backoffMs, type BackoffPolicy } from "../../../util/backoff.ts";
import { messageOf } from "../../../util/errors.ts";
import type { Logger } from "../../../util/logger.ts";
import type { RunRef } from "../adapters/selectors.ts";
import { CronSync, type SyncContext } from "./cron-sync.ts";

export interface CronContext extends SyncContext, SchedulerOptions {
  readonly log: Logger;
  readonly backoff: BackoffPolicy;
}

export class TrackedCron {
  readonly ref: RunRef;
  readonly #context: CronContext;
  readonly #scheduler: Scheduler;
  readonly #lifetime = new AbortController();
  #watchedVersion = "";
  #handledVersion = "";
  #isSyncing = false;
  #hasRunsChanged = false;
  #failures = 0;
  #cancelTimer: (() => void) | undefined;

  constructor(ref: RunRef, context: CronContext) {
    this.ref = ref;
    this.#context = context;
    this.#scheduler = new Scheduler(context);
  }

  changed(resourceVersion: string): void {
    this.#watchedVersion = resourceVersion;
    if (!this.#isSyncing && this.#isOutdated()) this.#syncIn(0);
  }

  runsChanged(): void {
    this.#hasRunsChanged = true;
    if (!this.#isSyncing) this.#syncIn(0);
  }

  halt(): void {
    this.#lifetime.abort();
    this.#cancelTimer?.();
  }

  #isOutdated(): boolean {
    return isNewerVersion(this.#watchedVersion, this.#handledVersion);
  }

  #syncIn(delayMs: number): void {
    this.#cancelTimer?.();
    if (delayMs < Infinity) this.#cancelTimer = this.#context.clock.after(delayMs, () => void this.#sync());
  }

  async #sync(): Promise<void> {
    const { clock, backoff, log } = this.#context;
    const { signal } = this.#lifetime;
    const sync = new CronSync(this.ref, this.#scheduler, this.#context, signal);
    const watchedVersion = this.#watchedVersion;
    [this.#isSyncing, this.#hasRunsChanged] = [true, false];
    const failure = await sync.run().catch((error: unknown) => ({ error }));
    this.#isSyncing = false;
    if (signal.aborted) return;
    this.#handledVersion = sync.version ?? watchedVersion;
    const untilDueMs = (sync.wakeAt ?? Infinity) - clock.now();
    if (!failure) {
      this.#failures = 0;
      return this.#syncIn(this.#hasRunsChanged || this.#isOutdated() ? 0 : untilDueMs);
    }
    if (!hasStatus(failure.error, 409)) {
      const { namespace, name } = this.ref;
      log.warn({ namespace, cronWorkflow: name, error: messageOf(failure.error) }, "trouble scheduling; trying again");
    }
    const pauseMs = backoffMs(backoff, ++this.#failures, clock.random());
    this.#syncIn(untilDueMs > 0 ? Math.min(pauseMs, untilDueMs) : pauseMs);
  }
}
