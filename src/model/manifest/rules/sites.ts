// The templates of a spec and the calls in them, each with its place in the document.
import type { Findings } from "../findings.ts";
import type { Path } from "../problem.ts";
import type { DagTask, Template } from "../schema/template.ts";
import type { WorkflowSpec } from "../schema/workflow.ts";

export interface Site<T> {
  readonly value: T;
  readonly path: Path;
}

/** What every rule may know about the spec that it is checking. */
export interface SpecContext {
  readonly findings: Findings;
  readonly spec: WorkflowSpec;
  readonly templates: ReadonlyMap<string, Template>;
  /** The spec's volumes and claims. Undefined where the workflow that runs the templates may bring more. */
  readonly volumeNames: ReadonlySet<string> | undefined;
  /** Whether this is a workflow template, which some other workflow completes. */
  readonly isReusable: boolean;
}

export const POD_TYPES = ["container", "script", "containerSet", "resource", "data"] as const;
export const GROUP_TYPES = ["steps", "dag"] as const;
export const LEAF_TYPES = [...POD_TYPES, "suspend", "http", "plugin"] as const;
export const TEMPLATE_TYPES = [...GROUP_TYPES, ...LEAF_TYPES] as const;
export type TemplateType = (typeof TEMPLATE_TYPES)[number];

export function hasType(template: Template, types: readonly TemplateType[]): boolean {
  return types.some((type) => template[type] !== undefined);
}

export function typeOf(template: Template): TemplateType | undefined {
  return TEMPLATE_TYPES.find((type) => template[type] !== undefined);
}

export function sitesIn<T>(list: readonly T[] | undefined, path: Path): Site<T>[] {
  return (list ?? []).map((value, index) => ({ value, path: [...path, index] }));
}

/** A template's steps or tasks. A step is a task with no dependencies. */
export function callsOf({ value, path }: Site<Template>): Site<DagTask>[] {
  const steps = (value.steps ?? []).flatMap((group, index) => sitesIn(group, [...path, "steps", index]));
  return [...steps, ...sitesIn(value.dag?.tasks, [...path, "dag", "tasks"])];
}

/** Inline templates included. */
export function allTemplates(spec: WorkflowSpec, specPath: Path): Site<Template>[] {
  return withInlineTemplates(sitesIn(spec.templates, [...specPath, "templates"]));
}

/** Every template as it is written, which `templateDefaults` is too. */
export function writtenTemplates(spec: WorkflowSpec, specPath: Path): Site<Template>[] {
  const { templateDefaults: value } = spec;
  return [...(value ? [{ value, path: [...specPath, "templateDefaults"] }] : []), ...allTemplates(spec, specPath)];
}

export function withInlineTemplates(outermost: readonly Site<Template>[]): Site<Template>[] {
  const sites = [...outermost];
  for (const site of sites) {
    for (const { value, path } of callsOf(site)) {
      if (value.inline) sites.push({ value: value.inline, path: [...path, "inline"] });
    }
  }
  return sites;
}

/** An empty `withItems` is no loop: the step runs once. */
export function isLoop({ withItems, withParam, withSequence }: DagTask): boolean {
  return (withItems?.length ?? 0) > 0 || withParam !== undefined || withSequence !== undefined;
}

export function importsTemplates(spec: WorkflowSpec, templates: readonly Template[]): boolean {
  const calls = templates.flatMap(({ steps, dag }) => steps?.flat() ?? dag?.tasks ?? []);
  const hooks = [spec, ...calls].flatMap((owner) => Object.values(owner.hooks ?? {}));
  return [...calls, ...hooks].some(({ templateRef }) => templateRef !== undefined);
}
