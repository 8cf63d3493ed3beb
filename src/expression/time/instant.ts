import { ExpressionError } from "../errors.ts";
import { type CalendarTime, fromSeconds, toSeconds, type WallTime, zeroPadded } from "./calendar.ts";
import { NANOSECONDS } from "./duration.ts";
import { formatOffset, UTC, type Zone } from "./zone.ts";

/** About 250,000 years either side of the epoch, which Intl can still place in a zone. */
const MAX_EPOCH_SECONDS = 8e12;

function checkRange(epochSeconds: number): number {
  if (!(Math.abs(epochSeconds) <= MAX_EPOCH_SECONDS)) throw new ExpressionError("time out of range");
  return epochSeconds;
}

/** A moment and the zone in which it is shown, as Go's `time.Time`. */
export class Instant {
  readonly epochNanoseconds: bigint;
  readonly epochSeconds: number;
  /** Within the second. */
  readonly nanosecond: number;
  readonly zone: Zone;

  constructor(epochNanoseconds: bigint, zone: Zone = UTC) {
    const { second } = NANOSECONDS;
    const nanosecond = ((epochNanoseconds % second) + second) % second;
    this.epochNanoseconds = epochNanoseconds;
    this.epochSeconds = checkRange(Number((epochNanoseconds - nanosecond) / second));
    this.nanosecond = Number(nanosecond);
    this.zone = zone;
  }

  static fromMilliseconds(epochMs: number): Instant {
    checkRange(epochMs / 1000);
    return new Instant(BigInt(Math.floor(epochMs)) * NANOSECONDS.millisecond);
  }

  static fromWallTime(wall: WallTime, nanosecond: number, zone: Zone): Instant {
    const asUtc = checkRange(toSeconds(wall));
    // The offset depends on the moment sought, so a first guess at the moment picks it.
    const seconds = asUtc - zone.offsetAt(asUtc - zone.offsetAt(asUtc));
    return new Instant(BigInt(seconds) * NANOSECONDS.second + BigInt(nanosecond), zone);
  }

  offsetSeconds(): number {
    return this.zone.offsetAt(this.epochSeconds);
  }

  calendar(): CalendarTime {
    return fromSeconds(this.epochSeconds + this.offsetSeconds());
  }

  inZone(zone: Zone): Instant {
    return new Instant(this.epochNanoseconds, zone);
  }

  plus(nanoseconds: bigint): Instant {
    return new Instant(this.epochNanoseconds + nanoseconds, this.zone);
  }

  /** With as many decimals as it needs. */
  toRfc3339(): string {
    const { year, month, day, hour, minute, second } = this.calendar();
    const date = `${zeroPadded(year, 4)}-${zeroPadded(month, 2)}-${zeroPadded(day, 2)}`;
    const clock = `${zeroPadded(hour, 2)}:${zeroPadded(minute, 2)}:${zeroPadded(second, 2)}`;
    const fraction = this.nanosecond === 0 ? "" : `.${zeroPadded(this.nanosecond, 9).replace(/0+$/, "")}`;
    const offset = this.offsetSeconds();
    return `${date}T${clock}${fraction}${offset === 0 ? "Z" : formatOffset(offset, ":", 2)}`;
  }
}
