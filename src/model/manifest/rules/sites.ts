// The templates of a spec and the calls in them, each with its place in the document.
import { Findings, type Message, type Sort } from "../findings.ts";
import type { Path, Rule } from "../problem.ts";
import type { DagTask, Hook, Template } from "../schema/template.ts";
import type { WorkflowSpec } from "../schema/workflow.ts";

/** Undefined if there is nothing to report. */
type Fault = Message | undefined;

/** A value at its place in a document. What is reported of it goes to that document's findings. */
export class Site<T> {
  readonly value: T;
  readonly findings: Findings;
  /** Nearly every site has nothing to report, so a field's path is built only when it is read. */
  readonly #path: Path | (() => Path);
  readonly #rule: Rule | undefined;

  constructor(value: T, path: Path | (() => Path) = [], findings = new Findings(), rule?: Rule) {
    this.#rule = rule;
    this.value = value;
    this.#path = path;
    this.findings = findings;
  }

  get path(): Path {
    return typeof this.#path === "function" ? this.#path() : this.#path;
  }

  /** A field, which is unset if its holder is. */
  at<Holder, Key extends keyof NonNullable<Holder> & string>(
    this: Site<Holder>,
    key: Key,
  ): Site<NonNullable<Holder>[Key] | (Holder & undefined)> {
    return this.#child(key, this.value?.[key] as NonNullable<Holder>[Key]);
  }

  items<Item>(this: Site<readonly Item[] | undefined>): Site<Item>[] {
    return (this.value ?? []).map((item, index) => this.#child(index, item));
  }

  entries<Entry>(this: Site<Readonly<Record<string, Entry>> | undefined>): [key: string, Site<Entry>][] {
    return Object.entries(this.value ?? {}).map(([key, entry]) => [key, this.#child(key, entry)]);
  }

  /** The same place, with the value that it stands for. */
  holding<Other>(value: Other): Site<Other> {
    return new Site(value, this.#path, this.findings, this.#rule);
  }

  /** The same, for a check whose findings here and within have this name. */
  under(rule: Rule): Site<T> {
    return new Site(this.value, this.#path, this.findings, rule);
  }

  error(fault: Fault, culprit?: string): void {
    this.report("error", fault, culprit);
  }

  warn(fault: Fault, culprit?: string): void {
    this.report("warning", fault, culprit);
  }

  report(sort: Sort, fault: Fault, culprit?: string): void {
    if (fault) this.findings.add(sort, { path: this.path, rule: this.#rule, culprit }, fault);
  }

  #child<Child>(part: string | number, value: Child): Site<Child> {
    return new Site(value, () => [...this.path, part], this.findings, this.#rule);
  }
}

/** What every rule may know about the spec that it is checking. */
export interface SpecContext {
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

/** Whether it did not fit the schema, so that only its name is known. */
export function isUnread(template: Template): boolean {
  return template.faults !== undefined && typeOf(template) === undefined;
}

/** The site as a list of one, or of none if its value is unset. */
export function ifSet<T>(site: Site<T | undefined>): Site<T>[] {
  return site.value === undefined ? [] : [site.holding(site.value)];
}

/** A template's steps or tasks. A step is a task with no dependencies. */
export function callsOf(template: Site<Template>): Site<DagTask>[] {
  const groups = template.at("steps").items();
  return [...groups.flatMap((group) => group.items()), ...template.at("dag").at("tasks").items()];
}

/** The call that a template's teardown makes, as a list of one or of none. */
export function teardownCallOf(template: Site<Template>): Site<Hook>[] {
  const { teardown } = template.value;
  return typeof teardown === "object" ? [template.at("teardown").holding(teardown)] : [];
}

/** Inline templates included. */
export function allTemplates(spec: Site<WorkflowSpec>): Site<Template>[] {
  return withInlineTemplates(spec.at("templates").items());
}

/** Every template as it is written, which `templateDefaults` is too. */
export function writtenTemplates(spec: Site<WorkflowSpec>): Site<Template>[] {
  return [...ifSet(spec.at("templateDefaults")), ...allTemplates(spec)];
}

export function withInlineTemplates(outermost: readonly Site<Template>[]): Site<Template>[] {
  const sites = [...outermost];
  for (const site of sites) for (const call of callsOf(site)) sites.push(...ifSet(call.at("inline")));
  return sites;
}

/** An empty `withItems` is no loop: the step runs once. */
export function isLoop({ withItems, withParam, withSequence }: DagTask): boolean {
  return (withItems?.length ?? 0) > 0 || withParam !== undefined || withSequence !== undefined;
}

export function importsTemplates(spec: WorkflowSpec, templates: readonly Template[]): boolean {
  const calls = templates.flatMap(({ steps, dag }) => steps?.flat() ?? dag?.tasks ?? []);
  const hooks = [spec, ...calls].flatMap((owner) => Object.values(owner.hooks ?? {}));
  const teardowns = templates.flatMap(({ teardown }) => (typeof teardown === "object" ? teardown : []));
  return [...calls, ...hooks, ...teardowns].some(({ templateRef }) => templateRef !== undefined);
}
