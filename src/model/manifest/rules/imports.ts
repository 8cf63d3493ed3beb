// The calls that reach into another object: steps, tasks, hooks and teardowns with a `templateRef`.
import { elide } from "../problem.ts";
import type { Arguments } from "../schema/parameters.ts";
import type { Hook, Step, Template } from "../schema/template.ts";
import type { WorkflowSpec } from "../schema/workflow.ts";
import { hasArguments } from "./calls.ts";
import { allTemplates, callsOf, ifSet, type Site, teardownCallOf } from "./sites.ts";
import { hasTag } from "./tags.ts";

export interface SourceRef {
  readonly kind: "WorkflowTemplate" | "ClusterWorkflowTemplate";
  readonly name: string;
}

export interface Call {
  readonly site: Site<Hook>;
  /** What the template is given, which for a workflow's hook may be the workflow's own arguments. */
  readonly given: Arguments | undefined;
  /** What an input with no value amounts to. A step's hook may never fire. */
  readonly unsupplied: "error" | "warning";
  /** Whether it may be left out although nothing goes wrong. */
  readonly isConditional: boolean;
}

/** The object that a `templateRef` or a `workflowTemplateRef` names, unless that shows only at run time. */
export function sourceOf(ref: WorkflowSpec["workflowTemplateRef"]): SourceRef | undefined {
  if (!ref?.name || hasTag(ref.name)) return undefined;
  return { kind: ref.clusterScope ? "ClusterWorkflowTemplate" : "WorkflowTemplate", name: ref.name };
}

export function describeSource({ kind, name }: SourceRef): string {
  return `${kind} "${elide(name)}"`;
}

export function everyCall(spec: Site<WorkflowSpec>): Call[] {
  return [...handlersOfSpec(spec), ...allTemplates(spec).flatMap(callsOfTemplate)];
}

export function handlersOfSpec(spec: Site<WorkflowSpec>): Call[] {
  return handlersOf(spec, spec.value.arguments, "error");
}

/** Steps, tasks, their handlers and the teardown, but not those within inline templates. */
export function callsOfTemplate(template: Site<Template>): Call[] {
  const direct = (site: Site<Hook>, isConditional: boolean): Call => ({
    site,
    given: site.value.arguments,
    unsupplied: "error",
    isConditional,
  });
  const steps = callsOf(template).flatMap((site) => {
    const { when, depends = "" } = site.value;
    const isConditional = (when ?? template.value.dag?.target) !== undefined || /!|\.(?!Succeeded)/.test(depends);
    return [direct(site, isConditional), ...handlersOf(site, undefined, "warning")];
  });
  return [...steps, ...teardownCallOf(template).map((site) => direct(site, false))];
}

function handlersOf(
  owner: Site<Pick<Step, "onExit" | "hooks">>,
  inherited: Arguments | undefined,
  unsupplied: Call["unsupplied"],
): Call[] {
  const hooks = owner.at("hooks").entries();
  const onExit = ifSet(owner.at("onExit")).map((name): Site<Hook> => name.holding({ template: name.value }));
  return [...hooks.map(([, hook]) => hook), ...onExit].map((site) => ({
    site,
    given: hasArguments(site.value) ? site.value.arguments : inherited,
    unsupplied,
    isConditional: site.value.expression !== undefined,
  }));
}
