// The kinds that `submit` creates, and how each shows its progress.
import { decodeRun, decodeRunWithoutNodes } from "../../backends/kubernetes/adapters/run-codec.ts";
import { endingOf, storedTaskSchema, trueCondition } from "../../backends/kubernetes/korifi/stored-task.ts";
import { type Resource, TASK_WORKLOADS, WORKFLOWS } from "../../kube/resources.ts";
import { isFinal } from "../../model/run/stored-run.ts";

export interface Progress {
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
}

export const WORKFLOW: Submittable = {
  kind: "Workflow",
  resource: WORKFLOWS,
  controller: "wakeless controller",
  progressOf(object) {
    const { phase, message, finishedAt } = decodeRunWithoutNodes(object).status ?? {};
    return { isTakenUp: Boolean(phase), ending: isFinal(phase) && finishedAt ? { phase, message } : undefined };
  },
  printable: (object) => decodeRun(object).run,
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
};
