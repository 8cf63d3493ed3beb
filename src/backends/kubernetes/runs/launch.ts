// Creates a Workflow or a TaskWorkload, and waits for it to end.
import { hasStatus } from "../../../kube/api-error.ts";
import type { KubeClient } from "../../../kube/client.ts";
import { type Resource, TASK_WORKLOADS, WORKFLOWS } from "../../../kube/resources.ts";
import type { Report } from "../../../model/feedback.ts";
import { toArgoRun } from "../../../model/record/argo-status.ts";
import { isFinal } from "../../../model/run/stored-run.ts";
import { UsageError } from "../../../model/service-errors.ts";
import { messageOf } from "../../../util/errors.ts";
import { systemClock } from "../../../util/system-clock.ts";
import type { RemoteRun } from "../../backend.ts";
import { RunFollower } from "../record/run-follower.ts";
import { readWorkflow, readWorkflowOutline } from "../record/workflow-object.ts";
import type { RunRef } from "../adapters/selectors.ts";
import { type Cluster, explainTaskError } from "../connect.ts";
import { endingOf, storedTaskSchema, trueCondition } from "../korifi/stored-task.ts";
import { watchObject } from "../reader/reflector.ts";

const CONTROLLER_PATIENCE_MS = 10_000;

interface Progress {
  readonly isTakenUp: boolean;
  readonly ending: { readonly phase: string; readonly message: string | undefined } | undefined;
}

export interface Submittable {
  readonly kind: string;
  readonly resource: Resource;
  /** The command that serves this kind. */
  readonly controller: string;
  progressOf(object: unknown): Progress;
  /** The object as `--output` shows it. */
  printable(object: unknown): unknown;
  /** The same for one that has ended, with all that it produced. */
  result(object: unknown, client: KubeClient): Promise<unknown>;
}

export const WORKFLOW: Submittable = {
  kind: "Workflow",
  resource: WORKFLOWS,
  controller: "wakeless controller",
  progressOf(object) {
    const { run, requests } = readWorkflowOutline(object);
    // A retry that the controller has yet to take up leaves the former end in sight.
    const { phase, message, finishedAt } = (requests.length === 0 && run.status) || {};
    return { isTakenUp: Boolean(phase), ending: isFinal(phase) && finishedAt ? { phase, message } : undefined };
  },
  printable: (object) => readWorkflow(object).run,
  async result(object, client) {
    const { run, stamp } = readWorkflow(object);
    return stamp?.lacks ? toArgoRun(await new RunFollower(client).read(object)) : run;
  },
};

export const TASK: Submittable = {
  kind: "TaskWorkload",
  resource: TASK_WORKLOADS,
  controller: "wakeless controller --korifi",
  progressOf(object) {
    const task = storedTaskSchema.parse(object);
    const ending = endingOf(task);
    return {
      isTakenUp: trueCondition(task, "Initialized") !== undefined,
      ending: ending && { phase: ending.type, message: ending.message },
    };
  },
  printable: (object) => object,
  result: async (object) => object,
};

export async function create({ client, namespace }: Cluster, kind: Submittable, object: object): Promise<unknown> {
  try {
    return await client.create({ resource: kind.resource, namespace }, object);
  } catch (error) {
    if (hasStatus(error, 409))
      throw new UsageError(`${error.message}. Delete that run, or use --generate-name.`, { reason: "Conflict" });
    if (hasStatus(error, 400, 413, 422))
      throw new UsageError(`the cluster refused the ${kind.kind.toLowerCase()}: ${error.message}`);
    if (kind === TASK) explainTaskError(error);
    throw error;
  }
}

export async function waitForEnd(
  client: KubeClient,
  kind: Submittable,
  run: RunRef,
  report: Report,
): ReturnType<RemoteRun["wait"]> {
  const warn = (message: string): void => report({ severity: "warning", message });
  const cancelHint = systemClock.after(CONTROLLER_PATIENCE_MS, () =>
    warn(`no controller has taken up ${run.name} yet. Is \`${kind.controller}\` running?`),
  );
  const onTrouble = (error: unknown): void => warn(`lost sight of ${run.name}, still trying: ${messageOf(error)}`);
  const collection = { resource: kind.resource, namespace: run.namespace };
  const options = { client, collection, onTrouble, isPatient: true };
  try {
    for await (const object of watchObject(options, run, new AbortController().signal)) {
      const { isTakenUp, ending } = kind.progressOf(object);
      if (isTakenUp) cancelHint();
      if (ending) return { ...ending, object: await kind.result(object, client) };
    }
    return undefined;
  } finally {
    cancelHint();
  }
}
