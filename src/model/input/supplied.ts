// The documents that stand in for a cluster's objects in a local run.
import { accept, type Report } from "../feedback.ts";
import { conform } from "../manifest/conform.ts";
import type { SourceDocument } from "../manifest/documents.ts";
import { Findings } from "../manifest/findings.ts";
import { type SuppliedObject, suppliedObjectSchema } from "../manifest/schema/supplied.ts";
import { errorIn, isTemplate, kindOf, nameOf, TEMPLATE_KINDS, titleOf } from "./documents.ts";

const SCHEMAS = suppliedObjectSchema.options;

/** A template stays as it was written: whoever uses it checks it. */
function readSupplied(document: SourceDocument, findings: Findings): unknown {
  const kind = kindOf(document);
  const schema = SCHEMAS.find(({ shape }) => shape.kind.value === kind);
  if (schema) return conform<SuppliedObject>(schema, document.value, findings);
  if (!isTemplate(document)) {
    const usable = [...TEMPLATE_KINDS, ...SCHEMAS.map(({ shape }) => shape.kind.value)].join(", ");
    const what = kind === undefined ? "a document with no kind" : `a ${kind}`;
    findings.error(["kind"], `a local run cannot use ${what}. Beside the Workflow it takes: ${usable}`);
  } else if (nameOf(document) === undefined) findings.error(["metadata"], "a template needs a name");
  return document.value;
}

/** The same documents, with their values checked. */
export function checkSupplied(documents: readonly SourceDocument[], report: Report): SourceDocument[] {
  const seen = new Set<string>();
  const readings = documents.map((document) => {
    const findings = new Findings();
    const value = readSupplied(document, findings);
    const title = titleOf(document);
    if (!findings.hasErrors && seen.has(title)) {
      findings.error(["metadata", "name"], `${title} is given twice; a local run takes one of each name`);
    }
    seen.add(title);
    return { document: { ...document, value }, diagnostics: findings.problems.map(document.locate) };
  });
  accept(
    readings.flatMap(({ diagnostics }) => diagnostics),
    report,
  );
  return readings.map(({ document }) => document);
}

/** For a run that exists already, whose templates are settled. */
export function checkRenewed(documents: readonly SourceDocument[], report: Report): SourceDocument[] {
  const strays = documents.filter((document) => !["Secret", "ConfigMap"].includes(kindOf(document) ?? ""));
  const message = "only Secrets and ConfigMaps can be given again. To change anything else, start a new run";
  accept(
    strays.map((document) => errorIn(document, ["kind"], message)),
    report,
  );
  return checkSupplied(documents, report);
}
