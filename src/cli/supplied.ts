import { conform } from "../manifest/conform.ts";
import type { SourceDocument } from "../manifest/documents.ts";
import { Findings } from "../manifest/findings.ts";
import { type SuppliedObject, suppliedObjectSchema } from "../manifest/schema/supplied.ts";
import { acceptDiagnostics, kindOf } from "./inputs.ts";

const SCHEMAS = suppliedObjectSchema.options;

function readSupplied(document: SourceDocument, findings: Findings): SuppliedObject | undefined {
  const kind = kindOf(document);
  const schema = SCHEMAS.find(({ shape }) => shape.kind.value === kind);
  if (schema) return conform<SuppliedObject>(schema, document.value, findings);
  const usable = SCHEMAS.map(({ shape }) => shape.kind.value).join(", ");
  const what = kind === undefined ? "a document with no kind" : `a ${kind}`;
  findings.error(["kind"], `a local run cannot use ${what}. Beside the Workflow it takes: ${usable}`);
  return undefined;
}

/** Checks and reads the documents that stand in for a cluster's objects in a local run. */
export function suppliedObjectsOf(documents: readonly SourceDocument[]): SuppliedObject[] {
  const seen = new Set<string>();
  const readings = documents.map((document) => {
    const findings = new Findings();
    const object = readSupplied(document, findings);
    if (object) {
      const key = `${object.kind} "${object.metadata.name}"`;
      if (seen.has(key))
        findings.error(["metadata", "name"], `${key} is given twice; a local run takes one of each name`);
      seen.add(key);
    }
    return { object, diagnostics: findings.problems.map((problem) => document.locate(problem)) };
  });
  acceptDiagnostics(readings.flatMap(({ diagnostics }) => diagnostics));
  return readings.flatMap(({ object }) => object ?? []);
}
