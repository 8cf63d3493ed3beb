import { operandsOf, parseDepends } from "../../../expression/depends.ts";
import { attempt, ExpressionError } from "../../../expression/errors.ts";
import type { Findings } from "../findings.ts";
import { elide, type Path } from "../problem.ts";
import type { Dag, DagTask } from "../schema/template.ts";
import { didYouMean } from "../suggest.ts";
import { falseClaims, sortTopologically } from "./graph.ts";
import { isLoop, type Site, sitesIn } from "./sites.ts";
import { hasTag, type Reference } from "./tags.ts";

/** A tag in the task at index `from`, about the task at index `to`. */
export interface SiblingReference extends Reference {
  readonly from: number;
  readonly to: number;
}

/** How the tasks depend on each other, and whether each tag is about a task that will have ended. */
export function checkDag(findings: Findings, { value: dag, path }: Site<Dag>, references: SiblingReference[]): void {
  const tasks = sitesIn(dag.tasks, [...path, "tasks"]);
  if (tasks.length === 0) findings.error([...path, "tasks"], "must have at least one task");
  checkStyle(findings, tasks);

  const indexes = new Map(dag.tasks.map(({ name }, index) => [name, index]));
  const indexOf = (name: string, role: string, at: Path): number | undefined => {
    const index = indexes.get(name);
    const message = (): string => `${role} '${elide(name)}' not defined${didYouMean(name, indexes.keys())}`;
    if (index === undefined) findings.error(at, message, name);
    return index;
  };
  const targets = dag.target === undefined || hasTag(dag.target) ? [] : (dag.target.match(/\S+/g) ?? []);
  for (const target of targets) indexOf(target, "target", [...path, "target"]);

  const graph = tasks.map((task) =>
    dependenciesOf(findings, task).flatMap(({ value: name, path: at, needsItems }) => {
      const index = indexOf(name, "dependency", at);
      const dependency = index === undefined ? undefined : dag.tasks[index];
      if (needsItems && dependency && !isLoop(dependency)) {
        const condition = "an items-based condition such as .AnySucceeded or .AllFailed";
        findings.error(at, `dependency '${elide(name)}' uses ${condition} but does not contain any items`, name);
      }
      return index ?? [];
    }),
  );

  const nameAt = (index: number): string => dag.tasks[index]?.name ?? "";
  const sorted = sortTopologically(graph);
  if ("cycle" in sorted) {
    const cycle = elide(sorted.cycle.map(nameAt).join("->"));
    return findings.error([...path, "tasks", sorted.cycle[0] ?? 0], `dependency cycle detected: ${cycle}`);
  }
  const claims = references.map((reference) => ({ node: reference.from, ancestor: reference.to, reference }));
  for (const { reference } of falseClaims(graph, sorted.order, claims)) {
    reportMissingDependency(findings, reference, dag.tasks[reference.from], nameAt(reference.to), path.length + 2);
  }
}

/** Argo rejects this in an argument, and elsewhere finds out only if the task runs. */
function reportMissingDependency(
  findings: Findings,
  { name, path }: Reference,
  task: DagTask | undefined,
  dependency: string,
  taskDepth: number,
): void {
  const [field, list, index] = path.slice(taskDepth);
  const isArgument = field === "arguments" && (list === "parameters" || list === "artifacts");
  const argument = isArgument ? task?.arguments?.[list]?.[Number(index)] : undefined;
  const user = argument ? `${list === "parameters" ? "parameter" : "artifact"} '${argument.name}'` : `{{${name}}}`;
  findings.add(argument ? "error" : "warning", path, `missing dependency '${dependency}' for ${elide(user)}`, name);
}

function checkStyle(findings: Findings, tasks: Site<DagTask>[]): void {
  const usesDepends = tasks.some(({ value }) => value.depends !== undefined);
  const usesEither = usesDepends || tasks.some(({ value }) => value.dependencies?.length);
  for (const { value: task, path } of tasks) {
    if (usesEither && /^\d/.test(task.name)) {
      findings.error([...path, "name"], "name cannot begin with a digit when using either 'depends' or 'dependencies'");
    }
    if (usesDepends && task.dependencies?.length) {
      findings.error(
        [...path, "dependencies"],
        "cannot use both 'depends' and 'dependencies' in the same DAG template",
      );
    }
    if (usesDepends && task.continueOn) {
      const message = "cannot use 'continueOn' when using 'depends'. Instead use 'dep-task.Failed'/'dep-task.Errored'";
      findings.error([...path, "continueOn"], message);
    }
  }
}

/** A task's name, where another task depends on it. `needsItems` says that only a loop can give the result. */
type Dependency = Site<string> & { readonly needsItems?: boolean };

function dependenciesOf(findings: Findings, { value: { depends, dependencies }, path }: Site<DagTask>): Dependency[] {
  if (depends === undefined) return sitesIn(dependencies, [...path, "dependencies"]);
  const at = [...path, "depends"];
  const parsed = attempt(() => parseDepends(depends));
  if (parsed instanceof ExpressionError) {
    findings.error(at, parsed.message);
    return [];
  }
  return operandsOf(parsed).map(({ task, result }) => {
    return { value: task, path: at, needsItems: result === "AnySucceeded" || result === "AllFailed" };
  });
}
