// The library prints nothing. What a person should know, short of an error, goes to its caller as a remark.
import type { Diagnostic } from "../model/manifest/diagnostic.ts";
import { InvalidInputError } from "./errors.ts";

/** A diagnostic, if it concerns a place in a file. */
export type Remark = Diagnostic | { readonly severity: "notice" | "warning"; readonly message: string };

export type Report = (remark: Remark) => void;

/** Throws if any diagnostic is an error. Otherwise it reports them, as the warnings that they are. */
export function accept(diagnostics: readonly Diagnostic[], report: Report): void {
  if (diagnostics.some(({ severity }) => severity === "error")) throw new InvalidInputError(diagnostics);
  for (const diagnostic of diagnostics) report(diagnostic);
}
