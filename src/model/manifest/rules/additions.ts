// Wakeless's additions to the format, when they are written as annotations so that the manifest stays valid for Argo.
import type * as z from "zod";
import { OUR_PREFIX } from "../../keys.ts";
import { conform } from "../conform.ts";
import type { Findings } from "../findings.ts";
import { formatPath, type Path } from "../problem.ts";
import { additionFields } from "../schema/policies.ts";
import type { Template } from "../schema/template.ts";
import type { WorkflowSpec } from "../schema/workflow.ts";
import { nearest } from "../suggest.ts";
import { parseEmbeddedYaml } from "../yaml/read.ts";
import { type Site, writtenTemplates } from "./sites.ts";

const ADDITIONS = new Map<string, z.ZodType>(Object.entries(additionFields));

type Annotations = Site<Readonly<Record<string, string>> | undefined>;

/**
 * Sets each field that an annotation stands for, in `spec` itself. The function that it returns leads a path into
 * such a field back to the annotation.
 */
export function foldAdditions(
  findings: Findings,
  spec: Site<WorkflowSpec>,
  annotations: Annotations,
): (path: Path) => Path {
  const origins = new Map<string, Path>();
  fold(findings, spec, annotations, origins);
  const { podMetadata } = spec.value;
  warnOfStrays(findings, { value: podMetadata?.annotations, path: [...spec.path, "podMetadata", "annotations"] });
  foldTemplateAdditions(findings, writtenTemplates(spec.value, spec.path), origins);
  return (path) => {
    const end = path.findIndex((part) => typeof part === "string" && ADDITIONS.has(part)) + 1;
    const origin = origins.get(formatPath(path.slice(0, end)));
    return origin ? [...origin, ...path.slice(end)] : path;
  };
}

export function foldTemplateAdditions(
  findings: Findings,
  templates: readonly Site<Template>[],
  origins = new Map<string, Path>(),
): void {
  for (const template of templates) {
    const { value, path } = template;
    const annotations = { value: value.metadata?.annotations, path: [...path, "metadata", "annotations"] };
    fold(findings, template, annotations, origins);
    warnOfStrays(findings, { value: value.annotations, path: [...path, "annotations"] });
  }
}

function fold(findings: Findings, owner: Site<object>, annotations: Annotations, origins: Map<string, Path>): void {
  for (const [key, text] of Object.entries(annotations.value ?? {})) {
    if (!key.startsWith(OUR_PREFIX)) continue;
    const field = key.slice(OUR_PREFIX.length);
    const path = [...annotations.path, key];
    const value = readAddition(findings, field, text, path);
    if (value === undefined) continue;

    const written: unknown = Reflect.get(owner.value, field);
    if (written === undefined) {
      Reflect.set(owner.value, field, value);
      origins.set(formatPath([...owner.path, field]), path);
    } else if (JSON.stringify(written) !== JSON.stringify(value)) {
      findings.warn(path, `has no effect, because the field ${field} is also set`);
    }
  }
}

function readAddition(findings: Findings, field: string, text: string, path: Path): unknown {
  const schema = ADDITIONS.get(field);
  if (!schema) {
    // Other annotations under the prefix are Wakeless's own records, so only a near miss is a mistake.
    const meant = nearest(field, ADDITIONS.keys());
    if (meant) findings.error(path, `unknown annotation; did you mean "${OUR_PREFIX}${meant}"?`);
    return undefined;
  }
  const parsed = parseEmbeddedYaml(text);
  if ("value" in parsed) return conform(schema, parsed.value ?? undefined, findings, path);
  findings.error(path, parsed.error);
  return undefined;
}

function warnOfStrays(findings: Findings, { value, path }: Annotations): void {
  for (const field of value ? ADDITIONS.keys() : []) {
    if (value?.[OUR_PREFIX + field] === undefined) continue;
    findings.warn(
      [...path, OUR_PREFIX + field],
      "has no effect here; put it in the metadata of the workflow or a template",
    );
  }
}
