// Timestamps and durations, as manifests and stored objects write them.
import { formatTime, parseGoDuration, parseTime } from "../expression/time.ts";

const REST_OF_SECOND_MS = 999;

/** Reads a timestamp that may be unset, in milliseconds since the epoch. */
export function timeOf(timestamp: string | null | undefined): number | undefined {
  return timestamp ? parseTime(timestamp) : undefined;
}

/** For sorting times in UTC. With its `Z`, a whole second would come after its fractions. */
export function compareTimes(one: string | null | undefined, other: string | null | undefined): number {
  const [first, second] = [one?.slice(0, -1) ?? "", other?.slice(0, -1) ?? ""];
  return first < second ? -1 : Number(first > second);
}

/** As the record has the times of a run and its nodes. */
export function exactTime(epochMs: number): string {
  return `${formatTime(epochMs).slice(0, -1)}.${String(Math.floor(epochMs % 1000)).padStart(3, "0")}Z`;
}

/** As Argo and Kubernetes have them. */
export function wholeSeconds(timestamp: string): string {
  return timestamp.includes(".") ? timestamp.replace(/\.\d+/, "") : timestamp;
}

/**
 * When work ended, given the second in which another machine's clock put that. It is as late in that second as we can
 * vouch for, and never before the start by our clock.
 */
export function plausibleEnd(
  reportedAt: number | undefined,
  startedAt: string | null | undefined,
  now: number,
): number {
  const start = timeOf(startedAt) ?? 0;
  const latest = (reportedAt ?? now) + REST_OF_SECOND_MS;
  return Math.min(now, latest > start ? latest : start + REST_OF_SECOND_MS);
}

/** Milliseconds in a duration as Argo's fields take it: whole seconds, or Go's syntax such as `1m30s`. */
export function parseDuration(text: string | number): number | undefined {
  const written = String(text);
  return parseGoDuration(/^[+-]?\d+$/.test(written) ? `${written}s` : written);
}
