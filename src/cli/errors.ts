/** The statuses that every command exits with. After a signal it is 128 plus the signal's number. */
export const EXIT = {
  success: 0,
  /** The run failed, or a check found something. */
  failed: 1,
  usage: 2,
  unavailable: 3,
} as const;

/** Bad input or usage. Nothing has been created or changed. */
export class UsageError extends Error {
  override readonly name: string = "UsageError";
}

/** A usage error whose message is a list of diagnostics, each of which says where it is and that it is an error. */
export class InvalidInputError extends UsageError {
  override readonly name = "InvalidInputError";
}

/** The request is sound, but something that it needs is missing or does not answer. */
export class UnavailableError extends Error {
  override readonly name = "UnavailableError";
}
