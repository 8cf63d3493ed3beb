// Templates are judged with `templateDefaults` applied, and each problem is then traced to where it was written.
import { isDataList, memberAt, sizeOf } from "./data.ts";
import { MAX_DEFAULTED_CHARACTERS } from "./limits.ts";
import { applyTemplateDefaults } from "./merge.ts";
import type { Path } from "./problem.ts";
import { allTemplates, type Site } from "./rules/sites.ts";
import type { Step, Template } from "./schema/template.ts";
import type { WorkflowSpec } from "./schema/workflow.ts";

/** Reaches inline templates too. */
export function withDefaults(defaults: Template | undefined, template: Template): Template {
  if (!defaults) return template;
  const complete = <Call extends Step>(call: Call): Call =>
    call.inline ? { ...call, inline: withDefaults(defaults, call.inline) } : call;
  const { steps, dag } = template;
  return applyTemplateDefaults(defaults, {
    ...template,
    ...(steps && { steps: steps.map((group) => group.map(complete)) }),
    ...(dag && { dag: { ...dag, tasks: dag.tasks.map(complete) } }),
  });
}

/** Whether the defaults are small enough to be applied at all. */
export function checkDefaultsSize(site: Site<WorkflowSpec>): boolean {
  const spec = site.value;
  const count = spec.templateDefaults ? allTemplates(site).length : 0;
  if (sizeOf(spec.templateDefaults) * count <= MAX_DEFAULTED_CHARACTERS) return true;
  const message = `in each of ${count} templates, this adds up to more than the limit of ${MAX_DEFAULTED_CHARACTERS} characters`;
  site.at("templateDefaults").error(message);
  return false;
}

/** The spec as it runs, and a function that leads a path in it back to the spec as it was written. */
export function completeTemplates({ value: written, path: specPath }: Site<WorkflowSpec>): {
  spec: WorkflowSpec;
  toWritten: (path: Path) => Path;
} {
  const { templateDefaults: defaults, templates } = written;
  if (!defaults || !templates) return { spec: written, toWritten: (path) => path };
  const spec = { ...written, templates: templates.map((template) => withDefaults(defaults, template)) };
  const toWritten = (path: Path): Path => {
    const inSpec = path.slice(specPath.length);
    if (inSpec[0] !== "templates" || inSpec.length <= 2) return path;
    const own = retrace(spec, written, inSpec);
    if (own) return [...specPath, ...own];
    const depth = Math.max(2, inSpec.lastIndexOf("inline") + 1);
    const template = memberAt(spec, ...inSpec.slice(0, depth));
    const inherited = retrace(template, defaults, inSpec.slice(depth));
    return inherited ? [...specPath, "templateDefaults", ...inherited] : path;
  };
  return { spec, toWritten };
}

/** The path in `source` of what `path` names in `merged`, where merging may have moved the entries of a list. */
function retrace(merged: unknown, source: unknown, [part, ...rest]: Path): Path | undefined {
  if (part === undefined) return [];
  const entry = memberAt(merged, part);
  const own =
    isDataList(source) && !isSameEntry(memberAt(source, part), entry)
      ? source.findIndex((other) => isSameEntry(other, entry))
      : part;
  const counterpart = memberAt(source, own);
  const inner = counterpart === undefined ? undefined : retrace(entry, counterpart, rest);
  return inner && [own, ...inner];
}

function isSameEntry(one: unknown, other: unknown): boolean {
  return one !== undefined && ["name", "mountPath", "key"].every((key) => memberAt(one, key) === memberAt(other, key));
}
