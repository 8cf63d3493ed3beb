// A TaskWorkload as the run that the engine drives.
import { type Settled, settledStateOf } from "../../../engine/cleanup/settled.ts";
import { formatGoDuration } from "../../../expression/time.ts";
import { LABEL } from "../../../model/keys.ts";
import { annotateAdditions } from "../../../model/manifest/annotate-additions.ts";
import { isDataMap } from "../../../model/manifest/data.ts";
import { Findings } from "../../../model/manifest/findings.ts";
import { describeProblem, isError } from "../../../model/manifest/problem.ts";
import type { WorkflowSpec } from "../../../model/manifest/schema/workflow.ts";
import {
  readTaskWorkload,
  TASK_TEMPLATE,
  TASK_WORKLOAD,
  taskSpecSchema,
} from "../../../model/manifest/workloads/task-workload.ts";
import { countRetained } from "../../../model/run/ledger.ts";
import { frozenForm } from "../../../model/run/spec.ts";
import { isFinal, type RunStatus, type StoredRun } from "../../../model/run/stored-run.ts";
import { timeOf } from "../../../model/time.ts";
import type { KorifiSettings } from "./settings.ts";
import { endingOf, recordOf, type StoredTask, trueCondition } from "./stored-task.ts";

/** An object's annotations may total 256 KiB, and `kubectl apply` keeps a copy of the spec there too. */
const MAX_SPEC_BYTES = 96 * 1024;
const EXPIRY: WorkflowSpec["podGC"] = { strategy: "OnWorkflowCompletion", deleteDelayDuration: "0s" };

export interface TaskRun {
  readonly run: StoredRun;
  /** What to record as the task's spec. */
  readonly frozenSpec: unknown;
  /** Why the task cannot run. */
  readonly fault: string | undefined;
}

export function runOfTask(task: StoredTask, settings: KorifiSettings, now: number): TaskRun {
  const run = outlineOf(task);
  const frozenSpec = recordOf(task)?.spec ?? knownFieldsOf(task.spec);
  if (Buffer.byteLength(JSON.stringify(frozenSpec)) > MAX_SPEC_BYTES) {
    return { run, frozenSpec: {}, fault: `invalid task: its spec is larger than ${MAX_SPEC_BYTES / 1024} KiB` };
  }
  const findings = new Findings();
  const manifest = { ...TASK_WORKLOAD, metadata: { name: task.metadata.name }, spec: frozenSpec };
  const workflow = readTaskWorkload(findings, manifest, "error");
  const errors = findings.problems.filter(isError).map(describeProblem);
  const { startGracePeriodMs } = settings;
  run.spec = {
    ...workflow?.spec,
    startGracePeriod: startGracePeriodMs === undefined ? undefined : formatGoDuration(startGracePeriodMs),
    // A long delay would keep our finalizer on the task, and a reconciler in memory, until it ran out.
    podGC: now >= (podExpiryOf(run, settings) ?? Infinity) ? EXPIRY : undefined,
  };
  run.metadata.annotations = annotateAdditions(run.spec).annotations;
  if (run.status?.phase) run.status.resolvedSpec = frozenForm(run.spec);
  return { run, frozenSpec, fault: errors.length > 0 ? `invalid task: ${errors.join("; ")}` : undefined };
}

/** The run without its spec, which is enough to tell whether it is settled. */
export function outlineOf(task: StoredTask): StoredRun {
  const { name, namespace, uid, resourceVersion, creationTimestamp, deletionTimestamp, finalizers } = task.metadata;
  const instanceId = task.metadata.labels?.[LABEL.instanceId];
  const labels: Record<string, string> = instanceId === undefined ? {} : { [LABEL.instanceId]: instanceId };
  return {
    apiVersion: "argoproj.io/v1alpha1",
    kind: "Workflow",
    metadata: { name, namespace, uid, resourceVersion, creationTimestamp, deletionTimestamp, finalizers, labels },
    status: runStatusOf(task),
  };
}

/** A settled task is reconciled once more, when its pod expires. The task itself never expires. */
export function settledStateOfTask(run: StoredRun, settings: KorifiSettings): Settled | undefined {
  const settled = settledStateOf(run);
  const keepsPod = countRetained(Object.values(run.status?.ledger ?? {})) !== undefined;
  return settled && { ...settled, expiresAt: keepsPod ? podExpiryOf(run, settings) : undefined };
}

function podExpiryOf({ status }: StoredRun, { podTtlMs }: KorifiSettings): number | undefined {
  const finishedAt = timeOf(status?.finishedAt);
  return finishedAt === undefined ? undefined : finishedAt + podTtlMs;
}

/** A field that a later Korifi adds must not fail every task. */
function knownFieldsOf(spec: unknown): object {
  const fields = isDataMap(spec) ? Object.entries(spec) : [];
  return Object.fromEntries(fields.filter(([field]) => Object.hasOwn(taskSpecSchema.shape, field)));
}

/** Where the conditions say more than our record does, they win, so losing the record cannot run a task again. */
function runStatusOf(task: StoredTask): RunStatus | undefined {
  const recorded = recordOf(task)?.status;
  const ending = endingOf(task);
  if (ending && !isFinal(recorded?.phase)) {
    return { phase: ending.type === "Succeeded" ? "Succeeded" : "Failed", finishedAt: ending.lastTransitionTime };
  }
  const launch = trueCondition(task, "Initialized") ?? trueCondition(task, "Started");
  if (recorded || !launch) return recorded;
  // A step that is past its creation follows the pod if there is one, and otherwise fails as lost.
  const { name } = task.metadata;
  const startedAt = launch.lastTransitionTime;
  const node = { id: name, name, templateName: TASK_TEMPLATE, type: "Pod", phase: "Pending", startedAt } as const;
  return { phase: "Running", startedAt, nodes: { [name]: node } };
}
