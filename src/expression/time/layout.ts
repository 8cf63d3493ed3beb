// Go's time layouts, in which the moment `Mon Jan 2 15:04:05 MST 2006` stands for the fields.
import { type CalendarTime, daysInMonth, MONTH_NAMES, WEEKDAY_NAMES, zeroPadded } from "./calendar.ts";
import { Instant } from "./instant.ts";
import { FixedZone, formatOffset, UTC, type Zone } from "./zone.ts";

export const RFC_3339 = "2006-01-02T15:04:05Z07:00";

/** Splitting on this leaves literal text at the even places and fields at the odd ones. */
const FIELD =
  /(January|Jan(?![a-z])|Monday|Mon(?![a-z])|MST|2006|002|0[1-6]|15|__2|_2(?!006)|[1-5]|PM|pm|[-Z]07(?::00:00|0000|:00|00)?|[.,](?:0{1,9}|9{1,9})(?!\d))/;

type Quantity = keyof CalendarTime | "shortYear" | "halfDayHour";

const NUMERIC_FIELDS = new Map<string, readonly [quantity: Quantity, digits: RegExp]>([
  ["2006", ["year", /^\d{4}/]],
  ["06", ["shortYear", /^\d\d/]],
  ["01", ["month", /^\d\d/]],
  ["1", ["month", /^\d\d?/]],
  ["02", ["day", /^\d\d/]],
  ["_2", ["day", /^ ?\d\d?/]],
  ["2", ["day", /^\d\d?/]],
  ["002", ["yearDay", /^\d{3}/]],
  ["__2", ["yearDay", /^ {0,2}\d{1,3}/]],
  ["15", ["hour", /^\d\d?/]],
  ["03", ["halfDayHour", /^(?:0\d|1[0-2])/]],
  ["3", ["halfDayHour", /^(?:1[0-2]|0?\d)/]],
  ["04", ["minute", /^\d\d/]],
  ["4", ["minute", /^\d\d?/]],
  ["05", ["second", /^\d\d/]],
  ["5", ["second", /^\d\d?/]],
]);

const abbreviate = (names: readonly string[]): string[] => names.map((name) => name.slice(0, 3));

const NAMED_FIELDS = new Map<string, readonly [quantity: Quantity, names: readonly string[], first: number]>([
  ["January", ["month", MONTH_NAMES, 1]],
  ["Jan", ["month", abbreviate(MONTH_NAMES), 1]],
  ["Monday", ["weekday", WEEKDAY_NAMES, 0]],
  ["Mon", ["weekday", abbreviate(WEEKDAY_NAMES), 0]],
]);

export function formatWithLayout(instant: Instant, layout: string): string {
  const time = instant.calendar();
  const quantities = { ...time, shortYear: time.year % 100, halfDayHour: time.hour % 12 || 12 };
  const offset = instant.offsetSeconds();
  let abbreviation: string | undefined;

  const formatField = (field: string): string => {
    const [quantity] = NUMERIC_FIELDS.get(field) ?? [];
    if (quantity) return String(quantities[quantity]).padStart(field.length, field.startsWith("_") ? " " : "0");
    const named = NAMED_FIELDS.get(field);
    if (named) return named[1][quantities[named[0]] - named[2]] ?? "";
    if (field === "PM") return time.hour < 12 ? "AM" : "PM";
    if (field === "pm") return time.hour < 12 ? "am" : "pm";
    if (field === "MST") return (abbreviation ??= instant.zone.abbreviationAt(instant.epochSeconds));
    if (field.startsWith("Z") && offset === 0) return "Z";
    if (/^[-Z]/.test(field)) return formatOffset(offset, field.includes(":") ? ":" : "", offsetFields(field));
    const fraction = field.charAt(0) + zeroPadded(instant.nanosecond, 9).slice(0, field.length - 1);
    return field.endsWith("9") ? fraction.replace(/[.,]?0*$/, "") : fraction;
  };
  return layout
    .split(FIELD)
    .map((piece, index) => (index % 2 === 0 ? piece : formatField(piece)))
    .join("");
}

function offsetFields(field: string): number {
  return (field.replaceAll(":", "").length - 1) / 2;
}

interface Reading extends Partial<Record<Quantity, number>> {
  nanosecond?: number;
  afternoon?: boolean;
  offsetSeconds?: number;
  abbreviation?: string;
}

/** `zone` applies to a text that gives none of its own. */
export function parseWithLayout(text: string, layout: string, zone: Zone = UTC): Instant | undefined {
  const pieces = layout.split(FIELD);
  const reading: Reading = {};
  let rest = text;
  for (const [index, piece] of pieces.entries()) {
    const taken = index % 2 === 1 ? readField(piece, rest, reading) : rest.startsWith(piece) ? piece : undefined;
    if (taken === undefined) return undefined;
    rest = rest.slice(taken.length);
    // Seconds may have decimals that the layout does not mention.
    if (index % 2 === 1 && /^0?5$/.test(piece) && !/^[.,]/.test(pieces[index + 2] ?? "")) {
      rest = rest.slice(readField(".9", rest, reading)?.length);
    }
  }
  return rest === "" ? toInstant(reading, zone) : undefined;
}

/** Notes the field that `text` starts with, and gives the text that it took. */
function readField(field: string, text: string, reading: Reading): string | undefined {
  const take = (pattern: RegExp): string | undefined => pattern.exec(text)?.[0];
  const numeric = NUMERIC_FIELDS.get(field);
  if (numeric) {
    const digits = take(numeric[1]);
    reading[numeric[0]] = Number(digits);
    return digits;
  }
  const named = NAMED_FIELDS.get(field);
  if (named) {
    const [quantity, names, first] = named;
    const index = names.findIndex((name) => text.slice(0, name.length).toLowerCase() === name.toLowerCase());
    reading[quantity] = index + first;
    return names[index];
  }
  if (field === "PM" || field === "pm") {
    reading.afternoon = /^p/i.test(text);
    return take(field === "PM" ? /^[AP]M/ : /^[ap]m/);
  }
  if (field === "MST") return (reading.abbreviation = take(/^(?:[A-Z]{3,5}|[+-]\d\d(?:\d\d)?)/));
  if (/^[-Z]/.test(field)) return readOffset(field, text, reading);
  const fraction = field.endsWith("9") ? take(/^(?:[.,]\d+)?/) : take(new RegExp(`^[.,]\\d{${field.length - 1}}`));
  reading.nanosecond = Number((fraction ?? "").slice(1, 10).padEnd(9, "0"));
  return fraction;
}

function readOffset(field: string, text: string, reading: Reading): string | undefined {
  if (field.startsWith("Z") && text.startsWith("Z")) {
    reading.offsetSeconds = 0;
    return "Z";
  }
  const taken = text.slice(0, field.length);
  if (!/^[+-]/.test(taken) || taken.slice(1).replace(/\d/g, "0") !== field.slice(1).replace("7", "0")) return undefined;
  const [hours = 0, minutes = 0, seconds = 0] = (taken.match(/\d\d/g) ?? []).map(Number);
  reading.offsetSeconds = (taken.startsWith("-") ? -1 : 1) * (hours * 3600 + minutes * 60 + seconds);
  return hours <= 24 && minutes <= 60 && seconds <= 60 ? taken : undefined;
}

function toInstant(reading: Reading, zone: Zone): Instant | undefined {
  const { shortYear, yearDay, month = 1, day = 1, minute = 0, second = 0, nanosecond = 0, abbreviation } = reading;
  const year = shortYear === undefined ? (reading.year ?? 0) : shortYear + (shortYear >= 69 ? 1900 : 2000);
  const shownHour = reading.halfDayHour ?? reading.hour ?? 0;
  const hour = reading.afternoon === undefined ? shownHour : (shownHour % 12) + (reading.afternoon ? 12 : 0);
  if (month < 1 || month > 12 || day < 1 || day > daysInMonth(year, month)) return undefined;
  if (shownHour > 23 || minute > 59 || second > 59) return undefined;
  if (yearDay !== undefined && (yearDay < 1 || yearDay > 337 + daysInMonth(year, 2))) return undefined;

  const wall = { year, hour, minute, second, ...(yearDay === undefined ? { month, day } : { month: 1, day: yearDay }) };
  const local = Instant.fromWallTime(wall, nanosecond, zone);
  const { offsetSeconds } = reading;
  const agrees =
    offsetSeconds === undefined
      ? abbreviation === undefined || abbreviation === zone.abbreviationAt(local.epochSeconds)
      : offsetSeconds === local.offsetSeconds();
  // As in Go, an abbreviation that the zone does not know is kept as a label on UTC.
  return agrees ? local : Instant.fromWallTime(wall, nanosecond, new FixedZone(offsetSeconds ?? 0, abbreviation));
}
