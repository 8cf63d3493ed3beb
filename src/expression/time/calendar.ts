// The Gregorian calendar as arithmetic, because this folder has no `Date`.

export const SECONDS_PER_DAY = 86_400;
export const MONTH_NAMES =
  "January February March April May June July August September October November December".split(" ");
export const WEEKDAY_NAMES = "Sunday Monday Tuesday Wednesday Thursday Friday Saturday".split(" ");
const DAYS_BEFORE_MONTH = [0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334];

/** What a calendar and a clock on the wall show. Months and days count from 1. */
export interface WallTime {
  readonly year: number;
  readonly month: number;
  readonly day: number;
  readonly hour: number;
  readonly minute: number;
  readonly second: number;
}

export interface CalendarTime extends WallTime {
  /** Sunday is 0. */
  readonly weekday: number;
  readonly yearDay: number;
}

function leapYearsThrough(year: number): number {
  return Math.floor(year / 4) - Math.floor(year / 100) + Math.floor(year / 400);
}

/** Days from the epoch to the first of a month. A month outside 1 to 12 carries into the year. */
function startOfMonth(year: number, month: number): number {
  const carry = Math.floor((month - 1) / 12);
  const index = month - 1 - carry * 12;
  const leapDays = leapYearsThrough(year + carry - (index < 2 ? 1 : 0)) - leapYearsThrough(1969);
  return (year + carry - 1970) * 365 + leapDays + (DAYS_BEFORE_MONTH[index] ?? 0);
}

export function daysInMonth(year: number, month: number): number {
  return startOfMonth(year, month + 1) - startOfMonth(year, month);
}

/** Seconds since the epoch of a wall time read as UTC. Fields out of range carry over. */
export function toSeconds({ year, month, day, hour, minute, second }: WallTime): number {
  return (startOfMonth(year, month) + day - 1) * SECONDS_PER_DAY + hour * 3600 + minute * 60 + second;
}

export function fromSeconds(seconds: number): CalendarTime {
  const days = Math.floor(seconds / SECONDS_PER_DAY);
  const secondOfDay = seconds - days * SECONDS_PER_DAY;
  let year = 1971 + Math.floor(days / 365.2425);
  while (startOfMonth(year, 1) > days) year--;
  let month = 12;
  while (startOfMonth(year, month) > days) month--;
  return {
    year,
    month,
    day: days - startOfMonth(year, month) + 1,
    hour: Math.floor(secondOfDay / 3600),
    minute: Math.floor(secondOfDay / 60) % 60,
    second: secondOfDay % 60,
    weekday: (((days + 4) % 7) + 7) % 7,
    yearDay: days - startOfMonth(year, 1) + 1,
  };
}

export function zeroPadded(count: number, width: number): string {
  return (count < 0 ? "-" : "") + String(Math.abs(count)).padStart(width, "0");
}
