import { Duration, NANOSECONDS } from "../../time/duration.ts";
import { Instant } from "../../time/instant.ts";
import { formatWithLayout } from "../../time/layout.ts";
import { UTC } from "../../time/zone.ts";
import { durationText, layout, readDuration, readTime, time, zone } from "../functions/times.ts";
import { define, type Library, parameter, text } from "../signature.ts";
import { looseInt } from "./values.ts";

const STEPS_PER_MOMENT = 20;

/**
 * A time or epoch seconds. Sprig reads anything else as now, which `date("2006", workflow.creationTimestamp)` relies
 * on.
 */
const moment = parameter("a time", (value, { scope, budget }) => {
  budget.spend(STEPS_PER_MOMENT);
  if (value instanceof Instant) return value;
  return typeof value === "bigint" ? new Instant(value * NANOSECONDS.second) : Instant.fromMilliseconds(scope.now());
});

const dateInZone = define([layout, moment, zone], (format, instant, location) =>
  formatWithLayout(instant.inZone(location), format),
);
const dateModify = define([durationText, time], (change, instant) => instant.plus(readDuration(change).nanoseconds));
const toDate = define([layout, text], (format, written, { budget }) => readTime(written, [format], UTC, budget));

export const SPRIG_DATES: Library = {
  now: define([], ({ scope }) => Instant.fromMilliseconds(scope.now())),
  date: define([layout, moment], (format, instant) => formatWithLayout(instant.inZone(UTC), format)),
  dateInZone,
  date_in_zone: dateInZone,
  dateModify,
  date_modify: dateModify,
  toDate,
  htmlDate: define([moment], (instant) => formatWithLayout(instant.inZone(UTC), "2006-01-02")),
  unixEpoch: define([time], (instant) => String(instant.epochSeconds)),
  duration: define([looseInt], (seconds) => new Duration(seconds * NANOSECONDS.second).toString()),
  ago: define([moment], (instant, { scope }) => {
    const seconds = Math.round(scope.now() / 1000 - instant.epochSeconds - instant.nanosecond / 1e9);
    return new Duration(BigInt(seconds) * NANOSECONDS.second).toString();
  }),
};
