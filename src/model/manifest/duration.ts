import { parseGoDuration } from "../../expression/time.ts";

/** Milliseconds in a duration as Argo's fields take it: whole seconds, or Go's syntax such as `1m30s`. */
export function parseDuration(text: string | number): number | undefined {
  const written = String(text);
  return parseGoDuration(/^[+-]?\d+$/.test(written) ? `${written}s` : written);
}
