import { operandsOf, parseDepends } from "../../../expression/depends.ts";
import { attempt, ExpressionError } from "../../../expression/errors.ts";
import { elide } from "../problem.ts";
import type { Dag, DagTask } from "../schema/template.ts";
import { didYouMean } from "../suggest.ts";
import { falseClaims, sortTopologically } from "./graph.ts";
import { isLoop, type Site } from "./sites.ts";
import { hasTag, mayBecome, type Reference } from "./tags.ts";

/** A tag in the task at index `from`, about the task at index `to`. */
export interface SiblingReference {
  readonly tag: Reference;
  readonly from: number;
  readonly to: number;
}

/** How the tasks depend on each other, and whether each tag is about a task that will have ended. */
export function checkDag(dag: Site<Dag | undefined>, references: SiblingReference[]): void {
  const tasks = dag.at("tasks").items();
  if (tasks.length === 0) dag.at("tasks").error("must have at least one task");
  checkStyle(tasks);

  const indexes = new Map(tasks.map(({ value }, index) => [value.name, index]));
  const taggedNames = [...indexes.keys()].filter(hasTag);
  const target = dag.at("target");
  const targets = target.value === undefined || hasTag(target.value) ? [] : (target.value.match(/\S+/g) ?? []);
  const indexOf = (site: Site<string>, role: string): number | undefined => {
    const name = site.value;
    const message = (): string => `${role} '${elide(name)}' not defined${didYouMean(name, indexes.keys())}`;
    const mayExist = indexes.has(name) || hasTag(name) || taggedNames.some((written) => mayBecome(written, name));
    if (!mayExist) site.error(message, name);
    return indexes.get(name);
  };
  for (const name of targets) indexOf(target.holding(name), "target");

  const graph = tasks.map((task) =>
    dependenciesOf(task).flatMap(({ name, needsItems }) => {
      const index = indexOf(name, "dependency");
      const dependency = index === undefined ? undefined : tasks[index];
      if (needsItems && dependency && !isLoop(dependency.value)) {
        const condition = "an items-based condition such as .AnySucceeded or .AllFailed";
        name.error(`dependency '${elide(name.value)}' uses ${condition} but does not contain any items`, name.value);
      }
      return index ?? [];
    }),
  );
  const order = checkAcyclic(tasks, graph);
  // With a tag in the graph, what comes before a task shows only at run time.
  const isTagged = ({ value }: Site<DagTask>): boolean =>
    [value.depends ?? "", ...(value.dependencies ?? [])].some(hasTag);
  if (!order || taggedNames.length > 0 || tasks.some(isTagged)) return;

  const claims = references.map(({ tag, from, to }) => ({ node: from, ancestor: to, tag }));
  for (const { tag, node, ancestor } of falseClaims(graph, order, claims)) {
    reportMissingDependency(tag, tasks[node], tasks[ancestor]?.value.name ?? "");
  }
}

/** Returns the members' indexes in the order of their dependencies, unless those form a cycle. */
export function checkAcyclic(members: readonly Site<{ name: string }>[], graph: number[][]): number[] | undefined {
  const sorted = sortTopologically(graph);
  if ("order" in sorted) return sorted.order;
  const cycle = sorted.cycle.flatMap((index) => members[index] ?? []);
  cycle[0]?.error(`dependency cycle detected: ${elide(cycle.map(({ value }) => value.name).join("->"))}`);
  return undefined;
}

/** Argo rejects this at the start of an argument, and elsewhere finds out only if the task runs and reads it. */
function reportMissingDependency(tag: Reference, task: Site<DagTask> | undefined, dependency: string): void {
  const [field, list, index] = tag.path.slice(task?.path.length);
  const isArgument = field === "arguments" && (list === "parameters" || list === "artifacts");
  const argument = isArgument ? task?.value.arguments?.[list]?.[Number(index)] : undefined;
  const user = argument ? `${list === "parameters" ? "parameter" : "artifact"} '${argument.name}'` : `{{${tag.value}}}`;
  const isCertain = task?.value.when === undefined && !task?.value.templateRef;
  const isRejected = /"(?:value|from)":"\{\{tasks\./.test(JSON.stringify(argument ?? null));
  const sort = !argument ? "warning" : isCertain || isRejected ? "error" : "tolerated";
  tag.under("dependency").report(sort, `missing dependency '${dependency}' for ${elide(user)}`, tag.value);
}

function checkStyle(tasks: Site<DagTask>[]): void {
  const usesDepends = tasks.some(({ value }) => value.depends !== undefined);
  const usesEither = usesDepends || tasks.some(({ value }) => value.dependencies?.length);
  for (const task of tasks) {
    if (usesEither && /^\d/.test(task.value.name)) {
      task
        .at("name")
        .under("invalid-name")
        .error("name cannot begin with a digit when using either 'depends' or 'dependencies'");
    }
    if (usesDepends && task.value.dependencies?.length) {
      task.at("dependencies").error("cannot use both 'depends' and 'dependencies' in the same DAG template");
    }
    if (usesDepends && task.value.continueOn) {
      const message = "cannot use 'continueOn' when using 'depends'. Instead use 'dep-task.Failed'/'dep-task.Errored'";
      task.at("continueOn").error(message);
    }
  }
}

/** `needsItems` says that only a loop can give the result that is asked for. */
function dependenciesOf(task: Site<DagTask>): { name: Site<string>; needsItems?: boolean }[] {
  const [depends, listed] = [task.at("depends"), task.at("dependencies").items()];
  const text = depends.value;
  if (text === undefined) return listed.map((name) => ({ name }));
  if (hasTag(text)) return [];
  const parsed = attempt(() => parseDepends(text));
  if (parsed instanceof ExpressionError) {
    depends.error(parsed.message);
    return [];
  }
  return operandsOf(parsed).map(({ task: name, result }) => {
    return { name: depends.holding(name), needsItems: result === "AnySucceeded" || result === "AllFailed" };
  });
}
