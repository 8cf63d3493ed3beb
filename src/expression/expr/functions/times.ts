import { excerpt } from "../../errors.ts";
import type { Budget } from "../../limits.ts";
import { display } from "../../printf.ts";
import { type CalendarTime, SECONDS_PER_DAY } from "../../time/calendar.ts";
import { Duration, NANOSECONDS } from "../../time/duration.ts";
import { Instant } from "../../time/instant.ts";
import { formatWithLayout, parseWithLayout, RFC_3339 } from "../../time/layout.ts";
import { loadZone, UTC, Zone } from "../../time/zone.ts";
import { compare } from "../operators.ts";
import {
  ArgumentError,
  type Callable,
  count,
  define,
  type Library,
  optional,
  parameter,
  text,
  textAt,
} from "../signature.ts";
import { asString } from "./conversions.ts";

const DEFAULT_LAYOUTS = [
  "2006-01-02",
  "15:04:05",
  "2006-01-02 15:04:05",
  RFC_3339,
  "02 Jan 06 15:04 MST",
  "Monday, 02-Jan-06 15:04:05 MST",
  "Mon, 02 Jan 2006 15:04:05 MST",
];
/** Go's zero time, the start of year 1, from which it rounds. */
const ZERO_TIME_NANOSECONDS = -719_162n * BigInt(SECONDS_PER_DAY) * NANOSECONDS.second;

function paidForZone(zone: Zone, budget: Budget): Zone {
  budget.spend(zone.stepsPerLookup);
  return zone;
}

export const zone = parameter("a time zone", (value, { budget }) => {
  if (typeof value === "string") return paidForZone(loadZone(value), budget);
  return value instanceof Zone ? paidForZone(value, budget) : undefined;
});

export const time = parameter("a time", (value, { budget }) =>
  value instanceof Instant ? value.inZone(paidForZone(value.zone, budget)) : undefined,
);

export const layout = textAt(1.5, 20);
export const durationText = textAt(2, 4);

/** As in Go, an int is a count of nanoseconds. */
const span = parameter("a duration", (value) => {
  if (value instanceof Duration) return value.nanoseconds;
  return typeof value === "bigint" ? value : undefined;
});

export function readDuration(written: string): Duration {
  const duration = Duration.parse(written);
  if (!duration) throw new ArgumentError(`${excerpt(written)} is not a duration such as "1h30m"`);
  return duration;
}

export function readTime(written: string, layouts: readonly string[], location: Zone, budget: Budget): Instant {
  for (const candidate of layouts) {
    budget.spend(candidate.length + location.stepsPerLookup);
    const instant = parseWithLayout(written, candidate, location);
    if (instant) return instant;
  }
  const expected = layouts.length === 1 ? ` in the layout ${excerpt(layouts.join())}` : "";
  throw new ArgumentError(`${excerpt(written)} is not a date${expected}`);
}

export const TIME_FUNCTIONS: Library = {
  now: define([optional(zone)], (location, { scope }) => Instant.fromMilliseconds(scope.now()).inZone(location ?? UTC)),
  duration: define([durationText], readDuration),
  timezone: define([zone], (location) => location),
  date: define([text, optional(layout), optional(zone)], (written, format, location, { budget }) =>
    readTime(written, format === undefined ? DEFAULT_LAYOUTS : [format], location ?? UTC, budget),
  ),
};

const field = (name: keyof CalendarTime): Callable => define([time], (instant) => BigInt(instant.calendar()[name]));
const sinceEpoch = (unit: bigint): Callable =>
  define([time], ({ epochNanoseconds }) => roundDown(epochNanoseconds, unit) / unit);

function roundDown(value: bigint, unit: bigint): bigint {
  return unit <= 0n ? value : value - (((value % unit) + unit) % unit);
}

function roundTime(instant: Instant, unit: bigint, bias: bigint): Instant {
  if (unit <= 0n) return instant;
  const rounded = roundDown(instant.epochNanoseconds - ZERO_TIME_NANOSECONDS + bias, unit);
  return new Instant(rounded + ZERO_TIME_NANOSECONDS, instant.zone);
}

export const TIME_METHODS: Library = {
  Year: field("year"),
  Month: field("month"),
  Day: field("day"),
  Hour: field("hour"),
  Minute: field("minute"),
  Second: field("second"),
  Weekday: field("weekday"),
  YearDay: field("yearDay"),
  Nanosecond: define([time], (instant) => BigInt(instant.nanosecond)),
  "Month().String": define([time], (instant) => formatWithLayout(instant, "January")),
  "Weekday().String": define([time], (instant) => formatWithLayout(instant, "Monday")),
  Unix: sinceEpoch(NANOSECONDS.second),
  UnixMilli: sinceEpoch(NANOSECONDS.millisecond),
  UnixMicro: sinceEpoch(NANOSECONDS.microsecond),
  UnixNano: sinceEpoch(1n),
  Format: define([time, layout], formatWithLayout),
  String: define([time], (instant, { budget }) => display(instant, budget)),
  Add: define([time, span], (instant, nanoseconds) => instant.plus(nanoseconds)),
  Sub: define([time, time], (a, b) => new Duration(a.epochNanoseconds - b.epochNanoseconds)),
  AddDate: define([time, count, count, count], (instant, years, months, days) => {
    const wall = instant.calendar();
    const moved = { ...wall, year: wall.year + years, month: wall.month + months, day: wall.day + days };
    return Instant.fromWallTime(moved, instant.nanosecond, instant.zone);
  }),
  Before: define([time, time], (a, b) => a.epochNanoseconds < b.epochNanoseconds),
  After: define([time, time], (a, b) => a.epochNanoseconds > b.epochNanoseconds),
  Equal: define([time, time], (a, b) => a.epochNanoseconds === b.epochNanoseconds),
  Compare: define([time, time], (a, b, { budget }) => BigInt(compare(a, b, budget))),
  IsZero: define([time], (instant) => instant.epochNanoseconds === ZERO_TIME_NANOSECONDS),
  Truncate: define([time, span], (instant, unit) => roundTime(instant, unit, 0n)),
  Round: define([time, span], (instant, unit) => roundTime(instant, unit, unit / 2n)),
  In: define([time, zone], (instant, location) => instant.inZone(location)),
  UTC: define([time], (instant) => instant.inZone(UTC)),
  Local: define([time], (instant) => instant.inZone(UTC)),
  Location: define([time], (instant) => instant.zone),
};

const fractionsOf = (unit: bigint): Callable => define([span], (nanoseconds) => Number(nanoseconds) / Number(unit));
const wholesOf = (unit: bigint): Callable => define([span], (nanoseconds) => nanoseconds / unit);

function roundDuration(nanoseconds: bigint, unit: bigint, bias: bigint): Duration {
  if (unit <= 0n) return new Duration(nanoseconds);
  return new Duration(((nanoseconds + (nanoseconds < 0n ? -bias : bias)) / unit) * unit);
}

export const DURATION_METHODS: Library = {
  Hours: fractionsOf(NANOSECONDS.hour),
  Minutes: fractionsOf(NANOSECONDS.minute),
  Seconds: fractionsOf(NANOSECONDS.second),
  Milliseconds: wholesOf(NANOSECONDS.millisecond),
  Microseconds: wholesOf(NANOSECONDS.microsecond),
  Nanoseconds: wholesOf(1n),
  Abs: define([span], (nanoseconds) => new Duration(nanoseconds < 0n ? -nanoseconds : nanoseconds)),
  Truncate: define([span, span], (nanoseconds, unit) => roundDuration(nanoseconds, unit, 0n)),
  Round: define([span, span], (nanoseconds, unit) => roundDuration(nanoseconds, unit, unit / 2n)),
  String: asString,
};

export const ZONE_METHODS: Library = { String: asString };
