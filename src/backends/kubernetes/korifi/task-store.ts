// One run, stored on its TaskWorkload.
//
// A save is two writes: our record with our finalizer, then the conditions. Neither a save nor a load returns before
// the conditions are in line with the record. So a crash between the two is repaired, and `Initialized` precedes any
// pod.
import { type Target, TASK_WORKLOADS } from "../../../kube/resources.ts";
import { FINALIZERS, hasFinalizer } from "../../../model/keys.ts";
import { FORMAT } from "../../../model/record/entries.ts";
import { isFinal, type StoredRun } from "../../../model/run/stored-run.ts";
import { type LoadedRun, PortError, type RunStore } from "../../../reconciler/ports.ts";
import { belongsTo, type RunScope } from "../adapters/selectors.ts";
import { refuse, refuseSave } from "../refusals.ts";
import { statusDueFor } from "./conditions.ts";
import type { KorifiSettings } from "./settings.ts";
import type { StockRunner } from "./stock-runner.ts";
import { RECORD_ANNOTATION, recordOf, type StoredTask, storedTaskSchema, type TaskRecord } from "./stored-task.ts";
import { runOfTask } from "./task-run.ts";

export interface TaskStoreOptions extends RunScope {
  readonly settings: KorifiSettings;
  readonly stockRunner: StockRunner;
  /** The run must be ended with this message, never continued. */
  readonly abandon: (message: string) => void;
  /** The task now carries another instance's label. */
  readonly onForeign: () => void;
  /** The task is the stock runner's, and has nothing of ours on it. */
  readonly onLeftAlone: () => void;
}

export class TaskStore implements RunStore {
  readonly #options: TaskStoreOptions;
  readonly #target: Target;
  #frozenSpec: unknown;
  #isCeded = false;

  constructor(options: TaskStoreOptions) {
    const { name, namespace, uid } = options.run;
    this.#options = options;
    this.#target = { resource: TASK_WORKLOADS, namespace, name, flow: uid };
  }

  async load(): Promise<LoadedRun | undefined> {
    const { client, clock, log, run: ref, instanceId, settings } = this.#options;
    const found = storedTaskSchema.optional().parse(await client.get(this.#target).catch(refuse));
    if (found?.metadata.uid !== ref.uid) return undefined;
    if (!belongsTo(instanceId, found.metadata.labels)) {
      this.#options.onForeign();
      throw new PortError("denied", "the task belongs to another controller instance");
    }
    const task = await this.#writeConditions(found);
    const { run, frozenSpec, fault } = runOfTask(task, settings, clock.now());
    this.#frozenSpec = frozenSpec;
    this.#isCeded ||= recordOf(task)?.ceded ?? false;
    if (isFinal(run.status?.phase)) return { run };
    await this.#giveWayToStockRunner(task);
    if (run.status && !recordOf(task)) {
      log.error({}, "the task was launched by another runner, or has lost its record, so it will not be started again");
    }
    if (fault !== undefined) this.#options.abandon(fault);
    return { run };
  }

  async save({ metadata: { uid, resourceVersion, finalizers = [] }, status = {} }: StoredRun): Promise<string> {
    // The run's spec is made from the task's at each load, and the annotation has no room for both.
    const { resolvedSpec: _spec, ...kept } = status;
    const record: TaskRecord = {
      uid,
      spec: this.#frozenSpec,
      status: kept,
      format: FORMAT,
      ceded: this.#isCeded || undefined,
    };
    const annotations = { [RECORD_ANNOTATION]: JSON.stringify(record) };
    const task = await this.#patch(this.#target, { metadata: { resourceVersion, finalizers, annotations } });
    return (await this.#writeConditions(task)).metadata.resourceVersion;
  }

  /** Korifi would create the task again, and it would run again. No task has a `ttlStrategy`, so nothing asks for this. */
  delete(): Promise<void> {
    return Promise.reject(new PortError("denied", "a TaskWorkload is Korifi's to delete"));
  }

  /** Ends our run of the task, and says nothing of that in its conditions. */
  cede(): void {
    this.#isCeded = true;
    this.#options.abandon("Korifi's own task runner has the task");
  }

  async #giveWayToStockRunner(task: StoredTask): Promise<void> {
    const { stockRunner, onLeftAlone } = this.#options;
    if (recordOf(task) || task.metadata.deletionTimestamp) {
      // Only for the alarm, which must not hold up a result or a cleanup. A pod's gate has a check of its own.
      await stockRunner.look().catch(() => undefined);
    } else if (await stockRunner.hasTask()) {
      if (hasFinalizer(task.metadata, FINALIZERS.cleanup)) return this.cede();
      onLeftAlone();
      throw new PortError("denied", "the task belongs to Korifi's own runner");
    }
  }

  async #writeConditions(task: StoredTask): Promise<StoredTask> {
    const status = statusDueFor(task, this.#options.clock.now());
    if (!status) return task;
    const metadata = { resourceVersion: task.metadata.resourceVersion };
    return this.#patch({ ...this.#target, subresource: "status" }, { metadata, status });
  }

  async #patch(target: Target, patch: object): Promise<StoredTask> {
    return storedTaskSchema.parse(await this.#options.client.mergePatch(target, patch).catch(refuseSave));
  }
}
