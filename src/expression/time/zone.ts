import { excerpt, ExpressionError } from "../errors.ts";
import { zeroPadded } from "./calendar.ts";

/** Intl knows an abbreviation only in the locale of the region that uses it. */
const ABBREVIATING_LOCALES = ["en-US", "en-GB", "en-AU", "en-IN", "en-ZA", "ja-JP"];

/** A time zone. Moments are given in seconds since the epoch, and offsets in seconds east of UTC. */
export abstract class Zone {
  readonly name: string;
  /** What placing a moment in this zone costs an expression's budget. */
  abstract readonly stepsPerLookup: number;

  constructor(name: string) {
    this.name = name;
  }

  abstract offsetAt(epochSeconds: number): number;
  abstract abbreviationAt(epochSeconds: number): string;
}

export class FixedZone extends Zone {
  readonly stepsPerLookup = 10;
  readonly #offsetSeconds: number;

  constructor(offsetSeconds: number, name = "") {
    super(name);
    this.#offsetSeconds = offsetSeconds;
  }

  offsetAt(): number {
    return this.#offsetSeconds;
  }

  abbreviationAt(): string {
    return this.name || formatOffset(this.#offsetSeconds, "", 2);
  }
}

class RegionalZone extends Zone {
  readonly stepsPerLookup = 300;
  readonly #clock: Intl.DateTimeFormat;
  #namers: Intl.DateTimeFormat[] | undefined;

  constructor(name: string) {
    super(name);
    this.#clock = new Intl.DateTimeFormat("en-US", { timeZone: name, timeZoneName: "longOffset" });
  }

  offsetAt(epochSeconds: number): number {
    const shown = this.#clock.format(epochSeconds * 1000);
    const [, sign, hours = 0, minutes = 0, seconds = 0] = /GMT(\D)(\d\d):(\d\d)(?::(\d\d))?/.exec(shown) ?? [];
    const size = Number(hours) * 3600 + Number(minutes) * 60 + Number(seconds);
    return sign === "+" || size === 0 ? size : -size;
  }

  abbreviationAt(epochSeconds: number): string {
    this.#namers ??= ABBREVIATING_LOCALES.map(
      (locale) => new Intl.DateTimeFormat(locale, { timeZone: this.name, timeZoneName: "short" }),
    );
    for (const namer of this.#namers) {
      const name = namer.formatToParts(epochSeconds * 1000).find(({ type }) => type === "timeZoneName")?.value;
      if (name !== undefined && /^[A-Z]+$/.test(name)) return name;
    }
    const offset = this.offsetAt(epochSeconds);
    return formatOffset(offset, "", offset % 3600 === 0 ? 1 : 2);
  }
}

export const UTC: Zone = new FixedZone(0, "UTC");

/** Keyed in lower case, as Intl ignores case; so it holds no more entries than there are zones. */
const regionalZones = new Map<string, Zone>();

/** `Local` is UTC, so that a workflow computes the same on a laptop as in a cluster. */
export function loadZone(name: string): Zone {
  if (name === "" || name === "UTC" || name === "Local") return UTC;
  try {
    const zone = regionalZones.get(name.toLowerCase()) ?? new RegionalZone(name);
    regionalZones.set(name.toLowerCase(), zone);
    return zone;
  } catch {
    throw new ExpressionError(`unknown time zone ${excerpt(name)}`);
  }
}

/** Writes the first `fields` of an offset's hours, minutes and seconds. */
export function formatOffset(offsetSeconds: number, separator: string, fields: number): string {
  const size = Math.abs(offsetSeconds);
  const parts = [Math.floor(size / 3600), Math.floor(size / 60) % 60, size % 60].slice(0, fields);
  return (offsetSeconds < 0 ? "-" : "+") + parts.map((part) => zeroPadded(part, 2)).join(separator);
}
