// The moments that a five-field cron expression names in a time zone, in seconds since the epoch.
//
// Which moments those are never depends on when one asks, so a restart during a change of the clocks neither repeats
// nor loses one. Cron libraries work forwards from the wall time of the question, and do both.
import { fromSeconds, SECONDS_PER_DAY } from "../../expression/time/calendar.ts";
import type { Zone } from "../../expression/time/zone.ts";
import type { CronFields } from "../../model/manifest/cron.ts";

/** The longest gap between two leap days. */
const HORIZON_DAYS = 8 * 366;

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

  constructor({ minutes, hours, dates, months, weekdays, isEitherDay }: CronFields, zone: Zone) {
    this.#zone = zone;
    this.#secondsOfDay = [...hours].flatMap((h) => Array.from(minutes, (m) => h * 3600 + m * 60));
    this.#isHourly = hours.size === 24;
    this.#isDue = (day) => {
      const wall = fromSeconds(day * SECONDS_PER_DAY);
      const [onDate, onWeekday] = [dates.has(wall.day), weekdays.has(wall.weekday)];
      return months.has(wall.month) && (isEitherDay ? onDate || onWeekday : onDate && onWeekday);
    };
  }

  /** Infinite if it names no real day. */
  next(after: number): number {
    const today = Math.floor((after + this.#zone.offsetAt(after)) / SECONDS_PER_DAY);
    for (let day = today; day <= today + HORIZON_DAYS; day++) {
      if (!this.#isDue(day)) continue;
      const offsets = this.#offsetsAround(day * SECONDS_PER_DAY);
      const moments = this.#secondsOfDay.flatMap((second) => this.#momentsOf(day * SECONDS_PER_DAY + second, offsets));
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
    let [low, high] = [midnight - SECONDS_PER_DAY, midnight + 2 * SECONDS_PER_DAY];
    const [before, after] = [this.#zone.offsetAt(low), this.#zone.offsetAt(high)];
    while (before !== after && high - low > 1) {
      const middle = Math.floor((low + high) / 2);
      if (this.#zone.offsetAt(middle) === before) low = middle;
      else high = middle;
    }
    return { before, after, changesAt: high };
  }
}
