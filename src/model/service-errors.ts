// How a request to the service fails. A message is for a person and may be reworded; a reason is for a program.
import { type Diagnostic, formatDiagnostic } from "./manifest/diagnostic.ts";

/** Named as the reasons of a Kubernetes Status are. */
export type Reason = "Invalid" | "NotFound" | "Conflict" | "Unauthorized" | "Forbidden" | "ServiceUnavailable";

interface Details extends ErrorOptions {
  readonly reason?: Reason;
}

export abstract class ServiceError extends Error {
  readonly reason: Reason;

  constructor(message: string, reason: Reason, details: Details = {}) {
    super(message, details);
    this.reason = details.reason ?? reason;
  }
}

export function hasReason(error: unknown, reason: Reason): boolean {
  return error instanceof ServiceError && error.reason === reason;
}

/** The request is at fault. Nothing has been created or changed. */
export class UsageError extends ServiceError {
  override readonly name: string = "UsageError";

  constructor(message: string, details?: Details) {
    super(message, "Invalid", details);
  }
}

/** A usage error whose message is a list of diagnostics, each of which says where it is and that it is an error. */
export class InvalidInputError extends UsageError {
  override readonly name = "InvalidInputError";
  readonly diagnostics: readonly Diagnostic[];

  constructor(diagnostics: readonly Diagnostic[]) {
    super(diagnostics.map(formatDiagnostic).join("\n"));
    this.diagnostics = diagnostics;
  }
}

/** The request is sound, but something that it needs is missing, refuses or does not answer. */
export class UnavailableError extends ServiceError {
  override readonly name = "UnavailableError";

  constructor(message: string, details?: Details) {
    super(message, "ServiceUnavailable", details);
  }
}

export class ControllerConflictError extends UsageError {
  /** Names the controller that would drive the same runs. */
  readonly other: string;

  constructor(message: string, other: string) {
    super(message, { reason: "Conflict" });
    this.other = other;
  }
}
