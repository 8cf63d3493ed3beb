// Times and durations for the rest of the program, which counts in milliseconds.
import { Duration } from "./time/duration.ts";
import { Instant } from "./time/instant.ts";
import { formatWithLayout, parseWithLayout, RFC_3339 } from "./time/layout.ts";

const STRFTIME_LAYOUTS = new Map(
  Object.entries({
    B: "January",
    b: "Jan",
    m: "01",
    A: "Monday",
    a: "Mon",
    d: "02",
    H: "15",
    I: "03",
    M: "04",
    S: "05",
    Y: "2006",
    y: "06",
    p: "PM",
    Z: "MST",
    z: "-0700",
    L: ".000",
    RFC3339: RFC_3339,
  }),
);

/** RFC 3339 in UTC, in whole seconds, as Kubernetes writes times. */
export function formatTime(epochMs: number): string {
  return Instant.fromMilliseconds(Math.floor(epochMs / 1000) * 1000).toRfc3339();
}

/** Reads RFC 3339. */
export function parseTime(text: string): number | undefined {
  const instant = parseWithLayout(text, RFC_3339);
  return instant && instant.epochSeconds * 1000 + Math.floor(instant.nanosecond / 1e6);
}

/** The value of `workflow.creationTimestamp.<letter>`, which includes the suffixes `s` and `RFC3339`. */
export function strftime(epochMs: number, letter: string): string | undefined {
  if (letter === "s") return String(Math.floor(epochMs / 1000));
  const layout = STRFTIME_LAYOUTS.get(letter);
  return layout && formatWithLayout(Instant.fromMilliseconds(epochMs), layout);
}

/** Milliseconds in a text such as `1h30m`. */
export function parseGoDuration(text: string): number | undefined {
  const duration = Duration.parse(text);
  return duration && Number(duration.nanoseconds) / 1e6;
}

export function formatGoDuration(durationMs: number): string {
  const wholeMs = Math.trunc(durationMs);
  return new Duration(BigInt(wholeMs) * 1_000_000n + BigInt(Math.round((durationMs - wholeMs) * 1e6))).toString();
}
