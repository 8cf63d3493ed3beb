// Writes into a run all that it takes from elsewhere, so that a later change there does not change a run under way.
import { extendScope, type Variables } from "../../expression/layers.ts";
import { Draft, type Expand } from "../../expression/scope.ts";
import { Resolver } from "../../expression/tags.ts";
import { authored } from "../../expression/text.ts";
import { catchTemplateError, prefixError, TemplateError } from "../../model/errors.ts";
import { LABEL, OUR_PREFIX } from "../../model/keys.ts";
import { shorten } from "../../model/limits.ts";
import { annotateAdditions } from "../../model/manifest/annotate-additions.ts";
import { checkWorkflow } from "../../model/manifest/check.ts";
import { isDataMap, mapAt, memberAt } from "../../model/manifest/data.ts";
import { mergeDefaults } from "../../model/manifest/merge.ts";
import { describeProblem, isError, type Problem } from "../../model/manifest/problem.ts";
import { checkReferences } from "../../model/manifest/reuse.ts";
import { describeSource, sourceOf, type SourceRef } from "../../model/manifest/rules/imports.ts";
import type { Parameter } from "../../model/manifest/schema/parameters.ts";
import { type WorkflowSpec, workflowSpecSchema } from "../../model/manifest/schema/workflow.ts";
import { holdsJob } from "../../model/manifest/workloads/job.ts";
import { retentionOf } from "../../model/run/retention.ts";
import { executedSpec } from "../../model/run/spec.ts";
import type { Outcome } from "../../model/run/stored-run.ts";
import { chooseRepository } from "../scope/artifact-repository.ts";
import { configMapsIn, configuredValue } from "../scope/config-maps.ts";
import { type Environment, globalScope } from "../scope/globals.ts";
import { type FindSource, objectRefOf, sourcesIn, Templates } from "../scope/templates.ts";
import { applyWorkflowMetadata } from "../scope/workflow-metadata.ts";
import type { Find } from "../state/object-reader.ts";
import type { RunRecord } from "../state/record.ts";
import type { RunState } from "../state/run-state.ts";

/** The spec, or how the run ends if it is invalid. */
type Prepared = WorkflowSpec | Outcome;

/** Needs nothing from outside, so that retention applies to a run however early it ends. */
export function applyDefaults({ record, settings: { workflowDefaults } }: RunState): void {
  const { metadata, spec } = record.run;
  for (const section of ["labels", "annotations"] as const) {
    record.updateMetadata(section, { ...workflowDefaults?.metadata?.[section], ...metadata[section] });
  }
  // A template comes between a run and the defaults, so those wait until it has been read.
  const defaults = baseOf(record) ? undefined : workflowDefaults?.spec;
  const merged = defaults === undefined ? spec : mergeDefaults(beneath(record, defaults), spec);
  const annotated = keepingAdditions(record, merged);
  if (annotated !== spec) record.replaceSpec(annotated);
}

/** The function that it returns is safe to repeat, and may throw a `TemplateError`. */
export function preparationOf(state: RunState, env: Environment): (find: Find) => Prepared {
  // It is repeated for each object that it reads, and a large spec takes long to check.
  let last: { frozen: unknown; checked: Prepared } | undefined;
  const check = (): Prepared => {
    const frozen = state.record.status.storedWorkflowTemplateSpec;
    if (!last || last.frozen !== frozen) last = { frozen, checked: validSpec(state, "run") };
    return last.checked;
  };
  return (find) => prepareRun(state, env, find, check);
}

function prepareRun(state: RunState, env: Environment, find: Find, check: () => Prepared): Prepared {
  const { record, settings } = state;
  const { metadata } = record.run;
  const findSource = sourcesIn(metadata.namespace, find);
  const base = baseOf(record);
  if (base && record.status.storedWorkflowTemplateSpec === undefined) {
    const own = validSpec(state, "run", record.run.spec);
    if ("phase" in own) return own;
    importBase(state, base, find);
  } else if (base && record.status.startedAt) restoreParameters(state, base, findSource);
  const checked = check();
  if ("phase" in checked || holdsJob(metadata)) return checked;

  if (!record.status.storedTemplates) {
    const problems = checkReferences(checked, (kind, name) => findSource({ kind, name })).filter(isError);
    if (problems.length > 0) return invalidSpec(state, problems);
    new Templates(record, checked).importAll(findSource);
  }
  if (!record.status.artifactRepositoryRef) {
    record.update({ artifactRepositoryRef: chooseRepository(checked, metadata.namespace, settings, find) });
  }
  const spec = withConfiguredArguments(record, checked, env, find);
  if (spec.workflowMetadata) applyWorkflowMetadata(record, spec, globalScope(record, spec, env));
  return spec;
}

function baseOf({ run: { spec } }: RunRecord): SourceRef | undefined {
  return sourceOf(workflowSpecSchema.shape.workflowTemplateRef.safeParse(memberAt(spec, "workflowTemplateRef")).data);
}

function importBase({ record, settings }: RunState, base: SourceRef, find: Find): void {
  const { namespace } = record.run.metadata;
  const defaults = settings.workflowDefaults?.spec;
  const template = catchTemplateError(() => sourcesIn(namespace, find)(base));
  if (!template || template instanceof TemplateError) {
    // Nothing is frozen, since a retry may find the template. The run must expire all the same.
    const written = catchTemplateError(() => find(objectRefOf(base, namespace)));
    const ttlStrategy = retentionOf(memberAt(written, "spec")).ttlStrategy ?? retentionOf(defaults).ttlStrategy;
    if (ttlStrategy) record.replaceSpec(mergeDefaults({ ttlStrategy }, record.run.spec));
    throw template ?? new TemplateError(`workflowTemplateRef: there is no ${describeSource(base)}`);
  }
  const inherited = defaults === undefined ? template : mergeDefaults(defaults, template);
  const merged = mergeDefaults(beneath(record, inherited), record.run.spec);
  record.update({ storedWorkflowTemplateSpec: keepingAdditions(record, merged) });
  const label = base.kind === "WorkflowTemplate" ? LABEL.workflowTemplate : LABEL.clusterWorkflowTemplate;
  record.updateMetadata("labels", { [label]: base.name });
}

/** `argo retry -p` writes the run's own parameters over the frozen ones, which loses those that it inherited. */
function restoreParameters({ record, settings }: RunState, base: SourceRef, findSource: FindSource): void {
  const frozen = record.status.storedWorkflowTemplateSpec;
  const own = new Set(parametersOf(record.run.spec).map(({ name }) => name));
  if (own.size === 0 || parametersOf(frozen).some(({ name }) => !own.has(name))) return;
  const template = catchTemplateError(() => findSource(base));
  if (template instanceof TemplateError) return;
  const inherited = parametersOf(mergeDefaults(settings.workflowDefaults?.spec, template));
  const parameters = inherited.filter(
    ({ name, value, valueFrom }) => !own.has(name) && (value ?? valueFrom) !== undefined,
  );
  if (parameters.length === 0) return;
  record.update({ storedWorkflowTemplateSpec: mergeDefaults({ arguments: { parameters } }, frozen) });
}

function parametersOf(spec: unknown): Parameter[] {
  return workflowSpecSchema.shape.arguments.safeParse(memberAt(spec, "arguments")).data?.parameters ?? [];
}

/** An addition that the run has as an annotation comes before the same one from elsewhere. */
function beneath({ run: { metadata } }: RunRecord, inherited: unknown): unknown {
  if (!isDataMap(inherited)) return inherited;
  const isUnsaid = ([field]: [string, unknown]): boolean => metadata.annotations?.[OUR_PREFIX + field] === undefined;
  return Object.fromEntries(Object.entries(inherited).filter(isUnsaid));
}

/** Argo's clients drop our fields when they rewrite a run, and keep its annotations. */
function keepingAdditions(record: RunRecord, written: unknown): unknown {
  const { spec, annotations } = annotateAdditions(written);
  record.updateMetadata("annotations", annotations);
  return spec;
}

/** The values go into the frozen spec, so that a run which is submitted again reads them anew. */
function withConfiguredArguments(record: RunRecord, spec: WorkflowSpec, env: Environment, find: Find): WorkflowSpec {
  if (!spec.arguments?.parameters?.some(({ valueFrom }) => valueFrom?.configMapKeyRef)) return spec;
  const configMaps = configMapsIn(record.run.metadata.namespace, find);
  const read = (parameter: Parameter, expand: Expand): string | undefined =>
    parameter.value ??
    prefixError(`spec.arguments.parameters.${parameter.name}`, () => configuredValue(parameter, expand, configMaps));
  // The name of one ConfigMap may come from another.
  const drafts: Variables = new Map();
  for (const parameter of spec.arguments.parameters.filter(({ valueFrom }) => valueFrom?.configMapKeyRef)) {
    const draft = new Draft((expand) => expand(authored(read(parameter, expand) ?? "")));
    drafts.set(`workflow.parameters.${parameter.name}`, draft);
  }
  const resolver = new Resolver(extendScope(globalScope(record, spec, env), drafts));
  const parameters = spec.arguments.parameters.map((parameter) => {
    const { valueFrom: _valueFrom, ...plain } = parameter;
    return { ...plain, value: read(parameter, resolver.expand) };
  });
  const args = { ...spec.arguments, parameters };
  record.update({ storedWorkflowTemplateSpec: { ...mapAt(executedSpec(record.run)), arguments: args } });
  return { ...spec, arguments: args };
}

export function validSpec(
  state: RunState,
  purpose: "run" | "continue",
  spec: unknown = executedSpec(state.record.run),
): Prepared {
  const { workflow, problems } = checkWorkflow({ ...state.record.run, spec }, purpose);
  if (!workflow) return invalidSpec(state, problems.filter(isError));
  const message = summarise(problems.filter(({ severity }) => severity === "warning"));
  state.record.setCondition("SpecWarning", message ? { status: "True", message } : undefined);
  return workflow.spec;
}

/** As in Argo, a spec that breaks while it runs is an Error, and one that never ran has Failed. */
function invalidSpec({ nodes }: RunState, errors: readonly Problem[]): Outcome {
  return { phase: nodes.size > 0 ? "Error" : "Failed", message: `invalid spec: ${summarise(errors)}` };
}

function summarise(problems: readonly Problem[]): string {
  return shorten(problems.map(describeProblem).join("; "));
}
