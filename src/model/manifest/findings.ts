import { MAX_PROBLEMS } from "./limits.ts";
import type { Path, Problem } from "./problem.ts";

/** A function where the message is costly, as one with a suggestion is: past the limit it is never called. */
export type Message = string | (() => string);

/** Collects the problems of one document, up to a limit for each sort, so that no sort can crowd out another. */
export class Findings {
  readonly problems: Problem[] = [];
  readonly #counts = { error: 0, warning: 0, refusal: 0 };

  get hasErrors(): boolean {
    return this.#counts.error + this.#counts.refusal > 0;
  }

  error(path: Path, message: Message, culprit?: string): void {
    this.add("error", path, message, culprit);
  }

  warn(path: Path, message: Message, culprit?: string): void {
    this.add("warning", path, message, culprit);
  }

  /** `feature` is the name in the manual, and `instance` the part of it that was met. */
  refuse(path: Path, feature: string, culprit?: string, instance = feature): void {
    const index = this.problems.length;
    this.add("refusal", path, `Wakeless does not support ${instance}`, culprit);
    const added = this.problems[index];
    if (added) added.feature = feature;
  }

  /** Gives the problems from the index `start` on another path, and drops those that then repeat an earlier one. */
  move(relocate: (path: Path) => Path, start = 0): void {
    const moved = this.problems.splice(start).map((problem) => ({ ...problem, path: relocate(problem.path) }));
    this.problems.push(...new Map(moved.map((problem) => [JSON.stringify(problem), problem])).values());
  }

  add(sort: "error" | "warning" | "refusal", path: Path, message: Message, culprit?: string): void {
    if (++this.#counts[sort] > MAX_PROBLEMS) return;
    this.problems.push({
      severity: sort === "warning" ? "warning" : "error",
      path,
      message: typeof message === "string" ? message : message(),
      ...(culprit !== undefined && { culprit }),
      ...(sort === "refusal" && { unsupported: true }),
    });
  }
}
