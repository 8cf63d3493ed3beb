// Wakeless's additions to the format, when they are written as annotations so that the manifest stays valid for Argo.
import type * as z from "zod";
import { OUR_PREFIX } from "../../keys.ts";
import { conform } from "../conform.ts";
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
export function foldAdditions(spec: Site<WorkflowSpec>, annotations: Annotations): (path: Path) => Path {
  const origins = new Map<string, Path>();
  fold(spec, annotations, origins);
  warnOfStrays(spec.at("podMetadata").at("annotations"));
  foldTemplateAdditions(writtenTemplates(spec), origins);
  return (path) => {
    const end = path.findIndex((part) => typeof part === "string" && ADDITIONS.has(part)) + 1;
    const origin = origins.get(formatPath(path.slice(0, end)));
    return origin ? [...origin, ...path.slice(end)] : path;
  };
}

export function foldTemplateAdditions(templates: readonly Site<Template>[], origins = new Map<string, Path>()): void {
  for (const template of templates) {
    fold(template, template.at("metadata").at("annotations"), origins);
    warnOfStrays(template.at("annotations"));
  }
}

function fold(owner: Site<object>, annotations: Annotations, origins: Map<string, Path>): void {
  for (const [key, annotation] of annotations.entries()) {
    if (!key.startsWith(OUR_PREFIX)) continue;
    const field = key.slice(OUR_PREFIX.length);
    const value = readAddition(field, annotation);
    if (value === undefined) continue;

    const written: unknown = Reflect.get(owner.value, field);
    if (written === undefined) {
      Reflect.set(owner.value, field, value);
      origins.set(formatPath([...owner.path, field]), annotation.path);
    } else if (JSON.stringify(written) !== JSON.stringify(value)) {
      annotation.warn(`has no effect, because the field ${field} is also set`);
    }
  }
}

function readAddition(field: string, annotation: Site<string>): unknown {
  const schema = ADDITIONS.get(field);
  if (!schema) {
    // Other annotations under the prefix are Wakeless's own records, so only a near miss is a mistake.
    const meant = nearest(field, ADDITIONS.keys());
    if (meant) annotation.error(`unknown annotation; did you mean "${OUR_PREFIX}${meant}"?`);
    return undefined;
  }
  const parsed = parseEmbeddedYaml(annotation.value);
  if ("value" in parsed) return conform(schema, parsed.value ?? undefined, annotation.findings, annotation.path);
  annotation.error(parsed.error);
  return undefined;
}

function warnOfStrays(annotations: Annotations): void {
  for (const field of ADDITIONS.keys()) {
    if (annotations.value?.[OUR_PREFIX + field] === undefined) continue;
    annotations.at(OUR_PREFIX + field).warn("has no effect here; put it in the metadata of the workflow or a template");
  }
}
