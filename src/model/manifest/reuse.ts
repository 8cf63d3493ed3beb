// Workflow templates: reading them, and checking what one object asks of another.
import { memoize } from "../../util/memoize.ts";
import { readWorkflowTemplate } from "./check.ts";
import { conform } from "./conform.ts";
import { mapAt, memberAt } from "./data.ts";
import { withDefaults } from "./defaults.ts";
import { Findings, type Place } from "./findings.ts";
import { MAX_PROBLEMS } from "./limits.ts";
import { describeProblem, elide, isError, type Path, type Problem, tolerated } from "./problem.ts";
import { foldTemplateAdditions } from "./rules/additions.ts";
import { checkArgumentsFit, checkInputsSupplied } from "./rules/calls.ts";
import { type Call, callsOfTemplate, describeSource, everyCall, sourceOf, type SourceRef } from "./rules/imports.ts";
import { allTemplates, isUnread, Site, withInlineTemplates } from "./rules/sites.ts";
import { hasTag, scanTags } from "./rules/tags.ts";
import { checkTeardownReach } from "./rules/teardown-reach.ts";
import { type Template, templateSchema } from "./schema/template.ts";
import type { WorkflowSpec } from "./schema/workflow.ts";
import { didYouMean } from "./suggest.ts";
import { templateIndexIn, usageOf, USE } from "./usage.ts";

/** Reads a workflow template of either scope. `spec` has its additions folded, and may have errors. */
export function readTemplateSource(object: unknown): { spec: WorkflowSpec | undefined; problems: Problem[] } {
  const findings = new Findings();
  const spec = readWorkflowTemplate(findings, object);
  return { spec, problems: findings.problems };
}

/** What a `workflowTemplateRef` inherits. A part with errors is as it was written, to be judged by the run's use of it. */
export function inheritedSpec(object: unknown, { spec, problems }: ReturnType<typeof readTemplateSource>): unknown {
  if (!spec || !problems.some(isError)) return spec;
  const written = (index: number): unknown => memberAt(object, "spec", "templates", index);
  const templates = spec.templates?.map((template, index) => (template.faults ? written(index) : template));
  return { ...mapAt(object, "spec"), ...spec, templates };
}

/** An entry of `status.storedTemplates`. It passed every rule when it was stored, so only its shape is checked. */
export function readStoredTemplate(data: unknown): Template | undefined {
  const findings = new Findings();
  const template = conform<Template>(templateSchema, data, findings);
  if (template) foldTemplateAdditions(withInlineTemplates([new Site(template, [], findings)]), "warning");
  return findings.hasErrors ? undefined : template;
}

/** The objects that the steps, tasks, hooks and teardowns of `spec` import from, each once. Not its `workflowTemplateRef`. */
export function referencesOf(spec: WorkflowSpec): SourceRef[] {
  const sources = everyCall(new Site(spec)).flatMap(({ site }) => sourceOf(site.value.templateRef) ?? []);
  return [...new Map(sources.map((source) => [`${source.kind}/${source.name}`, source])).values()];
}

interface ReferenceOptions {
  /** Looks at unused templates too, and leaves it to the caller to report the objects that `find` does not give. */
  readonly isLint?: boolean;
  /** Some other workflow may call any of the spec's templates. */
  readonly isReusable?: boolean;
  /** The workflow's parameters, if an imported template that uses any other is to get a warning. */
  readonly parameters?: ReadonlySet<string>;
}

export interface ReferenceProblem extends Problem {
  /** Set if the other object has this error by itself. */
  origin?: { readonly source: SourceRef; readonly problem: Problem };
}

type FindSource = (kind: SourceRef["kind"], name: string) => WorkflowSpec | undefined;

/**
 * Whether each template that `spec` imports exists and is given its inputs, and the same for all that those reach. A
 * problem in another object is placed at the call in `spec` that leads to it. Names with tags are left to run time.
 */
export function checkReferences(
  spec: WorkflowSpec,
  find: FindSource,
  specPath: Path = ["spec"],
  { isLint = false, isReusable = false, parameters }: ReferenceOptions = {},
): ReferenceProblem[] {
  const findings = new Findings();
  const root = new Site(spec, specPath, findings);
  const templatesOf = importer(find, spec.templateDefaults);
  const findImported = (source: SourceRef, name: string): Template | undefined => templatesOf(source)?.get(name)?.value;
  const follow = follower(templatesOf, isLint);
  const usage = usageOf(spec, findImported);
  const useOf = (template: Template | undefined): number => (isReusable ? USE.certain : usage(template));
  const indexOf = templateIndexIn(specPath);
  const useAt = ({ path }: Place): number => {
    const index = indexOf(path);
    return index === undefined ? USE.certain : useOf(spec.templates?.[index]);
  };
  // What several calls lead to is reported at the first, so that must be the most certain one.
  const calls = everyCall(root)
    .filter(({ site }) => site.value.templateRef)
    .map((call) => ({ call, use: useAt(call.site) }))
    .filter(({ use }) => isLint || use !== USE.none)
    .sort((one, other) => other.use - one.use);

  const faults: ReferenceProblem[] = [];
  const hasTeardown = ({ value }: Site<Template>): boolean => value.teardown !== undefined;
  let tearsDown = allTemplates(root).some(hasTeardown);
  for (const { call } of calls) {
    // The list grows as it is walked, and ends because each template joins it only once.
    const reached = follow(call, undefined);
    for (const { source, template } of reached) {
      const templates = withInlineTemplates([template]);
      tearsDown ||= templates.some(hasTeardown);
      for (const next of templates.flatMap(callsOfTemplate)) reached.push(...follow(next, source));
      const ref = call.site.at("templateRef");
      const own = template.value.faults;
      for (const problem of own ?? template.findings.problems.filter(isError)) {
        const message = `in ${describeSource(source)}: ${describeProblem(problem)}`;
        const fault: ReferenceProblem = { severity: "error", rule: problem.rule, path: ref.path, message };
        if (own) fault.origin = { source, problem };
        if (useOf(template.value) >= USE.certain) faults.push(fault);
        else if (faults.length < MAX_PROBLEMS) faults.push(tolerated(fault));
      }
      for (const name of parameters ? parametersUsedBy(template.value) : []) {
        if (parameters?.has(name)) continue;
        ref
          .under("unknown-variable")
          .warn(`${describeSource(source)} uses the parameter "${elide(name)}", which this workflow does not have`);
      }
    }
  }
  if (tearsDown) checkTeardownReach(root, findImported);
  findings.tolerate((place) => useAt(place) < USE.certain);
  return [...findings.problems, ...faults];
}

function parametersUsedBy(template: Template): Set<string> {
  const tags = scanTags(new Site(template));
  return new Set(tags.flatMap(({ value }) => /^workflow\.parameters\.(?!json$)([-\w]+)$/.exec(value)?.[1] ?? []));
}

type Reached = { source: SourceRef; template: Site<Template> };
/** Checks a call that stands in the object `within`, and returns its template if that is met for the first time. */
type Follow = (call: Call, within: SourceRef | undefined) => Reached[];

type TemplatesOf = (source: SourceRef) => ReadonlyMap<string, Site<Template>> | undefined;

/** `defaults` are those of the importing workflow, since a source's own do not come along. */
function importer(find: FindSource, defaults: Template | undefined): TemplatesOf {
  const templatesOf = memoize((kind: SourceRef["kind"]) =>
    memoize((name: string) => {
      const spec = find(kind, name);
      // Each has findings of its own, which are reported at the call that first reaches it.
      const sites = spec?.templates?.map(
        (each, index) => new Site(withDefaults(defaults, each), ["spec", "templates", index]),
      );
      return spec && new Map(sites?.map((site) => [site.value.name ?? "", site]));
    }),
  );
  return ({ kind, name }) => templatesOf(kind)(name);
}

function follower(templatesOf: TemplatesOf, ignoresAbsent: boolean): Follow {
  const seen = new Set<Site<Template>>();
  return ({ site, given, unsupplied }, within) => {
    const { templateRef, template: ownName } = site.value;
    const source = templateRef ? sourceOf(templateRef) : within;
    const name = templateRef ? templateRef.template : ownName;
    if (!source || !name) return [];
    const templates = templatesOf(source);
    const template = templates?.get(name);
    if (!template && templateRef && (templates ? !hasTag(name) : !ignoresAbsent)) {
      const reason = (): string =>
        templates
          ? `${describeSource(source)} has no such template${didYouMean(name, templates.keys())}`
          : `there is no ${describeSource(source)}`;
      const culprit = site.at("templateRef").at(templates ? "template" : "name");
      culprit
        .under("unknown-template")
        .error(() => `template reference ${elide(source.name)}.${elide(name)} not found: ${reason()}`);
    }
    if (!template) return [];
    if (!isUnread(template.value)) {
      checkInputsSupplied(site, template.value, given, unsupplied);
      checkArgumentsFit(template.value, site.at("arguments"));
    }
    if (seen.has(template)) return [];
    seen.add(template);
    return [{ source, template }];
  };
}
