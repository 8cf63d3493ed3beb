// Steps that have no node yet. They are read from the template of the group that they belong to.
import * as z from "zod";
import { namer } from "../../engine/scope/step-names.ts";
import { operandsOf, parseDepends } from "../../expression/depends.ts";
import { catchTemplateError, TemplateError } from "../../model/errors.ts";
import { executedSpec } from "../../model/run/spec.ts";
import { hasEnded, type NodeStatus, type StoredRun } from "../../model/run/stored-run.ts";
import type { Outline } from "./outline.ts";

const stepSchema = z.object({
  name: z.string(),
  depends: z.string().optional(),
  dependencies: z.array(z.string()).optional(),
});
const templateSchema = z.object({
  steps: z.array(z.array(stepSchema)).optional(),
  dag: z.object({ tasks: z.array(stepSchema), target: z.string().optional() }).optional(),
});
const specSchema = z.object({ templates: z.array(z.looseObject({ name: z.string().optional() })) });

export interface UpcomingStep {
  /** The name that its node will have. */
  readonly name: string;
  readonly displayName: string;
  readonly owner: NodeStatus;
  /** The names of the nodes that must end first, whether they exist or not. */
  readonly after: readonly string[];
}

function templateOf(run: StoredRun, { templateRef: ref, templateName, templateScope }: NodeStatus): unknown {
  const scope = ref ? `${ref.clusterScope ? "cluster" : "namespaced"}/${ref.name}` : templateScope;
  const imported = run.status?.storedTemplates?.[`${scope}/${ref?.template ?? templateName}`];
  if (imported !== undefined || templateName === undefined) return imported;
  return specSchema.safeParse(executedSpec(run)).data?.templates.find(({ name }) => name === templateName);
}

function dependenciesOf({ depends, dependencies = [] }: z.infer<typeof stepSchema>): string[] {
  if (!depends) return dependencies;
  const operands = catchTemplateError(() => operandsOf(parseDepends(depends)));
  return operands instanceof TemplateError ? [] : [...new Set(operands.map(({ task }) => task))];
}

function upcomingTasks(
  owner: NodeStatus,
  { tasks, target }: NonNullable<z.infer<typeof templateSchema>["dag"]>,
): UpcomingStep[] {
  const byName = new Map(tasks.map((task) => [task.name, dependenciesOf(task)]));
  const needed = new Set(target && !target.includes("{{") ? target.split(/\s+/) : byName.keys());
  for (const name of needed) for (const dependency of byName.get(name) ?? []) needed.add(dependency);
  const nodeName = (task: string): string => `${owner.name}.${task}`;
  return [...byName]
    .filter(([name]) => needed.has(name))
    .map(([name, after]) => ({ name: nodeName(name), displayName: name, owner, after: after.map(nodeName) }));
}

export function upcomingIn({ run, tree }: Outline, owner: NodeStatus): UpcomingStep[] {
  if ((owner.type !== "Steps" && owner.type !== "DAG") || owner.phase === "Succeeded") return [];
  const { steps = [], dag } = templateSchema.safeParse(templateOf(run, owner)).data ?? {};
  const named = namer(owner.stepNames);
  if (dag) return upcomingTasks(owner, { ...dag, tasks: dag.tasks.map(named) }).filter(({ name }) => !tree.named(name));
  return steps.flatMap((group, index) => {
    const groupNode = tree.named(`${owner.name}[${index}]`);
    if (groupNode && hasEnded(groupNode)) return [];
    // A loop in a steps template has nodes only for its items.
    const begun = new Set(groupNode && tree.membersOf(groupNode).map(({ displayName }) => displayName?.split("(")[0]));
    const after = index > 0 ? [`${owner.name}[${index - 1}]`] : [];
    return group
      .map(named)
      .filter(({ name }) => !begun.has(name))
      .map(({ name }) => ({ name: `${owner.name}[${index}].${name}`, displayName: name, owner, after }));
  });
}
