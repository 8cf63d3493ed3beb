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
import { checkReferences, inheritedSpec } from "../../model/manifest/reuse.ts";
import { describeSource, sourceOf, type SourceRef } from "../../model/manifest/rules/imports.ts";
import { lenient } from "../../model/manifest/schema/fields.ts";
import { isEventData, type Parameter } from "../../model/manifest/schema/parameters.ts";
import { type WorkflowSpec, workflowSpecSchema } from "../../model/manifest/schema/workflow.ts";
import { holdsJob, JOB_ANNOTATION } from "../../model/manifest/workloads/job.ts";
import { liveAnnotations, UNVOUCHED, whyRestricted } from "../../model/run/restrictions.ts";
import { retentionOf } from "../../model/run/retention.ts";
import {
  changedFields,
  type Control,
  CONTROLS,
  executedSpec,
  frozenForm,
  malformedControls,
  shutdownOf,
  takenUp,
} from "../../model/run/spec.ts";
import type { Outcome } from "../../model/run/stored-run.ts";
import { chooseRepository } from "../scope/artifact-repository.ts";
import { configMapsIn, configuredValue } from "../scope/config-maps.ts";
import { type Environment, globalScope } from "../scope/globals.ts";
import { evaluateParameters } from "../scope/parameters.ts";
import { resolveShared } from "../scope/resolve.ts";
import { invalidError, objectRefOf, parseSource, sourcesIn, Templates } from "../scope/templates.ts";
import { applyWorkflowMetadata } from "../scope/workflow-metadata.ts";
import type { Find } from "../state/object-reader.ts";
import type { RunRecord } from "../state/record.ts";
import type { RunState } from "../state/run-state.ts";

/** The spec, or how the run ends if it is invalid. */
type Prepared = WorkflowSpec | Outcome;

type Purpose = "run" | "continue";

/** The condition of a run whose spec has edits that it does not follow. */
const SPEC_EDITED = "SpecEdited";

/** Needs nothing from outside, so that retention applies to a run however early it ends. */
export function applyDefaults(state: RunState): void {
  const { record } = state;
  const { workflowDefaults, links } = state.settings;
  const { metadata, spec } = record.run;
  record.update({ links });
  for (const section of ["labels", "annotations"] as const) {
    record.updateMetadata(section, { ...workflowDefaults?.metadata?.[section], ...metadata[section] });
  }
  // A template comes between a run and the defaults, so those wait until it has been read.
  const defaults = baseOf(record) ? undefined : workflowDefaults?.spec;
  const { phase, resolvedSpec } = record.status;
  // The spec that a retry has taken up may have lost its defaults to `kubectl replace`.
  if (!phase && resolvedSpec && defaults && !record.status.restriction)
    freeze(state, over(state, defaults, resolvedSpec));
  keepAdditions(record, over(state, defaults, spec));
}

/** The function that it returns is safe to repeat, and may throw a `TemplateError`. */
export function preparationOf(state: RunState, env: Environment): (find: Find) => Prepared {
  const { record } = state;
  // It is repeated for each object that it reads, and a large spec takes long to check.
  let last: { frozen: unknown; checked: Prepared } | undefined;
  const check = (): Prepared => {
    if (last && last.frozen === record.status.resolvedSpec) return last.checked;
    const checked = followedSpec(state, "run");
    if (record.status.resolvedSpec === undefined && !("phase" in checked)) freeze(state, record.run.spec);
    last = { frozen: record.status.resolvedSpec, checked };
    return last.checked;
  };
  return (find) => prepareRun(state, env, find, check);
}

function prepareRun(state: RunState, env: Environment, find: Find, check: () => Prepared): Prepared {
  const { record, settings } = state;
  const { metadata } = record.run;
  const refusal = whyRestricted(record.run);
  if (refusal !== undefined) return { phase: "Error", message: refusal };
  const findSource = sourcesIn(metadata.namespace, find);
  const base = baseOf(record);
  if (base && record.status.resolvedSpec === undefined) {
    const own = checkSpec(state, "run", record.run.spec);
    if (!own.workflow) return invalidSpec(state, own.problems);
    importBase(state, base, find);
  }
  const checked = check();
  if ("phase" in checked || holdsJob(metadata)) return checked;

  if (!record.status.storedTemplates) {
    const problems = checkReferences(checked, (kind, name) => findSource({ kind, name }));
    if (problems.some(isError)) return invalidSpec(state, problems);
    new Templates(record, checked).importAll(findSource);
  }
  const spec = withConfiguredArguments(record, checked, env, find);
  evaluateParameters(record, spec, env);
  if (spec.workflowMetadata) applyWorkflowMetadata(record, spec, globalScope(record, spec, env));
  const { artifactRepositoryRef, podGC } = resolveShared(
    { artifactRepositoryRef: spec.artifactRepositoryRef, podGC: spec.podGC },
    globalScope(record, spec, env),
  );
  if (!record.status.artifactRepositoryRef) {
    const repository = chooseRepository({ artifactRepositoryRef }, metadata.namespace, settings, find);
    record.update({ artifactRepositoryRef: repository });
  }
  if (podGC === spec.podGC) return spec;
  // The cleanup reads it with no scope.
  record.update({ resolvedSpec: { ...mapAt(record.status.resolvedSpec), podGC } });
  return check();
}

const baseSchema = lenient({ workflowTemplateRef: workflowSpecSchema.shape.workflowTemplateRef });

function baseOf({ run: { spec } }: RunRecord): SourceRef | undefined {
  return sourceOf(baseSchema.parse(spec).workflowTemplateRef);
}

function importBase(state: RunState, base: SourceRef, find: Find): void {
  const { record, settings } = state;
  const ref = objectRefOf(base, record.run.metadata.namespace);
  const merged = catchTemplateError(() => mergedWith(state, base, find(ref)));
  if (merged instanceof TemplateError) {
    // Nothing is frozen, since a retry may find the template. The run must expire all the same.
    const written = catchTemplateError(() => find(ref));
    const defaults = settings.workflowDefaults?.spec;
    const ttlStrategy = retentionOf(memberAt(written, "spec")).ttlStrategy ?? retentionOf(defaults).ttlStrategy;
    if (ttlStrategy) record.replaceSpec(mergeDefaults({ ttlStrategy }, record.run.spec));
    throw merged;
  }
  record.updateMetadata("annotations", annotateAdditions(merged).annotations);
  freeze(state, merged);
  const label = base.kind === "WorkflowTemplate" ? LABEL.workflowTemplate : LABEL.clusterWorkflowTemplate;
  record.updateMetadata("labels", { [label]: base.name });
}

function mergedWith(state: RunState, base: SourceRef, object: unknown): unknown {
  if (!isDataMap(object)) throw new TemplateError(`workflowTemplateRef: there is no ${describeSource(base)}`);
  const source = parseSource(object);
  const template = inheritedSpec(object, source);
  if (!template) throw invalidError(describeSource(base), source.problems);
  const { record, settings } = state;
  const defaults = settings.workflowDefaults?.spec;
  const merged = over(state, defaults === undefined ? template : mergeDefaults(defaults, template), record.run.spec);
  if (!source.problems.some(isError)) return merged;
  const { workflow, problems } = checkSpec(state, "run", { ...mapAt(merged), workflowTemplateRef: undefined });
  if (!workflow) throw invalidError(describeSource(base), problems);
  return merged;
}

function annotationsOf({ record, settings }: RunState): Readonly<Record<string, string>> {
  return liveAnnotations(record.run, settings.workflowDefaults?.metadata?.annotations);
}

function freeze(state: RunState, spec: unknown): void {
  state.record.update({ resolvedSpec: frozenForm(spec, annotationsOf(state)) });
}

/** An addition that the run has as an annotation comes before the same one from elsewhere. */
function over(state: RunState, inherited: unknown, spec: unknown): unknown {
  if (!isDataMap(inherited)) return spec;
  const isUnsaid = ([field]: [string, unknown]): boolean => annotationsOf(state)[OUR_PREFIX + field] === undefined;
  return mergeDefaults(Object.fromEntries(Object.entries(inherited).filter(isUnsaid)), spec);
}

/** Makes this the live spec. Argo's clients drop our fields when they rewrite a run, and keep its annotations. */
function keepAdditions(record: RunRecord, written: unknown): void {
  const { spec, annotations } = annotateAdditions(written);
  record.updateMetadata("annotations", annotations);
  if (spec !== record.run.spec) record.replaceSpec(spec);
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
    if (isEventData(parameter)) return parameter;
    const { valueFrom: _valueFrom, ...plain } = parameter;
    return { ...plain, value: read(parameter, resolver.expand) };
  });
  const args = { ...spec.arguments, parameters };
  const configured = spec.arguments.parameters.flatMap(({ name, valueFrom }, index) =>
    valueFrom?.configMapKeyRef ? { name, valueFrom, value: parameters[index]?.value ?? "" } : [],
  );
  const { resolvedSpec, configuredParameters = [] } = record.status;
  record.update({
    resolvedSpec: { ...mapAt(resolvedSpec), arguments: args },
    configuredParameters: [
      ...new Map([...configuredParameters, ...configured].map((each) => [each.name, each])).values(),
    ],
  });
  return { ...spec, arguments: args };
}

/** The spec of a run that is under way. */
export function continuedSpec(state: RunState): Prepared {
  const { record } = state;
  keepAdditions(record, record.run.spec);
  if (record.status.resolvedSpec === undefined) freeze(state, executedSpec(record.run));
  record.update({ shutdown: shutdownOf(record.run) });
  return followedSpec(state, "continue");
}

/** For what runs after the run has ended, which no edit reaches. It changes nothing. */
export function frozenSpec(state: RunState): Prepared {
  if (state.record.status.restriction === "unvouched") return { phase: "Error", message: UNVOUCHED };
  const { workflow, problems } = checkSpec(state, "continue", executedSpec(state.record.run, CONTROLS));
  return workflow?.spec ?? { phase: "Error", message: `invalid spec: ${summarise(problems.filter(isError))}` };
}

function followedSpec(state: RunState, purpose: Purpose): Prepared {
  const { record } = state;
  let checked = checkSpec(state, purpose, executedSpec(record.run));
  const faults = checked.problems.filter(isError);
  const invalid = CONTROLS.filter((control) => faults.some(({ path }) => path[1] === control));
  if (invalid.length > 0) checked = checkSpec(state, purpose, executedSpec(record.run, invalid));
  const { workflow, problems } = checked;
  if (!workflow) return invalidSpec(state, problems);
  const message = summarise(problems.filter(({ severity }) => severity === "warning"));
  record.setCondition("SpecWarning", message ? { status: "True", message } : undefined);
  reportEdits(state, [...invalid, ...malformedControls(record.run.spec)]);
  return workflow.spec;
}

function checkSpec(state: RunState, purpose: Purpose, spec: unknown): ReturnType<typeof checkWorkflow> {
  const { run } = state.record;
  // The frozen spec has the additions, so an edit of their annotations must not count.
  const lasting = Object.entries(run.metadata.annotations ?? {}).filter(([key]) => key === JOB_ANNOTATION);
  const annotations = purpose === "run" ? annotationsOf(state) : Object.fromEntries(lasting);
  return checkWorkflow({ ...run, metadata: { ...run.metadata, annotations }, spec }, purpose);
}

function reportEdits(state: RunState, invalid: readonly Control[]): void {
  const { record, settings } = state;
  const { resolvedSpec } = record.status;
  const live = resolvedSpec === undefined ? undefined : takenUp(record.run);
  const changed = changedFields(resolvedSpec, live);
  // A default that `kubectl replace` has dropped is no edit.
  const completed = changed.length > 0 ? frozenForm(over(state, settings.workflowDefaults?.spec, live)) : resolvedSpec;
  const edited = changedFields(resolvedSpec, completed).filter((field) => changed.includes(field));
  const notes = [
    ...edited.map((field) => `the edit of spec.${field} takes effect only if the run is retried`),
    ...invalid.map((field) => `the edit of spec.${field} is invalid, and has no effect`),
  ];
  if (notes.length > 0) record.warn(SPEC_EDITED, notes.join("; "));
  else record.setCondition(SPEC_EDITED, undefined);
}

/** As in Argo, a run with an invalid spec has Failed, unless it has steps from before: then it is an Error. */
function invalidSpec({ nodes }: RunState, problems: readonly Problem[]): Outcome {
  return {
    phase: nodes.size > 0 ? "Error" : "Failed",
    message: `invalid spec: ${summarise(problems.filter(isError))}`,
  };
}

function summarise(problems: readonly Problem[]): string {
  return shorten(problems.map(describeProblem).join("; "));
}
