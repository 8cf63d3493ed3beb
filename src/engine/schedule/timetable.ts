// When a CronWorkflow's runs are due. All times are whole seconds, in milliseconds since the epoch.
import { excerpt, ExpressionError } from "../../expression/errors.ts";
import { loadZone } from "../../expression/time/zone.ts";
import { parseSchedule } from "../../model/manifest/cron.ts";
import type { CronWorkflow } from "../../model/manifest/schema/workflow.ts";
import { Calendar } from "./calendar.ts";

const SECOND_MS = 1000;

/** The first time after this one. */
type Next = (after: number) => number;

export interface TimetableContext {
  /** For a schedule that names no zone. */
  readonly localZone: string;
  /** `@every` counts from here, so that a restart does not shift it. */
  readonly createdAt: number;
}

export class Timetable {
  /** As Argo writes it in the annotation that tells whether the schedules have changed. */
  readonly text: string;
  readonly #schedules: readonly Next[];

  /** A malformed schedule, an unknown zone or a day that never comes is an `ExpressionError`. */
  constructor(spec: Pick<CronWorkflow["spec"], "schedule" | "schedules" | "timezone">, context: TimetableContext) {
    const { schedule, schedules = [], timezone } = spec;
    const written = schedule === undefined ? schedules : [schedule];
    const prefix = timezone === undefined ? "" : `CRON_TZ=${timezone} `;
    this.text = written.map((each) => prefix + each).join(",");
    this.#schedules = written.map((each) => readSchedule(each, timezone, context));
  }

  next(after: number): number {
    return Math.min(...this.#schedules.map((next) => next(after)));
  }

  /** The last time in `(after, until]`. It bisects, since a long outage can have missed very many. */
  latest(after: number, until: number): number | undefined {
    let latest = this.next(after);
    if (latest > until) return undefined;
    for (let bound = until; bound - latest >= SECOND_MS;) {
      const middle = Math.floor((latest + bound) / 2);
      const found = this.next(middle);
      if (found <= until) latest = found;
      else bound = middle;
    }
    return latest;
  }
}

function readSchedule(schedule: string, timezone: string | undefined, context: TimetableContext): Next {
  const parsed = parseSchedule(schedule);
  const named = parsed.zone ?? timezone ?? "Local";
  const zone = loadZone(named === "Local" ? context.localZone : named);
  if ("everyMs" in parsed) return every(parsed.everyMs, context);
  const calendar = new Calendar(parsed.fields, zone);
  const next: Next = (after) => calendar.next(Math.floor(after / SECOND_MS)) * SECOND_MS;
  if (next(context.createdAt) === Infinity)
    throw new ExpressionError(`cron schedule ${excerpt(schedule)} is never due`);
  return next;
}

function every(durationMs: number, { createdAt }: TimetableContext): Next {
  const periodMs = Math.max(Math.floor(durationMs / SECOND_MS), 1) * SECOND_MS;
  return (after) => createdAt + Math.max(Math.floor((after - createdAt) / periodMs) + 1, 1) * periodMs;
}
