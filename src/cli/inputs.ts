// From the files and flags of `run` and `submit` to one checked workflow.
import { checkWorkflow } from "../manifest/check.ts";
import { type DataMap, isDataMap } from "../manifest/data.ts";
import { type Diagnostic, formatDiagnostic } from "../manifest/diagnostic.ts";
import { readDocuments, type SourceDocument } from "../manifest/documents.ts";
import { Findings } from "../manifest/findings.ts";
import { applyOverrides } from "../manifest/overrides.ts";
import { formatPath, isError, type Problem } from "../manifest/problem.ts";
import type { Workflow } from "../manifest/schema/workflow.ts";
import { WORKLOAD_KINDS, type WorkloadKind } from "../manifest/workloads/workloads.ts";
import { InvalidInputError, UsageError } from "./errors.ts";
import type { WorkflowOptions } from "./options.ts";
import { printDiagnostic } from "./output.ts";
import { checkStandardInputOnce, readSource } from "./sources.ts";
import { stderr } from "./terminal.ts";

const RUNNABLE_KINDS = ["Workflow", ...WORKLOAD_KINDS.keys()];
const RUNNABLE_KINDS_IN_WORDS = `${RUNNABLE_KINDS.slice(0, -1).join(", ")} or ${RUNNABLE_KINDS.at(-1)}`;

export interface WorkflowInput {
  /** The Workflow as it was written, with the command line's changes, or the one that a workload became. */
  readonly object: DataMap;
  /** The same, checked and typed. */
  readonly workflow: Workflow;
  /** What was written. It locates a problem of the workflow also where that is a workload. */
  readonly document: SourceDocument;
  /** Every other document. What may be among them is for the command to say. */
  readonly others: readonly SourceDocument[];
}

/** Throws if any diagnostic is an error. Otherwise it prints them, as the warnings that they are. */
export function acceptDiagnostics(diagnostics: readonly Diagnostic[]): void {
  if (diagnostics.some(({ severity }) => severity === "error")) {
    throw new InvalidInputError(diagnostics.map(formatDiagnostic).join("\n"));
  }
  for (const diagnostic of diagnostics) printDiagnostic(stderr, diagnostic);
}

export function kindOf({ value }: SourceDocument): string | undefined {
  return isDataMap(value) && typeof value.kind === "string" ? value.kind : undefined;
}

async function readAll(paths: readonly string[]): Promise<SourceDocument[]> {
  const results = [];
  for (const path of paths) {
    const { name, bytes } = await readSource(path);
    results.push(readDocuments(bytes, name));
  }
  acceptDiagnostics(results.flatMap(({ diagnostics }) => diagnostics));
  return results.flatMap(({ documents }) => documents);
}

async function readParameterFile(path: string): Promise<[string, string][]> {
  const [document, ...more] = await readAll([path]);
  if (document === undefined) {
    acceptDiagnostics([{ severity: "warning", fileName: path, message: "there is no parameter in it" }]);
    return [];
  }
  if (!isDataMap(document.value) || more.length > 0) {
    throw new UsageError(`${path} must hold one map of parameter names to values, such as "size: 3"`);
  }
  const entries = Object.entries(document.value);
  const message = 'has no value; write "" for an empty one, or "null" for that word';
  const blanks = entries.filter(([, value]) => value === null);
  acceptDiagnostics(blanks.map(([name]) => document.locate({ severity: "error", path: [name], message })));
  return entries.map(([name, value]) => [name, typeof value === "string" ? value : JSON.stringify(value)]);
}

async function readParameters(options: WorkflowOptions): Promise<Map<string, string>> {
  const parameters = new Map(options.parameterFile === undefined ? [] : await readParameterFile(options.parameterFile));
  for (const assignment of options.parameter ?? []) {
    const at = assignment.indexOf("=");
    if (at < 1) throw new UsageError(`-p takes NAME=VALUE, but was given "${assignment}"`);
    parameters.set(assignment.slice(0, at), assignment.slice(at + 1));
  }
  return parameters;
}

function findWorkflow(documents: readonly SourceDocument[], files: readonly string[]): SourceDocument {
  const workflows = documents.filter((document) => RUNNABLE_KINDS.includes(kindOf(document) ?? ""));
  // A lone document is meant to be the workflow, and its check will say why it is not one.
  const [first, second] = documents.length === 1 ? documents : workflows;
  if (first === undefined) throw new UsageError(`there is no ${RUNNABLE_KINDS_IN_WORDS} in ${files.join(", ")}`);
  if (second !== undefined) {
    const what = workflows.every((other) => kindOf(other) === kindOf(first)) ? `${kindOf(first)}s` : "things to run";
    const message = `this is the second of ${workflows.length} ${what}; give one at a time`;
    acceptDiagnostics([second.locate({ severity: "error", path: ["kind"], message })]);
  }
  return first;
}

/** A value that a flag has replaced is not the file's fault. */
function blameFlag({ severity, path, message }: Problem, options: WorkflowOptions): Diagnostic | undefined {
  const replacements = [
    { flag: "--name", field: "metadata.name", value: options.name },
    { flag: "--generate-name", field: "metadata.generateName", value: options.generateName },
    { flag: "--entrypoint", field: "spec.entrypoint", value: options.entrypoint },
  ];
  const culprit = replacements.find(({ field, value }) => value !== undefined && field === formatPath(path));
  return culprit && { severity, fileName: culprit.flag, message };
}

/** A workflow may use a parameter that it does not declare, so only a name that it never mentions is suspect. */
function warnOfUnknownParameters(names: Iterable<string>, document: SourceDocument): void {
  const text = JSON.stringify(document.value);
  const usesAllAtOnce = /workflow\.parameters(\.json)? *\}/.test(text);
  if (usesAllAtOnce) return;
  const words = new Set(text.match(/[\w-]+/g));
  for (const name of names) {
    if (!words.has(name)) stderr.line(`warning: the workflow neither declares nor uses parameter "${name}"`, "yellow");
  }
}

interface Translation {
  readonly object: unknown;
  readonly document: SourceDocument;
}

function translate(
  { read, sourcePath }: WorkloadKind,
  { object, document }: Translation,
  options: WorkflowOptions,
): Translation {
  const flags = {
    "-p": options.parameter,
    "--parameter-file": options.parameterFile,
    "--entrypoint": options.entrypoint,
  };
  for (const [flag, value] of Object.entries(flags)) {
    if (value !== undefined) throw new UsageError(`${flag} applies to a Workflow, not to a ${kindOf(document)}`);
  }
  const findings = new Findings();
  const workflow = read(findings, object, "error");
  acceptProblems(findings.problems, document, options);
  const locate = (problem: Problem): Diagnostic => document.locate({ ...problem, path: sourcePath(problem.path) });
  return { object: workflow, document: { value: object, locate } };
}

function acceptProblems(problems: readonly Problem[], document: SourceDocument, options: WorkflowOptions): void {
  acceptDiagnostics(problems.map((problem) => blameFlag(problem, options) ?? document.locate(problem)));
}

/**
 * Prints warnings on standard error, and throws a `UsageError` for input that cannot run. `refusals` holds the kinds
 * that the command does not take, each with its advice.
 */
export async function loadWorkflowInput(
  files: readonly string[],
  options: WorkflowOptions,
  refusals: ReadonlyMap<string, string> = new Map(),
): Promise<WorkflowInput> {
  checkStandardInputOnce([...files, options.parameterFile]);
  const parameters = await readParameters(options);
  const documents = await readAll(files);
  const source = findWorkflow(documents, files);
  const refusal = refusals.get(kindOf(source) ?? "");
  if (refusal) acceptDiagnostics([source.locate({ severity: "error", path: ["kind"], message: refusal })]);

  const { entrypoint, name, generateName } = options;
  const written = {
    object: applyOverrides(source.value, { parameters, entrypoint, name, generateName }),
    document: source,
  };
  const workload = WORKLOAD_KINDS.get(kindOf(source) ?? "");
  const { object, document } = workload ? translate(workload, written, options) : written;
  const { workflow, problems } = checkWorkflow(object);
  // A workload has had its warnings, in its own terms.
  acceptProblems(workload ? problems.filter(isError) : problems, document, options);
  if (workflow === undefined || !isDataMap(object)) throw new Error("a workflow was refused with no reason");
  warnOfUnknownParameters(parameters.keys(), document);
  return {
    object,
    workflow,
    document,
    others: documents.filter((other) => other !== source),
  };
}
