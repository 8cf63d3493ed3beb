// Syncs one CronWorkflow once: it reads, decides, stores, and only then acts.
import { isDeepStrictEqual } from "node:util";
import { CRON_TYPE } from "../../../engine/schedule/scheduled-run.ts";
import type { Decision, Scheduler } from "../../../engine/schedule/scheduler.ts";
import { disputedRuns, isUnderWay } from "../../../engine/schedule/tally.ts";
import { hasStatus, isNotFound, unlessNotFound } from "../../../kube/api-error.ts";
import type { KubeClient } from "../../../kube/client.ts";
import { CRON_WORKFLOWS, isObjectName, type Target, WORKFLOWS } from "../../../kube/resources.ts";
import { ANNOTATION, LABEL } from "../../../model/keys.ts";
import { type CronRun, type StoredCron, storedCronSchema } from "../../../model/stored-cron.ts";
import { describeFailure } from "../../../reconciler/ports.ts";
import type { Clock } from "../../../util/clock.ts";
import type { EventRecorder } from "../adapters/event-recorder.ts";
import { belongsTo, type RunRef } from "../adapters/selectors.ts";
import { refuse } from "../refusals.ts";
import { cronKeyOf, type OwnedRuns } from "./owned-runs.ts";

export interface SyncContext {
  readonly client: KubeClient;
  readonly clock: Clock;
  readonly events: EventRecorder;
  readonly instanceId: string | undefined;
  readonly runs: OwnedRuns;
  /** Told of each new condition. */
  readonly onError?: (type: string) => void;
}

export class CronSync {
  /** When the next run is due. It is known even if the sync then fails. */
  wakeAt: number | undefined;
  /** The newest version of the CronWorkflow that this sync has taken into account. */
  version: string | undefined;
  readonly #ref: RunRef;
  readonly #key: string;
  readonly #scheduler: Scheduler;
  readonly #context: SyncContext;
  readonly #signal: AbortSignal;

  constructor(ref: RunRef, scheduler: Scheduler, context: SyncContext, signal: AbortSignal) {
    this.#ref = ref;
    this.#key = cronKeyOf(ref);
    this.#scheduler = scheduler;
    this.#context = context;
    this.#signal = signal;
  }

  /** Rejects if it has to be repeated. */
  async run(): Promise<void> {
    const { runs, instanceId } = this.#context;
    // A run that comes after the CronWorkflow was read may have a claim that this sync has not seen.
    const earlierUids = new Set(runs.of(this.#key).map(({ uid }) => uid));
    const cron = storedCronSchema
      .optional()
      .parse(await this.#client.get(this.#target(CRON_WORKFLOWS, this.#ref.name)));
    if (cron?.metadata.uid !== this.#ref.uid || !belongsTo(instanceId, cron.metadata.labels)) return;
    if (cron.metadata.deletionTimestamp) return;

    await this.#refresh(disputedRuns(cron, runs.of(this.#key)));
    let { known, decision } = await this.#decide(cron);
    if (decision.weighsRuns) {
      await this.#refresh(known.filter(isUnderWay).map(({ name }) => name));
      ({ known, decision } = await this.#decide(cron));
    }
    this.wakeAt = decision.wakeAt;
    await this.#store(cron, decision);
    decision.commit?.();
    runs.forget(known);
    for (const run of decision.recorded) await this.#ungate(run);
    if (decision.submission) await this.#submit(decision.submission);
    for (const run of decision.surplus) if (earlierUids.has(run.uid)) await this.#delete(run);
  }

  /** It runs on a timer, so that the pacer accounts for checking the spec and evaluating its expressions. */
  #decide(cron: StoredCron): Promise<{ known: readonly CronRun[]; decision: Decision }> {
    const { clock, runs } = this.#context;
    return new Promise((resolve, reject) => {
      clock.after(0, () => {
        try {
          const known = runs.of(this.#key);
          resolve({ known, decision: this.#scheduler.decide(cron, known, clock.now()) });
        } catch (error) {
          reject(error);
        }
      });
    });
  }

  /** A controller that has been stopped sends nothing more. */
  get #client(): KubeClient {
    this.#signal.throwIfAborted();
    return this.#context.client;
  }

  async #refresh(names: readonly string[]): Promise<void> {
    const { runs } = this.#context;
    for (const name of new Set(names.filter(isObjectName))) {
      const namesakes = runs.of(this.#key).filter((run) => run.name === name);
      const object = await this.#client.get(this.#target(WORKFLOWS, name));
      const current = object === undefined ? undefined : runs.put(object)?.uid;
      for (const { uid } of namesakes) if (uid !== current) runs.mark(this.#key, uid, "gone");
    }
  }

  async #store({ metadata, status: before }: StoredCron, { status, usedSchedule }: Decision): Promise<void> {
    const completed = status.phase === "Stopped" ? "true" : undefined;
    this.version = metadata.resourceVersion;
    if (isDeepStrictEqual(status, before) && metadata.labels?.[LABEL.cronCompleted] === completed) return;
    const patch = {
      metadata: {
        resourceVersion: metadata.resourceVersion,
        labels: { [LABEL.cronCompleted]: completed ?? null },
        annotations: usedSchedule && { [ANNOTATION.lastUsedSchedule]: usedSchedule },
      },
      status,
    };
    const stored = await this.#client.mergePatch(this.#target(CRON_WORKFLOWS, metadata.name), patch);
    this.version = storedCronSchema.parse(stored).metadata.resourceVersion;
    for (const { type, message = "" } of status.conditions) {
      if (before.conditions.some((known) => known.type === type && known.message === message)) continue;
      this.#context.events.record(this.#ref, { type: "Warning", reason: type, message }, CRON_TYPE);
      this.#context.onError?.(type);
    }
  }

  async #submit({ name, manifest, replaced }: NonNullable<Decision["submission"]>): Promise<void> {
    try {
      for (const run of replaced) await this.#terminate(run).catch(refuse);
      const collection = { resource: WORKFLOWS, namespace: this.#ref.namespace, flow: this.#ref.uid };
      this.#context.runs.put(await this.#client.create(collection, manifest).catch(refuse));
    } catch (error) {
      // If the name is taken by our own run, whose answer was lost, the next sync finds that run.
      const { kind, message } = describeFailure(error);
      this.#scheduler.refused({ name, message, isFinal: kind === "denied" || kind === "too-large" });
      throw error;
    }
  }

  #ungate({ name, uid }: CronRun): Promise<void> {
    return this.#patch(name, { metadata: { uid, annotations: { [ANNOTATION.unrecorded]: null } } });
  }

  #terminate({ name, uid }: CronRun): Promise<void> {
    return this.#patch(name, { metadata: { uid }, spec: { shutdown: "Terminate" } });
  }

  async #patch(runName: string, patch: object): Promise<void> {
    const patched = await this.#client.mergePatch(this.#target(WORKFLOWS, runName), patch).catch(unlessNotFound);
    if (patched !== undefined) this.#context.runs.put(patched);
  }

  async #delete({ name, uid, resourceVersion }: CronRun): Promise<void> {
    const { runs } = this.#context;
    try {
      // Only as it was seen: someone may be retrying it.
      await this.#client.delete(this.#target(WORKFLOWS, name), {
        propagationPolicy: "Background",
        uid,
        resourceVersion,
      });
      runs.mark(this.#key, uid, "deleting");
    } catch (error) {
      if (isNotFound(error)) return runs.mark(this.#key, uid, "gone");
      if (hasStatus(error, 409)) await this.#refresh([name]);
      throw error;
    }
  }

  #target(resource: Target["resource"], name: string): Target {
    return { resource, name, namespace: this.#ref.namespace, flow: this.#ref.uid };
  }
}
