// The moments that a five-field cron expression names in a time zone, in seconds since the epoch.
//
// Which moments those are never depends on when one asks, so a restart during a change of the clocks neither repeats
// nor loses one. Cron libraries work forwards from the wall time of the question, and do both.
import { fromSeconds } from "../../expression/time/calendar.ts";
import type { Zone } from "../../expression/time/zone.ts";

const DAY_SECONDS = 86_400;
/** The longest gap between two leap days. */
const HORIZON_DAYS = 8 * 366;
const THURSDAY = 4;
const MONTHS = ["", ..."jan feb mar apr may jun jul aug sep oct nov dec".split(" ")];
const WEEKDAYS = "sun mon tue wed thu fri sat".split(" ");
const WILDCARD = /(^|,)[*?](\/0*1)?(,|$)/;

/** The offsets from UTC around one day. They are equal unless the clocks change, at `changesAt`. */
interface Offsets {
  readonly before: number;
  readonly after: number;
  readonly changesAt: number;
}

export class Calendar {
  readonly #zone: Zone;
  readonly #secondsOfDay: readonly number[];
  readonly #isHourly: boolean;
  readonly #isDue: (day: number) => boolean;

  /** The expression has passed the manifest's check. */
  constructor(expression: string, zone: Zone) {
    const [minute = "", hour = "", date = "", month = "", weekday = ""] = expression.toLowerCase().split(/\s+/);
    const [minutes, hours] = [valuesOf(minute, 0, 59), valuesOf(hour, 0, 23)];
    const [dates, months] = [valuesOf(date, 1, 31), valuesOf(month, 1, 12, MONTHS)];
    const weekdays = valuesOf(weekday, 0, 6, WEEKDAYS);
    const needsBoth = WILDCARD.test(date) || WILDCARD.test(weekday);
    this.#zone = zone;
    this.#secondsOfDay = [...hours].flatMap((h) => Array.from(minutes, (m) => h * 3600 + m * 60));
    this.#isHourly = hours.size === 24;
    this.#isDue = (day) => {
      const wall = fromSeconds(day * DAY_SECONDS);
      const [onDate, onWeekday] = [dates.has(wall.day), weekdays.has((day + THURSDAY) % 7)];
      return months.has(wall.month) && (needsBoth ? onDate && onWeekday : onDate || onWeekday);
    };
  }

  /** Infinite if it names no real day. */
  next(after: number): number {
    const today = Math.floor((after + this.#zone.offsetAt(after)) / DAY_SECONDS);
    for (let day = today; day <= today + HORIZON_DAYS; day++) {
      if (!this.#isDue(day)) continue;
      const offsets = this.#offsetsAround(day * DAY_SECONDS);
      const moments = this.#secondsOfDay.flatMap((second) => this.#momentsOf(day * DAY_SECONDS + second, offsets));
      const first = Math.min(...moments.filter((moment) => moment > after));
      if (first < Infinity) return first;
    }
    return Infinity;
  }

  /** A wall time that is skipped is due as the clocks change, and one that is repeated is due the first time. */
  #momentsOf(wall: number, { before, after, changesAt }: Offsets): number[] {
    const [early, late] = [wall - before, wall - after];
    const moments = [...(early < changesAt ? [early] : []), ...(late >= changesAt ? [late] : [])];
    // What runs in every hour is an interval, and keeps its pace.
    return this.#isHourly ? moments : [moments[0] ?? changesAt];
  }

  #offsetsAround(midnight: number): Offsets {
    let [low, high] = [midnight - DAY_SECONDS, midnight + 2 * DAY_SECONDS];
    const [before, after] = [this.#zone.offsetAt(low), this.#zone.offsetAt(high)];
    while (before !== after && high - low > 1) {
      const middle = Math.floor((low + high) / 2);
      if (this.#zone.offsetAt(middle) === before) low = middle;
      else high = middle;
    }
    return { before, after, changesAt: high };
  }
}

function valuesOf(field: string, min: number, max: number, words: readonly string[] = []): Set<number> {
  const numberOf = (text: string): number => (words.includes(text) ? words.indexOf(text) : Number(text));
  const values = new Set<number>();
  for (const part of field.split(",")) {
    const [range = "", step] = part.split("/");
    const [first = min, last] = range === "*" || range === "?" ? [min, max] : range.split("-").map(numberOf);
    const end = last ?? (step === undefined ? first : max);
    for (let value = first; value <= end; value += Number(step ?? 1)) values.add(value);
  }
  return values;
}
