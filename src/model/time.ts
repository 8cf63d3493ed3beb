// Timestamps and durations, as manifests and stored objects write them.
import { parseGoDuration, parseTime } from "../expression/time.ts";

/** Reads a timestamp that may be unset, in milliseconds since the epoch. */
export function timeOf(timestamp: string | null | undefined): number | undefined {
  return timestamp ? parseTime(timestamp) : undefined;
}

/** As the record has the times of a run and its nodes. */
export function exactTime(epochMs: number): string {
  return new Date(epochMs).toISOString();
}

/** As Argo and Kubernetes have them. */
export function wholeSeconds(timestamp: string): string {
  return timestamp.includes(".") ? timestamp.replace(/\.\d+/, "") : timestamp;
}

/** When work ended by another machine's clock, held between its start and now by ours. */
export function plausibleEnd(
  reportedAt: number | undefined,
  startedAt: string | null | undefined,
  now: number,
): number {
  return Math.min(now, Math.max(reportedAt ?? now, timeOf(startedAt) ?? 0));
}

/** Milliseconds in a duration as Argo's fields take it: whole seconds, or Go's syntax such as `1m30s`. */
export function parseDuration(text: string | number): number | undefined {
  const written = String(text);
  return parseGoDuration(/^[+-]?\d+$/.test(written) ? `${written}s` : written);
}
