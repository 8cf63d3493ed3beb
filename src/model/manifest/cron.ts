// The text of one schedule: five fields, a descriptor or `@every`, perhaps after a time zone.
import { ParseError } from "../../expression/errors.ts";
import { parseGoDuration } from "../../expression/time.ts";

export interface CronFields {
  readonly minutes: ReadonlySet<number>;
  readonly hours: ReadonlySet<number>;
  readonly dates: ReadonlySet<number>;
  readonly months: ReadonlySet<number>;
  readonly weekdays: ReadonlySet<number>;
  /** If both day fields are restricted, a day need only match one. */
  readonly isEitherDay: boolean;
}

export type Schedule = { readonly zone: string | undefined } & (
  { readonly everyMs: number } | { readonly fields: CronFields }
);

const FIELD_COUNT = 5;
const ZONE_PREFIX = /^(?:CRON_)?TZ=(\S+)/;
const RANGE = /^(?:[*?]|(\w+)(?:-(\w+))?)(?:\/0*([1-9]\d*))?$/;
const WILDCARD = /(^|,)[*?](\/0*1)?(,|$)/;
const MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split(" ");
const WEEKDAYS = "sun mon tue wed thu fri sat".split(" ");
const DESCRIPTORS = new Map([
  ["@yearly", "0 0 1 1 *"],
  ["@annually", "0 0 1 1 *"],
  ["@monthly", "0 0 1 * *"],
  ["@weekly", "0 0 * * 0"],
  ["@daily", "0 0 * * *"],
  ["@midnight", "0 0 * * *"],
  ["@hourly", "0 * * * *"],
]);

/** Throws a `ParseError` that says what is wrong. The zone is not looked up. */
export function parseSchedule(text: string): Schedule {
  const zone = ZONE_PREFIX.exec(text)?.[1];
  const body = text.replace(ZONE_PREFIX, "").trim();
  const parts = (DESCRIPTORS.get(body) ?? body).match(/\S+/g) ?? [];
  const [first = "", second = ""] = parts;
  if (first === "@every") {
    const everyMs = parts.length === 2 && parseGoDuration(second);
    if (!everyMs) throw new ParseError("@every takes a duration");
    return { zone, everyMs };
  }
  if (first.startsWith("@")) throw new ParseError("unknown descriptor");
  if (parts.length !== FIELD_COUNT) throw new ParseError(`expected ${FIELD_COUNT} fields, found ${parts.length}`);
  const [minute = "", hour = "", date = "", month = "", weekday = ""] = parts;
  const fields = {
    minutes: valuesOf(minute, "minute", 0, 59),
    hours: valuesOf(hour, "hour", 0, 23),
    dates: valuesOf(date, "day of the month", 1, 31),
    months: valuesOf(month, "month", 1, 12, MONTHS),
    weekdays: valuesOf(weekday, "day of the week", 0, 6, WEEKDAYS),
    isEitherDay: !WILDCARD.test(date) && !WILDCARD.test(weekday),
  };
  return { zone, fields };
}

/** `words` stand for the values from `min` upwards. */
function valuesOf(field: string, name: string, min: number, max: number, words: readonly string[] = []): Set<number> {
  const numberOf = (text: string): number => (/^\d+$/.test(text) ? Number(text) : min + words.indexOf(text));
  const values = new Set<number>();
  for (const range of field.toLowerCase().split(",")) {
    const [whole, from, to, step] = RANGE.exec(range) ?? [];
    const first = from === undefined ? min : numberOf(from);
    const isOpenEnded = from === undefined || step !== undefined;
    const last = to === undefined ? (isOpenEnded ? max : first) : numberOf(to);
    if (whole === undefined || first < min || last < first || last > max) {
      throw new ParseError(`the ${name} takes values from ${min} to ${max}`);
    }
    for (let value = first; value <= last; value += Number(step ?? 1)) values.add(value);
  }
  return values;
}
