// What a CronWorkflow says beside its workflow.
import { attempt, ExpressionError } from "../../../expression/errors.ts";
import { loadZone } from "../../../expression/time/zone.ts";
import { parseSchedule } from "../cron.ts";
import type { Findings } from "../findings.ts";
import { elide, type Path } from "../problem.ts";
import type { CronWorkflow } from "../schema/workflow.ts";
import { sitesIn } from "./sites.ts";
import { checkBareExpression, scanTags } from "./tags.ts";
import { warnOfIdleFields } from "./values.ts";

export function checkSchedules(
  findings: Findings,
  { schedule, schedules, timezone, when, stopStrategy, workflowMetadata }: CronWorkflow["spec"],
): void {
  const written = sitesIn(schedules, ["spec", "schedules"]);
  if (schedule !== undefined && written.length > 0)
    findings.error(["spec", "schedule"], "cannot be used together with schedules");
  if (schedule !== undefined) written.push({ value: schedule, path: ["spec", "schedule"] });
  if (written.length === 0) findings.error(["spec", "schedules"], "at least one schedule is required");
  for (const { value, path } of written) {
    const parsed = attempt(() => parseSchedule(value));
    if (parsed instanceof ExpressionError) {
      findings.error(path, `cron schedule "${elide(value)}" is malformed: ${parsed.message}`);
    } else checkZone(findings, parsed.zone, path);
  }
  checkZone(findings, timezone, ["spec", "timezone"]);
  const fixed = ["name", "generateName", "namespace", "ownerReferences"] as const;
  warnOfIdleFields(findings, workflowMetadata, ["spec", "workflowMetadata"], fixed, "here: the CronWorkflow sets it");
  scanTags(findings, when, ["spec", "when"]);
  checkBareExpression(findings, stopStrategy?.expression, ["spec", "stopStrategy", "expression"]);
}

function checkZone(findings: Findings, name: string | undefined, path: Path): void {
  const zone = name === undefined ? undefined : attempt(() => loadZone(name));
  if (zone instanceof ExpressionError) findings.error(path, `${zone.message}; write it like Europe/Paris`, name);
}
