import { type Diagnostic, formatDiagnostic } from "../model/manifest/diagnostic.ts";

/** Bad input or usage. Nothing has been created or changed. */
export class UsageError extends Error {
  override readonly name: string = "UsageError";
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

/** The request is sound, but something that it needs is missing or does not answer. */
export class UnavailableError extends Error {
  override readonly name = "UnavailableError";
}
