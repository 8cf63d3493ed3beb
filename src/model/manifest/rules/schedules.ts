// What a CronWorkflow says beside its workflow.
import { attempt, ExpressionError } from "../../../expression/errors.ts";
import { loadZone } from "../../../expression/time/zone.ts";
import { parseSchedule } from "../cron.ts";
import { elide } from "../problem.ts";
import type { CronWorkflow } from "../schema/workflow.ts";
import { ifSet, type Site } from "./sites.ts";
import { checkBareExpression, scanTags } from "./tags.ts";
import { warnOfIdleFields } from "./values.ts";

export function checkSchedules(site: Site<CronWorkflow["spec"]>): void {
  const [single, listed] = [site.at("schedule"), site.at("schedules").items()];
  if (single.value !== undefined && listed.length > 0) single.error("cannot be used together with schedules");
  const written = [...listed, ...ifSet(single)];
  if (written.length === 0) site.at("schedules").error("at least one schedule is required");
  for (const schedule of written) {
    const parsed = attempt(() => parseSchedule(schedule.value));
    if (parsed instanceof ExpressionError) {
      schedule.error(`cron schedule "${elide(schedule.value)}" is malformed: ${parsed.message}`);
    } else checkZone(schedule.holding(parsed.zone));
  }
  checkZone(site.at("timezone"));
  const fixed = ["name", "generateName", "namespace", "ownerReferences"] as const;
  warnOfIdleFields(site.at("workflowMetadata"), fixed, "here: the CronWorkflow sets it");
  scanTags(site.at("when"));
  checkBareExpression(site.at("stopStrategy").at("expression"));
}

function checkZone(site: Site<string | undefined>): void {
  const zone = attempt(() => loadZone(site.value ?? "UTC"));
  if (zone instanceof ExpressionError) site.error(`${zone.message}; write it like Europe/Paris`, site.value);
}
