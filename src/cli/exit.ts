import { ServiceError } from "../model/service-errors.ts";

/** The statuses that every command exits with. After a signal it is 128 plus the signal's number. */
export const EXIT = {
  success: 0,
  /** The run failed, or a check found something. */
  failed: 1,
  usage: 2,
  unavailable: 3,
} as const;

export function exitStatusOf(error: unknown): number {
  const isCallersFault = error instanceof ServiceError && ["Invalid", "NotFound", "Conflict"].includes(error.reason);
  return isCallersFault ? EXIT.usage : EXIT.unavailable;
}
