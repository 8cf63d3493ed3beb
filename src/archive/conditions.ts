// A query about runs as SQL. Every value travels as a parameter.
import type { LabelSelector } from "../model/manifest/schema/kubernetes.ts";
import { requirementsOf } from "../model/manifest/selector.ts";
import type { NameFilter, RunQuery } from "../model/run/query.ts";

export class Conditions {
  readonly values: unknown[] = [];
  readonly #clauses: string[] = [];

  /** Each `?` takes the next value. The clause is left out if the first is undefined. */
  and(clause: string, ...values: unknown[]): this {
    if (values[0] !== undefined)
      this.#clauses.push(clause.replaceAll("?", () => `$${this.values.push(values.shift())}`));
    return this;
  }

  get sql(): string {
    return this.#clauses.join(" AND ");
  }
}

const NAME_CLAUSES: Record<NameFilter, string> = {
  Exact: "name = ?",
  Contains: "strpos(name, ?) > 0",
  Prefix: "starts_with(name, ?)",
  NotEquals: "name <> ?",
};

export function labelTerms(labels: Readonly<Record<string, string>> = {}): string[] {
  return Object.entries(labels).flatMap(([key, value]) => [key, `${key}=${value}`]);
}

function dateOf(timeMs: number | undefined): Date | undefined {
  return timeMs === undefined ? undefined : new Date(timeMs);
}

function isPositive(operator: string): boolean {
  return operator === "In" || operator === "Exists";
}

/** Whether the labels' index can find its runs. */
export function needsLabel({ selector }: RunQuery): boolean {
  return requirementsOf(selector).some(({ operator }) => isPositive(operator));
}

function addSelector(conditions: Conditions, selector: LabelSelector | undefined): void {
  for (const { key, operator, values } of requirementsOf(selector)) {
    const terms = values?.map((value) => `${key}=${value}`) ?? [key];
    conditions.and(isPositive(operator) ? "labels && ?" : "NOT labels && ?", terms);
  }
}

/** It agrees with `matchesQuery`. */
export function addQuery(conditions: Conditions, query: RunQuery): Conditions {
  const { name, after } = query;
  addSelector(conditions, query.selector);
  return conditions
    .and("namespace = ?", query.namespace)
    .and("namespace <> ?", query.exceptNamespace)
    .and(NAME_CLAUSES[name?.filter ?? "Exact"], name?.text)
    .and("created_at >= ?", dateOf(query.createdAfter))
    .and("started_at >= ?", dateOf(query.startedAfter))
    .and("started_at <= ?", dateOf(query.startedBefore))
    .and("finished_at <= ?", dateOf(query.finishedBefore))
    .and("(created_at, uid) < (?, ?)", dateOf(after?.createdAt), after?.uid);
}
