// How the controller serves TaskWorkloads: the same reconciler as for a Workflow, with adapters that know Korifi.
import { TASK_WORKLOADS } from "../../../kube/resources.ts";
import type { RunEvent } from "../../../model/effects.ts";
import { TASK_WORKLOAD } from "../../../model/manifest/workloads/task-workload.ts";
import { PortError } from "../../../reconciler/ports.ts";
import { Reconciler } from "../../../reconciler/reconciler.ts";
import { ClusterPlatform } from "../adapters/cluster-platform.ts";
import type { RunRef } from "../adapters/selectors.ts";
import { loginsOf } from "../images/pull-secrets.ts";
import { statusDueFor } from "../korifi/conditions.ts";
import { StockRunner } from "../korifi/stock-runner.ts";
import { storedTaskSchema } from "../korifi/stored-task.ts";
import { TaskPods } from "../korifi/task-pod.ts";
import { outlineOf, settledStateOfTask } from "../korifi/task-run.ts";
import { TaskStore } from "../korifi/task-store.ts";
import {
  abandoner,
  type Dependencies,
  type OwnershipHandlers,
  type RunDriver,
  type RunKind,
  scopeOf,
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

function createReconciler(run: RunRef, ownership: OwnershipHandlers, dependencies: Dependencies): RunDriver {
  const { client, config, images } = dependencies;
  const { podDeleteDelayMs, lostPodTimeoutMs } = dependencies.settings;
  const scope = scopeOf(run, "task", dependencies);
  const announce = (event: RunEvent): void => {
    // A task reports its progress through Korifi's conditions instead.
    if (!event.reason.startsWith("Workflow")) dependencies.events.record(run, event, TASK_WORKLOAD);
  };
  const stockRunner = new StockRunner({ ...scope, announce });
  const abandon = abandoner(() => reconciler);
  const store = new TaskStore({ ...scope, ...ownership, settings: config.korifi, stockRunner, abandon });
  const pods = new TaskPods({ ...scope, settings: config.korifi, images, loginsOf: (pod) => loginsOf(client, pod) });
  const platform = new ClusterPlatform({
    ...scope,
    recordEvent: announce,
    mutate: (pod) => pods.from(pod),
    // Both runners see a new task at the same time, so the check that counts is the last one before anything runs.
    beforeStart: async () => {
      if (!(await stockRunner.hasTask())) return;
      store.cede();
      throw new PortError("denied", "Korifi's own runner has the task");
    },
  });
  // Without the defaults for workflows, which could retry a task or delete it.
  const settings = { podDeleteDelayMs, lostPodTimeoutMs };
  const reconciler: Reconciler = new Reconciler({ ...scope, store, platform, settings });
  return { reconciler };
}
