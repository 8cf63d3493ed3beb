// Checks a workflow together with the templates that it refers to, before anything is created.
import { accept, type Report } from "../feedback.ts";
import { checkWorkflow } from "../manifest/check.ts";
import { isDataMap } from "../manifest/data.ts";
import type { Diagnostic } from "../manifest/diagnostic.ts";
import type { SourceDocument } from "../manifest/documents.ts";
import { mergeDefaults } from "../manifest/merge.ts";
import { isError, tolerated } from "../manifest/problem.ts";
import { checkReferences, readTemplateSource, referencesOf } from "../manifest/reuse.ts";
import { sourceOf, type SourceRef } from "../manifest/rules/imports.ts";
import { isOutsideEnum, outsideEnum } from "../manifest/rules/parameters.ts";
import type { WorkflowSpec } from "../manifest/schema/workflow.ts";
import { didYouMean } from "../manifest/suggest.ts";
import { InvalidInputError } from "../service-errors.ts";
import { errorIn, kindOf, nameOf } from "./documents.ts";
import { locate, type Overrides, type WorkflowInput } from "./workflow-input.ts";

/** Reads each workflow template when it is first needed. Which of its errors count depends on what the run uses of it. */
class Shelf {
  readonly #documents: readonly SourceDocument[];
  readonly specs = new Map<SourceDocument, WorkflowSpec | undefined>();
  readonly warnings: Diagnostic[] = [];

  constructor(documents: readonly SourceDocument[]) {
    this.#documents = documents;
  }

  namesOf(kind: SourceRef["kind"]): string[] {
    return this.#documents.flatMap((document) => (kindOf(document) === kind && nameOf(document)) || []);
  }

  take({ kind, name }: SourceRef): SourceDocument | undefined {
    const document = this.#documents.find((candidate) => kindOf(candidate) === kind && nameOf(candidate) === name);
    if (document && !this.specs.has(document)) {
      const { spec, problems } = readTemplateSource(document.value);
      if (!spec) throw new InvalidInputError(problems.map(document.locate));
      this.warnings.push(...problems.map(tolerated).map(document.locate));
      this.specs.set(document, spec);
    }
    return document;
  }

  specOf(source: SourceRef): WorkflowSpec | undefined {
    const document = this.take(source);
    return document && this.specs.get(document);
  }
}

export function refOf(document: SourceDocument): SourceRef {
  const kind = kindOf(document) === "WorkflowTemplate" ? "WorkflowTemplate" : "ClusterWorkflowTemplate";
  return { kind, name: nameOf(document) ?? "" };
}

function sourcesIn(spec: WorkflowSpec | undefined): SourceRef[] {
  return spec ? [sourceOf(spec.workflowTemplateRef) ?? [], referencesOf(spec)].flat() : [];
}

/** The given templates, and all that the spec can reach of those that are stored. */
export async function gatherTemplates(
  { spec }: { readonly spec: WorkflowSpec | undefined },
  given: readonly SourceDocument[],
  fetch: (ref: SourceRef) => Promise<SourceDocument | undefined>,
): Promise<SourceDocument[]> {
  const keyOf = ({ kind, name }: SourceRef): string => `${kind}/${name}`;
  const documents = [...given];
  const seen = new Set<string>();
  const wanted = sourcesIn(spec);
  for (const ref of wanted) {
    if (seen.has(keyOf(ref))) continue;
    seen.add(keyOf(ref));
    const own = given.find((document) => keyOf(refOf(document)) === keyOf(ref));
    const document = own ?? (await fetch(ref));
    if (document && !own) documents.push(document);
    if (document) wanted.push(...sourcesIn(readTemplateSource(document.value).spec));
  }
  return documents;
}

/** Checks the values of flags, and points at the `enum` that they are not in. */
export function checkChoices(template: SourceDocument, { parameters }: Overrides): void {
  const declared = readTemplateSource(template.value).spec?.arguments?.parameters ?? [];
  const diagnostics = declared.flatMap(({ name, enum: choices }, index) => {
    const value = parameters?.get(name);
    if (value === undefined || !choices || choices.includes(value)) return [];
    const message = `"${value}" is not in the enum of parameter "${name}": ${choices.join(", ")}`;
    return [errorIn(template, ["spec", "arguments", "parameters", index, "enum"], message)];
  });
  if (diagnostics.length > 0) throw new InvalidInputError(diagnostics);
}

/** `document` holds the templates of `workflow`. */
type Resolved = Pick<WorkflowInput, "workflow" | "document">;

/** After the merge, the fault would be shown in the template's file. */
function checkOwnChoices(template: WorkflowSpec | undefined, { workflow, document }: Resolved): void {
  const diagnostics = (workflow.spec.arguments?.parameters ?? []).flatMap(({ name, value, enum: own }, index) => {
    const declared = template?.arguments?.parameters?.find((each) => each.name === name);
    if (own || !declared || !isOutsideEnum(value, declared)) return [];
    return errorIn(document, ["spec", "arguments", "parameters", index, "value"], outsideEnum(value, declared));
  });
  if (diagnostics.length > 0) throw new InvalidInputError(diagnostics);
}

function inherit({ object, workflow, document, overrides }: WorkflowInput, shelf: Shelf): Resolved {
  const source = sourceOf(workflow.spec.workflowTemplateRef);
  if (!source) return { workflow, document };
  const base = shelf.take(source);
  if (!base || !isDataMap(base.value)) {
    const message = `there is no ${source.kind} "${source.name}"${didYouMean(source.name, shelf.namesOf(source.kind))}`;
    throw new InvalidInputError([errorIn(document, ["spec", "workflowTemplateRef", "name"], message)]);
  }
  checkChoices(base, overrides);
  checkOwnChoices(shelf.specs.get(base), { workflow, document });
  const { workflowTemplateRef: _, ...own } = isDataMap(object.spec) ? object.spec : {};
  const merged = checkWorkflow({ ...object, spec: mergeDefaults(base.value.spec, own) });
  const errors = merged.problems.filter(isError);
  if (merged.workflow && errors.length === 0) return { workflow: merged.workflow, document: base };
  throw new InvalidInputError(errors.map((problem) => locate(problem, base, overrides)));
}

/** The workflow as it will run, with its `workflowTemplateRef` merged in. Throws if a reference leads nowhere. */
export function resolveTemplates(input: WorkflowInput, templates: readonly SourceDocument[], report: Report): Resolved {
  const shelf = new Shelf(templates);
  const { workflow, document } = inherit(input, shelf);
  const problems = checkReferences(workflow.spec, (kind, name) => shelf.specOf({ kind, name }));
  const diagnostics = problems.flatMap(({ origin, ...problem }) => {
    if (!origin) return document.locate(problem);
    return (isError(problem) && shelf.take(origin.source)?.locate(origin.problem)) || [];
  });
  accept(diagnostics.some(isError) ? diagnostics : [...shelf.warnings, ...diagnostics], report);
  const written = [input.document, ...shelf.specs.keys()].map(({ value }) => value);
  warnOfUnknownParameters(input.overrides, written, report);
  return { workflow, document };
}

/** A workflow may use a parameter that it does not declare, so only a name that is never mentioned is suspect. */
export function warnOfUnknownParameters(
  { parameters, parameterFile }: Overrides,
  written: unknown,
  report: Report,
): void {
  const text = JSON.stringify(written);
  const usesAllAtOnce = /workflow\.parameters(\.json)? *\}/.test(text);
  if (usesAllAtOnce) return;
  const words = new Set(text.match(/[\w-]+/g));
  const likelyNames = new Set(text.match(/(?<="name":"|parameters\.)[\w-]+/g));
  for (const name of parameters?.keys() ?? []) {
    if (words.has(name)) continue;
    const message = `the workflow neither declares nor uses parameter "${name}"${didYouMean(name, likelyNames)}`;
    const isInFile = isDataMap(parameterFile?.value) && Object.hasOwn(parameterFile.value, name);
    report(
      isInFile
        ? parameterFile.locate({ severity: "warning", path: [name], message })
        : { severity: "warning", message },
    );
  }
}
