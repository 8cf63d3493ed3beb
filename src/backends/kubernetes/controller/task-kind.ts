// How the controller serves TaskWorkloads: the same reconciler as for a Workflow, with adapters that know Korifi.
import { TASK_WORKLOADS } from "../../../kube/resources.ts";
import type { Child, Pod } from "../../../model/children/child.ts";
import type { RunEvent } from "../../../model/effects.ts";
import { TASK_WORKLOAD } from "../../../model/manifest/workloads/task-workload.ts";
import { PortError } from "../../../reconciler/ports.ts";
import { Reconciler } from "../../../reconciler/reconciler.ts";
import { ClusterPlatform, type ClusterPlatformOptions } from "../adapters/cluster-platform.ts";
import type { RunRef } from "../adapters/selectors.ts";
import { loginsOf } from "../images/pull-secrets.ts";
import { statusDueFor } from "../korifi/conditions.ts";
import { StockRunner } from "../korifi/stock-runner.ts";
import { storedTaskSchema } from "../korifi/stored-task.ts";
import { TaskPods } from "../korifi/task-pod.ts";
import { outlineOf, settledStateOfTask } from "../korifi/task-run.ts";
import { TaskStore } from "../korifi/task-store.ts";
import {
  type Dependencies,
  logWith,
  type OwnershipHandlers,
  reportsOf,
  type RunDriver,
  type RunKind,
} from "./run-kind.ts";

export function taskKind(dependencies: Dependencies): RunKind {
  const { clock, config } = dependencies;
  return {
    name: TASK_WORKLOAD.kind,
    resource: TASK_WORKLOADS,
    settledStateOfRun: (run) => settledStateOfTask(run, config.korifi),
    settledStateOfObject: (object) => {
      const task = storedTaskSchema.parse(object);
      return statusDueFor(task, clock.now()) ? undefined : settledStateOfTask(outlineOf(task), config.korifi);
    },
    createReconciler: (run, ownership) => createReconciler(run, ownership, dependencies),
  };
}

class TaskPlatform extends ClusterPlatform {
  readonly #beforeStart: () => Promise<void>;

  constructor(options: ClusterPlatformOptions, beforeStart: () => Promise<void>) {
    super(options);
    this.#beforeStart = beforeStart;
  }

  override async ungate(pod: Pod): Promise<Child | undefined> {
    await this.#beforeStart();
    return super.ungate(pod);
  }
}

function createReconciler(run: RunRef, ownership: OwnershipHandlers, dependencies: Dependencies): RunDriver {
  const { client, clock, config, instanceId, images } = dependencies;
  const { podDeleteDelayMs, lostPodTimeoutMs } = dependencies.settings;
  const log = logWith({ namespace: run.namespace, task: run.name }, dependencies.log);
  const announce = (event: RunEvent): void => {
    // A task reports its progress through Korifi's conditions instead.
    if (!event.reason.startsWith("Workflow")) dependencies.events.record(run, event, TASK_WORKLOAD);
  };
  const stockRunner = new StockRunner({ client, run, log, announce });
  let isAbandoned = false;
  const store: TaskStore = new TaskStore({
    ...ownership,
    client,
    clock,
    log,
    run,
    instanceId,
    settings: config.korifi,
    stockRunner,
    abandon: (message) => {
      // Abandoning makes the reconciler load the task again, and find the same reason.
      if (!isAbandoned) reconciler.abandon(message);
      isAbandoned = true;
    },
  });
  const pods = new TaskPods({ settings: config.korifi, images, clock, log, loginsOf: (pod) => loginsOf(client, pod) });
  const platform = new TaskPlatform(
    { client, run, instanceId, recordEvent: announce, mutate: (pod) => pods.from(pod) },
    // Both runners see a new task at the same time, so the check that counts is the last one before anything runs.
    async () => {
      if (!(await stockRunner.hasTask())) return;
      store.cede();
      throw new PortError("denied", "Korifi's own runner has the task");
    },
  );
  // Without the defaults for workflows, which could retry a task or delete it.
  const settings = { podDeleteDelayMs, lostPodTimeoutMs };
  const reconciler = new Reconciler({
    store,
    platform,
    clock,
    log,
    settings,
    backoff: config.api.backoff,
    ...reportsOf(run, dependencies),
  });
  return { reconciler };
}
