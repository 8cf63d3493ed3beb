// The templates that a run can call: its own, and those from other objects, of which it stores a copy.
import type { Scope } from "../../expression/scope.ts";
import type { ObjectRef } from "../../model/effects.ts";
import { catchTemplateError, TemplateError } from "../../model/errors.ts";
import { withoutOurs } from "../../model/keys.ts";
import { shorten } from "../../model/limits.ts";
import { annotateTemplate } from "../../model/manifest/annotate-additions.ts";
import { isDataMap } from "../../model/manifest/data.ts";
import { withDefaults } from "../../model/manifest/defaults.ts";
import { describeProblem, isError, type Problem } from "../../model/manifest/problem.ts";
import { readStoredTemplate, readTemplateSource } from "../../model/manifest/reuse.ts";
import {
  callsOfTemplate,
  describeSource,
  everyCall,
  sourceOf,
  type SourceRef,
} from "../../model/manifest/rules/imports.ts";
import { Site, withInlineTemplates } from "../../model/manifest/rules/sites.ts";
import { hasTag } from "../../model/manifest/rules/tags.ts";
import type { Step, Template } from "../../model/manifest/schema/template.ts";
import type { WorkflowSpec } from "../../model/manifest/schema/workflow.ts";
import { usageOf, USE } from "../../model/manifest/usage.ts";
import type { NodeStatus } from "../../model/run/stored-run.ts";
import { memoizeWeakly } from "../../util/memoize.ts";
import type { Find } from "../state/object-reader.ts";
import type { RunRecord } from "../state/record.ts";
import { resolveFully } from "./resolve.ts";

export type Target = Pick<Step, "template" | "templateRef" | "inline">;

export interface Callee {
  /** With `templateDefaults` applied. */
  readonly template: Template;
  /** The object in which its own calls are looked up. Unset is the workflow. */
  readonly source: SourceRef | undefined;
}

/** What a call means, with its tags replaced. Once it has a node, that is whatever the node says. */
export function resolveTarget({ template, templateRef, inline }: Target, scope: Scope, node?: NodeStatus): Target {
  if (!namesWithTags({ template, templateRef })) return { template, templateRef, inline };
  const isChosen = node && node.type !== "Skipped" && (node.templateName ?? node.templateRef) !== undefined;
  if (isChosen) return { template: node.templateName, templateRef: node.templateRef };
  return resolveFully({ template, templateRef }, scope);
}

function namesWithTags({ template, templateRef }: Target): boolean {
  return [template, templateRef?.name, templateRef?.template].some((name) => name !== undefined && hasTag(name));
}

export class Templates {
  readonly #record: RunRecord;
  readonly #spec: WorkflowSpec;
  readonly #own: ReadonlyMap<string, Template>;
  /** Plans are cached by a template's identity, so each is completed once. */
  readonly #completed = new Map<string, Template>();

  constructor(record: RunRecord, spec: WorkflowSpec) {
    this.#record = record;
    this.#spec = spec;
    this.#own = new Map(spec.templates?.map((template) => [template.name ?? "", template]));
  }

  /** `target` has no tags, and `within` is the object in which the call stands. */
  find(target: Target, within: SourceRef | undefined, findSource: FindSource): Callee {
    if (target.inline) return { template: target.inline, source: within };
    const ref = target.templateRef;
    const source = ref ? sourceOf(ref) : within;
    if (ref && !source) throw new TemplateError(`templateRef.name '${ref.name}' names no object`);
    const name = (ref ? ref.template : target.template) ?? "";
    return { template: this.#named(name, source, findSource), source };
  }

  /** The callee and all that it may call. Undefined if a tag decides that. */
  reachableFrom(callee: Callee, findSource: FindSource): Template[] | undefined {
    const reached = new Map([[callee.template, callee.source]]);
    // A map's iterator also visits what is added meanwhile.
    for (const [template, within] of reached) {
      for (const { site } of callsOfTemplate(new Site(template))) {
        const target: Target = site.value;
        if (namesWithTags(target)) return undefined;
        const found = this.find(target, within, findSource);
        reached.set(found.template, found.source);
      }
    }
    return [...reached.keys()];
  }

  /** Stores all that can be known to be needed, so that a later change to those objects does not reach this run. */
  importAll(findSource: FindSource): void {
    const useOf = usageOf(this.#spec);
    const used = { ...this.#spec, templates: this.#spec.templates?.filter((each) => useOf(each) !== USE.none) };
    const calls: { call: Target; within?: SourceRef }[] = everyCall(new Site(used)).map(({ site }) => ({
      call: site.value,
    }));
    const seen = new Set<Template>();
    for (const { call, within } of calls) {
      const source = call.templateRef ? sourceOf(call.templateRef) : within;
      const name = call.templateRef ? call.templateRef.template : call.template;
      if (!source || !name || hasTag(name)) continue;
      // One that cannot be had is an error if it is called.
      const template = catchTemplateError(() => this.#named(name, source, findSource));
      if (template instanceof TemplateError || seen.has(template)) continue;
      seen.add(template);
      const inner = withInlineTemplates([new Site(template)]).flatMap(callsOfTemplate);
      for (const { site } of inner) calls.push({ call: site.value, within: source });
    }
  }

  #named(name: string, source: SourceRef | undefined, findSource: FindSource): Template {
    const key = `${source ? scopeNameOf(source) : "local"}/${name}`;
    let template = this.#completed.get(key);
    if (template) return template;
    const written = source ? this.#imported(key, name, source, findSource) : this.#own.get(name);
    if (!written) throw new TemplateError(`template name '${name}' undefined`);
    refuseFaulty(written, `template '${name}'`);
    this.#completed.set(key, (template = withDefaults(this.#spec.templateDefaults, written)));
    return template;
  }

  #imported(key: string, name: string, source: SourceRef, findSource: FindSource): Template {
    const { storedTemplates } = this.#record.status;
    const stored = storedTemplates?.[key];
    if (stored !== undefined) {
      const template = readStoredTemplate(stored);
      if (!template) throw new TemplateError(`status.storedTemplates has an invalid copy of ${key}`);
      return template;
    }
    const spec = findSource(source);
    const written = spec?.templates?.find((candidate) => candidate.name === name);
    if (!written) {
      const why = spec ? `${describeSource(source)} has no such template` : `there is no ${describeSource(source)}`;
      throw new TemplateError(`template reference ${source.name}.${name} not found: ${why}`);
    }
    refuseFaulty(written, `template '${name}' of ${describeSource(source)}`);
    const template = withPodMetadata(written, spec?.podMetadata);
    this.#record.update({ storedTemplates: { ...storedTemplates, [key]: annotateTemplate(template) } });
    return template;
  }
}

function refuseFaulty({ faults }: Template, title: string): void {
  if (faults) throw invalidError(title, faults);
}

export function invalidError(title: string, problems: readonly Problem[]): TemplateError {
  return new TemplateError(shorten(`${title} is invalid: ${problems.filter(isError).map(describeProblem).join("; ")}`));
}

/** Of all the settings of the object that holds a template, only this one comes along with it. */
function withPodMetadata(template: Template, shared: WorkflowSpec["podMetadata"]): Template {
  if (!shared) return template;
  const { labels, annotations } = template.metadata ?? {};
  const metadata = {
    ...template.metadata,
    ...(shared.labels && { labels: { ...shared.labels, ...labels } }),
    ...(shared.annotations && { annotations: { ...withoutOurs(shared.annotations), ...annotations } }),
  };
  return { ...template, metadata };
}

/** Undefined if there is no such object. Throws a `TemplateError` if it cannot be read at all. */
export type FindSource = (source: SourceRef) => WorkflowSpec | undefined;

export const parseSource = memoizeWeakly((object: object) => readTemplateSource(object));

export function objectRefOf({ kind, name }: SourceRef, namespace: string): ObjectRef {
  return kind === "WorkflowTemplate" ? { kind, namespace, name } : { kind, name };
}

export function sourcesIn(namespace: string, find: Find): FindSource {
  return (source) => {
    const object = find(objectRefOf(source, namespace));
    if (!isDataMap(object)) return undefined;
    const { spec, problems } = parseSource(object);
    if (spec) return spec;
    throw invalidError(describeSource(source), problems);
  };
}

/** As in a node's `templateScope`, and in the keys of `status.storedTemplates`. */
export function scopeNameOf({ kind, name }: SourceRef): string {
  return `${kind === "WorkflowTemplate" ? "namespaced" : "cluster"}/${name}`;
}
