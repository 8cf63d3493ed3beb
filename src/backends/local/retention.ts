import { parseAge } from "../../util/age.ts";
import type { Ending } from "./home.ts";

export const DEFAULT_RETENTION = "7d";

/** How long an ended run is kept, in milliseconds. Undefined if the text is neither an age nor `forever`. */
export function parseRetention(text: string): number | undefined {
  return text === "forever" ? Infinity : parseAge(text);
}

/** A run's own `ttlStrategy` wins over the rule for all runs, whether it is shorter or longer. */
export function expiryOf(ending: Ending, retentionMs: number): number {
  return ending.expiresAtMs ?? ending.endedAtMs + retentionMs;
}
