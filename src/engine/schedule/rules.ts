// A stored CronWorkflow's spec, checked and ready to follow.
import { attempt, ExpressionError } from "../../expression/errors.ts";
import { checkCronWorkflow } from "../../manifest/check.ts";
import { describeProblem, isError } from "../../manifest/problem.ts";
import type { CronWorkflow } from "../../manifest/schema/workflow.ts";
import { LABEL } from "../keys.ts";
import { timeOf } from "../status/time.ts";
import { CRON_TYPE } from "./scheduled-run.ts";
import type { StoredCron } from "./stored-cron.ts";
import { Timetable } from "./timetable.ts";

const MAX_SHOWN_PROBLEMS = 5;

export interface Rules {
  readonly spec: CronWorkflow["spec"];
  readonly timetable: Timetable;
}

/** A text says why the spec cannot be followed. */
export function rulesOf({ metadata, spec: written }: StoredCron, localZone: string): Rules | string {
  const { cron, problems } = checkCronWorkflow({ ...CRON_TYPE, metadata: { name: metadata.name }, spec: written });
  if (!cron) return problems.filter(isError).slice(0, MAX_SHOWN_PROBLEMS).map(describeProblem).join("; ");
  const { spec } = cron;
  const instanceId = spec.workflowMetadata?.labels?.[LABEL.instanceId];
  if (instanceId !== undefined && instanceId !== metadata.labels?.[LABEL.instanceId]) {
    return `spec.workflowMetadata.labels: ${LABEL.instanceId} must be the CronWorkflow's own`;
  }
  const timetable = attempt(
    () => new Timetable(spec, { localZone, createdAt: timeOf(metadata.creationTimestamp) ?? 0 }),
  );
  return timetable instanceof ExpressionError ? timetable.message : { spec, timetable };
}
