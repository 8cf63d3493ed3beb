// The service prints nothing. What a person should know, short of an error, goes to callbacks of its caller.
import type { Diagnostic } from "./manifest/diagnostic.ts";
import { InvalidInputError } from "./service-errors.ts";

/** A diagnostic, if it concerns a place in a file. */
export type Remark = Diagnostic | { readonly severity: "notice" | "warning"; readonly message: string };

export type Report = (remark: Remark) => void;

/** Throws if any diagnostic is an error. Otherwise it reports them, as the warnings that they are. */
export function accept(diagnostics: readonly Diagnostic[], report: Report): void {
  if (diagnostics.some(({ severity }) => severity === "error")) throw new InvalidInputError(diagnostics);
  for (const diagnostic of diagnostics) report(diagnostic);
}
