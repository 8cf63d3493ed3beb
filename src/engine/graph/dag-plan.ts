// The shape of a DAG, worked out once for each template.
import { type Depends, operandsOf, parseDepends } from "../../expression/depends.ts";
import { TemplateError } from "../../model/errors.ts";
import { elide } from "../../model/manifest/problem.ts";
import { sortTopologically } from "../../model/manifest/rules/graph.ts";
import type { Dag, DagTask } from "../../model/manifest/schema/template.ts";
import { memoizeWeakly } from "../../util/memoize.ts";

export interface PlannedTask {
  readonly task: DagTask;
  /** Unset for a task that lists `dependencies`. */
  readonly depends: Depends | undefined;
  readonly dependencies: PlannedTask[];
  readonly dependents: PlannedTask[];
}

export type DagPlan = ReadonlyMap<string, PlannedTask>;

export const planOf = memoizeWeakly((dag: Dag): DagPlan => {
  const plan = new Map<string, PlannedTask>();
  for (const task of dag.tasks) {
    const depends = task.depends === undefined ? undefined : parseDepends(task.depends);
    plan.set(task.name, { task, depends, dependencies: [], dependents: [] });
  }
  for (const planned of plan.values()) {
    const names = planned.depends ? operandsOf(planned.depends).map(({ task }) => task) : planned.task.dependencies;
    for (const name of new Set(names)) {
      const dependency = taskNamed(plan, name, "dependency");
      planned.dependencies.push(dependency);
      dependency.dependents.push(planned);
    }
  }
  refuseCycle([...plan.values()]);
  return plan;
});

/** The manifest does not show one that goes through a tag. */
function refuseCycle(tasks: readonly PlannedTask[]): void {
  const indexes = new Map(tasks.map((planned, index) => [planned, index]));
  const sorted = sortTopologically(
    tasks.map(({ dependencies }) => dependencies.flatMap((each) => indexes.get(each) ?? [])),
  );
  if ("order" in sorted) return;
  const names = sorted.cycle.map((index) => tasks[index]?.task.name);
  throw new TemplateError(`dependency cycle detected: ${elide(names.join("->"))}`);
}

function taskNamed(plan: DagPlan, name: string, role: string): PlannedTask {
  const planned = plan.get(name);
  if (!planned) throw new TemplateError(`${role} '${name}' not defined`);
  return planned;
}

/** The tasks that decide the outcome: those that `target` lists, or else every leaf in name order. */
export function targetsOf(plan: DagPlan, target: string): PlannedTask[] {
  const listed = target.split(/\s+/).filter(Boolean);
  const leaves = (): string[] => [...plan].flatMap(([name, { dependents }]) => (dependents.length > 0 ? [] : name));
  return (listed.length > 0 ? listed : leaves().sort()).map((name) => taskNamed(plan, name, "target"));
}

export function withAncestors(tasks: readonly PlannedTask[]): ReadonlySet<PlannedTask> {
  const needed = new Set(tasks);
  for (const { dependencies } of needed) for (const dependency of dependencies) needed.add(dependency);
  return needed;
}
