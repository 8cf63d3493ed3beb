// The service prints nothing. What a person should know, short of an error, goes to callbacks of its caller.
import type { Pod } from "./children/child.ts";
import type { Diagnostic } from "./manifest/diagnostic.ts";
import type { StoredRun } from "./run/stored-run.ts";
import { InvalidInputError, UsageError } from "./service-errors.ts";

/** A diagnostic, if it concerns a place in a file. */
export type Remark = Diagnostic | { readonly severity: "notice" | "warning"; readonly message: string };

export type Report = (remark: Remark) => void;

/** Throws if any diagnostic is an error. Otherwise it reports them as warnings, unless they are silenced. */
export function accept(diagnostics: readonly Diagnostic[], report: Report): void {
  if (diagnostics.some(({ severity }) => severity === "error")) throw new InvalidInputError(diagnostics);
  for (const diagnostic of diagnostics) if (!diagnostic.isSilenced) report(diagnostic);
}

/** Hears what goes on in a local run that this process drives. */
export interface Follower {
  readonly onOutput: (pod: Pod, stream: "stdout" | "stderr", chunk: Buffer) => void;
  readonly onProgress: (run: StoredRun, changedKeys: Iterable<string>) => void;
  readonly onEnd: (run: StoredRun) => void;
}

export interface Feedback {
  readonly report: Report;
  /** A line about work under way. A `result` is what was asked for, and the rest is commentary. */
  readonly say: (tone: "result" | "info" | "progress" | "caution", text: string) => void;
  /** Rejects unless a person agrees. `withoutPerson` is the error where nobody can be asked. */
  readonly confirm: (question: string, withoutPerson: string) => Promise<void>;
  /** Called when this process takes over an earlier run, with the ID `id`, to run its teardowns. */
  readonly followTeardowns?: (run: StoredRun, id: string) => Promise<Follower>;
}

/** For a caller with nobody watching. */
export const UNATTENDED: Feedback = {
  report: () => {},
  say: () => {},
  confirm: (_, withoutPerson) => Promise.reject(new UsageError(withoutPerson)),
};
