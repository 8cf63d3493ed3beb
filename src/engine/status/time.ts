import { parseTime } from "../../expression/time.ts";

/** Reads a timestamp that may be unset, in milliseconds since the epoch. */
export function timeOf(timestamp: string | null | undefined): number | undefined {
  return timestamp ? parseTime(timestamp) : undefined;
}
