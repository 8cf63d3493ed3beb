// What a CronWorkflow says beside its workflow.
import { attempt, ExpressionError } from "../../expression/errors.ts";
import { parseGoDuration } from "../../expression/time.ts";
import { loadZone } from "../../expression/time/zone.ts";
import type { Findings } from "../findings.ts";
import { type Path, shorten } from "../problem.ts";
import type { CronWorkflow } from "../schema/workflow.ts";
import { sitesIn } from "./sites.ts";
import { checkBareExpression, scanTags } from "./tags.ts";
import { warnOfIdleFields } from "./values.ts";

const ZONE_PREFIX = /^(?:CRON_)?TZ=(\S+)/;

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
    const fault = scheduleFault(value);
    if (fault) findings.error(path, `cron schedule "${shorten(value)}" is malformed: ${fault}`);
    checkZone(findings, ZONE_PREFIX.exec(value)?.[1], path);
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

interface CronField {
  name: string;
  min: number;
  max: number;
  /** Words for the values from `min` upwards. */
  words?: string[];
}

const FIELDS: CronField[] = [
  { name: "minute", min: 0, max: 59 },
  { name: "hour", min: 0, max: 23 },
  { name: "day of the month", min: 1, max: 31 },
  { name: "month", min: 1, max: 12, words: "jan feb mar apr may jun jul aug sep oct nov dec".split(" ") },
  { name: "day of the week", min: 0, max: 6, words: "sun mon tue wed thu fri sat".split(" ") },
];
const DESCRIPTORS = ["@yearly", "@annually", "@monthly", "@weekly", "@daily", "@midnight", "@hourly"];

function scheduleFault(schedule: string): string | undefined {
  const parts = schedule.replace(ZONE_PREFIX, "").match(/\S+/g) ?? [];
  const [first = "", second = ""] = parts;
  if (first === "@every") return parts.length === 2 && parseGoDuration(second) ? undefined : "@every takes a duration";
  if (first.startsWith("@"))
    return parts.length === 1 && DESCRIPTORS.includes(first) ? undefined : "unknown descriptor";
  if (parts.length !== FIELDS.length) return `expected ${FIELDS.length} fields, found ${parts.length}`;
  const wrong = FIELDS.find((field, index) => !parts[index]?.split(",").every((range) => isRange(range, field)));
  return wrong && `the ${wrong.name} takes values from ${wrong.min} to ${wrong.max}`;
}

function isRange(range: string, { min, max, words = [] }: CronField): boolean {
  const match = /^(?:[*?]|(\w+)(?:-(\w+))?)(?:\/0*[1-9]\d*)?$/.exec(range.toLowerCase());
  if (!match) return false;
  const valueOf = (text: string): number => (/^\d+$/.test(text) ? Number(text) : min + words.indexOf(text));
  const [, from = String(min), to = from] = match;
  return min <= valueOf(from) && valueOf(from) <= valueOf(to) && valueOf(to) <= max;
}
