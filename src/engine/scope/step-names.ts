// Tags in the names and dependencies of steps. They are replaced once, when their template begins.
import type { Scope } from "../../expression/scope.ts";
import { TemplateError } from "../../model/errors.ts";
import { nameFault, NODE_NAME } from "../../model/manifest/rules/names.ts";
import { hasTag } from "../../model/manifest/rules/tags.ts";
import type { DagTask, Template } from "../../model/manifest/schema/template.ts";
import type { StepNames } from "../../model/run/evaluated.ts";
import { memoizeWeakly } from "../../util/memoize.ts";
import { resolveText } from "./resolve.ts";

type Named = Pick<DagTask, "name" | "depends" | "dependencies">;

function stepsOf({ steps = [], dag }: Template): readonly DagTask[] {
  return dag?.tasks ?? steps.flat();
}

const taggedTextsOf = memoizeWeakly((template: Template): readonly string[] => {
  const texts = stepsOf(template).flatMap(({ name, depends = "", dependencies = [] }) => [name, depends, dependencies]);
  return [...new Set(texts.flat().filter(hasTag))];
});

/** Undefined if there are no such tags. What is `recorded` is not evaluated again. */
export function evaluateStepNames(template: Template, scope: Scope, recorded: StepNames = []): StepNames | undefined {
  const texts = taggedTextsOf(template);
  if (texts.length === 0) return undefined;
  const known = new Map(recorded.map((each) => [each.written, each]));
  if (texts.every((written) => known.has(written))) return recorded;
  return texts.map((written) => known.get(written) ?? { written, value: resolveText(written, scope).value });
}

/** Gives a step its name and its dependencies as they came out. */
export function namer(names: StepNames = []): <Step extends Named>(step: Step) => Step {
  const values = new Map(names.map(({ written, value }) => [written, value]));
  const valueOf = (written: string): string => values.get(written) ?? written;
  return (step) => ({
    ...step,
    name: valueOf(step.name),
    depends: (step.depends && valueOf(step.depends)) || undefined,
    dependencies: step.dependencies?.map(valueOf),
  });
}

export function withStepNames(template: Template, names: StepNames | undefined): Template {
  if (!names) return template;
  const { steps, dag } = template;
  const named = namer(names);
  return {
    ...template,
    steps: steps?.map((group) => group.map(named)),
    dag: dag && { ...dag, tasks: dag.tasks.map(named) },
  };
}

/** A node is found by its name, so one that came from a tag is held to the rules of the others. */
export function checkStepNames(template: Template): void {
  const seen = new Set<string>();
  for (const { name } of stepsOf(template)) {
    const fault = seen.has(name) ? `'${name}' is not unique` : nameFault(name, NODE_NAME);
    if (fault) throw new TemplateError(`${template.dag ? "task" : "step"} name ${fault}`);
    seen.add(name);
  }
}
