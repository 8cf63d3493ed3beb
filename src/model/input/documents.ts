// Manifests, from files or from memory, as documents that can say where a problem lies.
import { accept, type Report } from "../feedback.ts";
import { memberAt } from "../manifest/data.ts";
import type { Diagnostic } from "../manifest/diagnostic.ts";
import { readDocuments, type SourceDocument } from "../manifest/documents.ts";
import { describeProblem, type Path } from "../manifest/problem.ts";

export const TEMPLATE_KINDS: readonly string[] = ["WorkflowTemplate", "ClusterWorkflowTemplate"];

export function documentsIn(sources: readonly Source[], report: Report): SourceDocument[] {
  const results = sources.map(({ name, bytes }) => readDocuments(bytes, name));
  accept(
    results.flatMap(({ diagnostics }) => diagnostics),
    report,
  );
  return results.flatMap(({ documents }) => documents);
}

/** For an object that came from no file. `origin` takes the place of the file's name. */
export function documentOf(value: unknown, origin: string): SourceDocument {
  return {
    value,
    locate: (problem) => ({ severity: problem.severity, fileName: origin, message: describeProblem(problem) }),
  };
}

function textAt(value: unknown, ...path: string[]): string | undefined {
  const found = memberAt(value, ...path);
  return typeof found === "string" && found !== "" ? found : undefined;
}

export function kindOf({ value }: SourceDocument): string | undefined {
  return textAt(value, "kind");
}

export function nameOf({ value }: SourceDocument): string | undefined {
  return textAt(value, "metadata", "name");
}

export function secretNamesIn(documents: readonly SourceDocument[]): string[] {
  return documents.flatMap((document) => (kindOf(document) === "Secret" && nameOf(document)) || []);
}

export function namespaceOf({ value }: SourceDocument): string | undefined {
  return textAt(value, "metadata", "namespace");
}

export function isTemplate(document: SourceDocument): boolean {
  return TEMPLATE_KINDS.includes(kindOf(document) ?? "");
}

/** `WorkflowTemplate "build"`. */
export function titleOf(document: SourceDocument): string {
  const name = nameOf(document);
  return name === undefined ? `a ${kindOf(document)}` : `${kindOf(document)} "${name}"`;
}

export function errorIn(document: SourceDocument, path: Path, message: string): Diagnostic {
  return document.locate({ severity: "error", path, message });
}

export interface Source {
  readonly name: string;
  readonly bytes: Uint8Array;
}

/** A stored object that a workflow can be made from. */
export interface Origin {
  readonly kind: "WorkflowTemplate" | "ClusterWorkflowTemplate" | "CronWorkflow";
  readonly name: string;
}
