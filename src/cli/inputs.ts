// From the files and flags of a command to documents and overrides.
import { accept } from "../model/feedback.ts";
import { documentsIn, errorIn } from "../model/input/documents.ts";
import type { Overrides } from "../model/input/workflow-input.ts";
import { isDataMap } from "../model/manifest/data.ts";
import { readDocuments, type SourceDocument } from "../model/manifest/documents.ts";
import { parameterValue } from "../model/manifest/schema/parameters.ts";
import { UsageError } from "../model/service-errors.ts";
import type { ParameterOptions, WorkflowOptions } from "./options.ts";
import { checkStandardInputOnce, readSource } from "./sources.ts";
import { printRemark } from "./terminal/feedback.ts";

interface Parameters {
  readonly parameters: Map<string, string>;
  readonly parameterFile?: SourceDocument | undefined;
}

export async function readFiles(paths: readonly string[]): Promise<SourceDocument[]> {
  const sources = [];
  for (const path of paths) sources.push(await readSource(path));
  return documentsIn(sources, printRemark);
}

async function readParameterFile(path: string): Promise<Parameters> {
  const { name: fileName, bytes } = await readSource(path);
  // A parameter may well be named `kind`.
  const { documents, diagnostics } = readDocuments(bytes, fileName, { keepsLists: true });
  accept(diagnostics, printRemark);
  const [document, ...more] = documents;
  if (document === undefined) {
    printRemark({ severity: "warning", fileName: path, message: "there is no parameter in it" });
    return { parameters: new Map() };
  }
  if (!isDataMap(document.value) || more.length > 0) {
    throw new UsageError(`${path} must hold one map of parameter names to values, such as "size: 3"`);
  }
  const entries = Object.entries(document.value);
  const message = 'has no value; write "" for an empty one, or "null" for that word';
  const blanks = entries.filter(([, value]) => value === null).map(([name]) => errorIn(document, [name], message));
  accept(blanks, printRemark);
  const textOf = (value: unknown): string => parameterValue.safeParse(value).data ?? JSON.stringify(value);
  return { parameters: new Map(entries.map(([name, value]) => [name, textOf(value)])), parameterFile: document };
}

async function readParametersAndFile(options: ParameterOptions): Promise<Parameters> {
  const { parameters = new Map<string, string>(), parameterFile } =
    options.parameterFile === undefined ? {} : await readParameterFile(options.parameterFile);
  for (const assignment of options.parameter ?? []) {
    const at = assignment.indexOf("=");
    if (at < 1) throw new UsageError(`-p takes NAME=VALUE, but was given "${assignment}"`);
    parameters.set(assignment.slice(0, at), assignment.slice(at + 1));
  }
  return { parameters, parameterFile };
}

export async function readParameters(options: ParameterOptions): Promise<Map<string, string>> {
  return (await readParametersAndFile(options)).parameters;
}

export async function readInput(
  files: readonly string[],
  options: WorkflowOptions,
): Promise<{ documents: SourceDocument[] | undefined; where: string; overrides: Overrides }> {
  checkStandardInputOnce([...files, options.parameterFile]);
  const { entrypoint, name, generateName, labels, serviceaccount: serviceAccountName, priority } = options;
  const overrides = {
    ...(await readParametersAndFile(options)),
    entrypoint,
    name,
    generateName,
    labels,
    serviceAccountName,
    priority,
  };
  return { documents: files.length > 0 ? await readFiles(files) : undefined, where: files.join(", "), overrides };
}
