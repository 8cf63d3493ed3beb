// Whether a run, task or Job has ended, as each engine says it. One whose status cannot be made out has not.
import * as z from "zod";
import { LABEL } from "../../../../model/keys.ts";
import { CLEANED_UP } from "../../../../model/run/cleanup-report.ts";
import { claimRetention, retentionOf } from "../../../../model/run/retention.ts";
import { CONTROLS, executedSpec } from "../../../../model/run/spec.ts";
import { timeOf } from "../../../../model/time.ts";
import { FLYTE_WORKFLOW, JOB, type Kind, TASK_ACTION, TASK_WORKLOAD, WORKFLOW } from "./kinds.ts";
import type { Metadata } from "./pod-facts.ts";

export interface Ending {
  readonly phase: string;
  readonly at: number | undefined;
  /** Why its finished pods are still there. */
  readonly keepsPods: string;
}

export interface RunFacts {
  readonly ending: Ending | undefined;
  /** The claims that `volumeClaimGC` covers, once the run has ended. */
  readonly claims?: { readonly names: readonly string[]; readonly keptBecause: string | undefined };
  /** Of a Job: whether it would start another pod for one that is deleted. */
  readonly replacesPods?: boolean;
}

const FLYTE_ENDINGS = new Map([
  [3, "Succeeded"],
  [5, "Failed"],
  [6, "Aborted"],
]);
const ACTIVE: RunFacts = { ending: undefined };

const time = z.string().nullish();

const endedWorkflowSchema = z.object({
  spec: z.unknown().optional(),
  status: z.object({
    phase: z.enum(["Succeeded", "Failed", "Error"]),
    finishedAt: time,
    conditions: z.array(z.object({ type: z.string() })).catch([]),
    storedWorkflowTemplateSpec: z.record(z.string(), z.unknown()).optional().catch(undefined),
    persistentVolumeClaims: z.array(z.object({ persistentVolumeClaim: z.object({ claimName: z.string() }) })).catch([]),
  }),
});
const claimTemplatesSchema = z.object({
  volumeClaimTemplates: z.array(z.object({ metadata: z.object({ name: z.string() }) })),
});
const flyteSchema = z.object({ status: z.object({ phase: z.number(), stoppedAt: time, lastUpdatedAt: time }) });
const conditionsSchema = z.object({
  status: z.object({
    conditions: z.array(z.object({ type: z.string(), status: z.string(), lastTransitionTime: time })),
  }),
});
const singleTrySchema = z.object({ spec: z.object({ backoffLimit: z.literal(0) }) });

/** Undefined for a kind that is not a run. */
export function readRun(kind: Kind, object: unknown, metadata: Metadata): RunFacts | undefined {
  switch (kind) {
    case WORKFLOW:
      return readWorkflow(object, metadata);
    case FLYTE_WORKFLOW:
      return readFlyteWorkflow(object);
    case TASK_WORKLOAD:
      return { ending: endingByCondition(object, "Succeeded", "their Korifi task keeps them until they expire") };
    case JOB:
      return {
        ending: endingByCondition(object, "Complete", "a Job keeps its pods until it is deleted"),
        replacesPods: !singleTrySchema.safeParse(object).success,
      };
    case TASK_ACTION:
      return ACTIVE;
    default:
      return undefined;
  }
}

function readWorkflow(object: unknown, { name, labels }: Metadata): RunFacts {
  const workflow = endedWorkflowSchema.safeParse(object).data;
  if (!workflow) return ACTIVE;
  const { phase, finishedAt, storedWorkflowTemplateSpec, persistentVolumeClaims } = workflow.status;
  // It has its phase, but its controller has not closed it: it may be stopping daemons.
  if (!finishedAt && labels[LABEL.completed] === "false") return ACTIVE;
  // Argo follows its stored spec, whatever is edited since.
  const isOurs = workflow.status.conditions.some(({ type }) => type === CLEANED_UP);
  const spec = executedSpec({ spec: workflow.spec, status: { storedWorkflowTemplateSpec } }, isOurs ? [] : CONTROLS);
  const retention = retentionOf(spec);
  const templates = claimTemplatesSchema.safeParse(spec).data?.volumeClaimTemplates ?? [];
  const names = [
    ...templates.map(({ metadata }) => `${name}-${metadata.name}`),
    ...persistentVolumeClaims.map(({ persistentVolumeClaim }) => persistentVolumeClaim.claimName),
  ];
  const strategy = retention.podGC?.strategy;
  const keepsPods = strategy ? `podGC ${strategy} has left them` : "no podGC strategy is set";
  return {
    ending: { phase, at: timeOf(finishedAt), keepsPods },
    claims: { names, keptBecause: claimRetention(retention, { phase }) },
  };
}

function readFlyteWorkflow(object: unknown): RunFacts {
  const status = flyteSchema.safeParse(object).data?.status;
  const phase = status && FLYTE_ENDINGS.get(status.phase);
  if (!phase) return ACTIVE;
  const at = timeOf(status.stoppedAt ?? status.lastUpdatedAt);
  return { ending: { phase, at, keepsPods: "Flyte keeps them until it collects their execution" } };
}

function endingByCondition(object: unknown, success: string, keepsPods: string): Ending | undefined {
  const conditions = conditionsSchema.safeParse(object).data?.status.conditions;
  const last = conditions?.find(({ type, status }) => status === "True" && (type === success || type === "Failed"));
  return last && { phase: last.type, at: timeOf(last.lastTransitionTime), keepsPods };
}
