import { append } from "../../util/lists.ts";
import { MAX_PROBLEMS } from "./limits.ts";
import { isError, type Path, type Problem, type Rule, tolerated } from "./problem.ts";

/** A function where the message is costly, as one with a suggestion is: past the limit it is never called. */
export type Message = string | (() => string);

/** What is `tolerated` is a mistake that keeps no run from starting. */
export type Sort = "error" | "warning" | "refusal" | "tolerated";

export type Place = Pick<Problem, "path" | "rule" | "culprit">;

/** Collects the problems of one document, up to a limit for each sort, so that no sort can crowd out another. */
export class Findings {
  readonly problems: Problem[] = [];
  readonly #counts = { error: 0, warning: 0, refusal: 0, tolerated: 0 };
  /** The errors past the limit, of which one may be all that stops a run. */
  #unlisted: (Place & { readonly describe: () => Problem })[] = [];

  get hasErrors(): boolean {
    return this.problems.some(isError);
  }

  error(path: Path, message: Message, culprit?: string): void {
    this.add("error", { path, culprit }, message);
  }

  warn(path: Path, message: Message, culprit?: string): void {
    this.add("warning", { path, culprit }, message);
  }

  /** `feature` is the name in the manual, and `instance` the part of it that was met. */
  refuse(path: Path, feature: string, culprit?: string, instance = feature): void {
    const index = this.problems.length;
    this.add("refusal", { path, culprit }, `Wakeless does not support ${instance}`);
    const added = this.problems[index];
    if (added) added.feature = feature;
  }

  /** Gives the problems from the index `start` on another path, and drops those that then repeat an earlier one. */
  move(relocate: (path: Path) => Path, start = 0): void {
    const moved = this.problems.splice(start).map((problem) => ({ ...problem, path: relocate(problem.path) }));
    const distinct = new Map(moved.map((problem) => [JSON.stringify(problem), problem]));
    for (const error of moved.filter(isError)) distinct.delete(JSON.stringify(tolerated(error)));
    this.problems.push(...distinct.values());
  }

  add(sort: Sort, place: Place, message: Message): void {
    const { path, rule, culprit } = place;
    const describe = (): Problem => ({
      severity: sort === "warning" ? "warning" : "error",
      path,
      message: typeof message === "string" ? message : message(),
      ...(rule !== undefined && { rule }),
      ...(culprit !== undefined && { culprit }),
      ...(sort === "refusal" && { unsupported: true, rule: "unsupported" satisfies Rule }),
    });
    if (++this.#counts[sort] <= MAX_PROBLEMS)
      this.problems.push(sort === "tolerated" ? tolerated(describe()) : describe());
    else if (sort === "error" || sort === "refusal") this.#unlisted.push({ ...place, describe });
  }

  /** Lets the errors at these places pass. */
  tolerate(isHarmless: (place: Place) => boolean): void {
    for (const [index, problem] of this.problems.entries()) {
      if (isError(problem) && isHarmless(problem)) this.problems[index] = tolerated(problem);
    }
    this.#unlisted = this.#unlisted.filter((place) => !isHarmless(place));
    const next = this.hasErrors ? undefined : this.#unlisted.shift();
    if (next) this.problems.push(next.describe());
  }

  /** Every key that has an error is there, with one of them at least. */
  errorsBy<Key>(keyOf: (path: Path) => Key): Map<Key, Problem[]> {
    const errors = new Map<Key, Problem[]>();
    for (const problem of this.problems.filter(isError)) append(errors, keyOf(problem.path), problem);
    for (const { path } of this.#unlisted) {
      // Its own message may be too costly, for one in each of thousands of templates.
      if (!errors.has(keyOf(path))) append(errors, keyOf(path), { severity: "error", path, message: "is invalid" });
    }
    return errors;
  }
}
