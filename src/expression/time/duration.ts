export const NANOSECONDS = {
  microsecond: 1_000n,
  millisecond: 1_000_000n,
  second: 1_000_000_000n,
  minute: 60_000_000_000n,
  hour: 3_600_000_000_000n,
} as const;

const UNITS = new Map<string, bigint>([
  ["ns", 1n],
  ["us", NANOSECONDS.microsecond],
  ["\u00b5s", NANOSECONDS.microsecond],
  ["\u03bcs", NANOSECONDS.microsecond],
  ["ms", NANOSECONDS.millisecond],
  ["s", NANOSECONDS.second],
  ["m", NANOSECONDS.minute],
  ["h", NANOSECONDS.hour],
]);

/** A span of time, as Go's `time.Duration`. */
export class Duration {
  readonly nanoseconds: bigint;

  constructor(nanoseconds: bigint) {
    this.nanoseconds = nanoseconds;
  }

  /** Reads Go's syntax, such as `1h30m` or `-1.5s`. */
  static parse(text: string): Duration | undefined {
    const body = text.replace(/^[+-]/, "");
    if (body === "0") return new Duration(0n);
    const term = /(?=\.?\d)(\d{0,30})(?:\.(\d{0,30})\d*)?([^\d.]+)/y;
    let total = 0n;
    do {
      const [, whole = "", fraction = "", unitName = ""] = term.exec(body) ?? [];
      const unit = UNITS.get(unitName);
      if (unit === undefined) return undefined;
      total += (BigInt(whole + fraction) * unit) / 10n ** BigInt(fraction.length);
    } while (term.lastIndex < body.length);
    const signed = text.startsWith("-") ? -total : total;
    return BigInt.asIntN(64, signed) === signed ? new Duration(signed) : undefined;
  }

  toString(): string {
    const { microsecond, millisecond, second, minute, hour } = NANOSECONDS;
    const size = this.nanoseconds;
    if (size < 0n) return `-${new Duration(-size).toString()}`;
    if (size === 0n) return "0s";
    if (size < microsecond) return `${size}ns`;
    if (size < millisecond) return `${decimal(size, microsecond)}\u00b5s`;
    if (size < second) return `${decimal(size, millisecond)}ms`;
    const hours = size >= hour ? `${size / hour}h` : "";
    const minutes = size >= minute ? `${(size % hour) / minute}m` : "";
    return `${hours}${minutes}${decimal(size % minute, second)}s`;
  }
}

function decimal(size: bigint, unit: bigint): string {
  const fraction = String(unit + (size % unit)).slice(1);
  return `${size / unit}${`.${fraction}`.replace(/\.?0*$/, "")}`;
}
