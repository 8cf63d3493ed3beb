// Wakeless's additions to the format, when they are written as annotations so that the manifest stays valid for Argo.
import type * as z from "zod";
import { OUR_PREFIX } from "../../keys.ts";
import { conform } from "../conform.ts";
import { formatPath, type Path } from "../problem.ts";
import type { ObjectMeta } from "../schema/kubernetes.ts";
import { additionFields } from "../schema/policies.ts";
import { type Template, templateAdditionFields } from "../schema/template.ts";
import type { WorkflowSpec } from "../schema/workflow.ts";
import { nearest } from "../suggest.ts";
import { parseEmbeddedYaml } from "../yaml/read.ts";
import { type Site, writtenTemplates } from "./sites.ts";

const ADDITIONS = new Map<string, z.ZodType>(Object.entries(templateAdditionFields));
const SHARED_KEYS = Object.keys(additionFields).map((field) => OUR_PREFIX + field);
const TEARDOWN_KEY = `${OUR_PREFIX}teardown`;
const KEYS = [...SHARED_KEYS, TEARDOWN_KEY];

type Annotations = Site<Readonly<Record<string, string>> | undefined>;
type Metadata = Site<Pick<ObjectMeta, "labels" | "annotations"> | undefined>;
type Origins = Map<string, Path>;

/** What a template's unknown annotation amounts to. It does not end a run that is under way. */
type Severity = "error" | "warning";

/**
 * Sets each field that an annotation stands for, in `spec` itself. The function that it returns leads a path into
 * such a field back to the annotation.
 */
export function foldAdditions(spec: Site<WorkflowSpec>, metadata: Metadata, unknown: Severity): (path: Path) => Path {
  const origins: Origins = new Map();
  fold(spec, metadata.at("annotations"), SHARED_KEYS, origins);
  // A workflow's other annotations under the prefix are Wakeless's own records, so only a near miss is a mistake.
  for (const [key, annotation] of metadata.at("annotations").entries()) {
    const isNearMiss =
      key.startsWith(OUR_PREFIX) && SHARED_KEYS.some((meant) => meant !== key && meant === meantBy(key));
    if (isNearMiss) annotation.under("unknown-field").error(unknownAnnotation(key));
  }
  warnOfStrays(spec.at("podMetadata").at("annotations"));
  const claims = spec.at("volumeClaimTemplates").items();
  const others = [spec.at("podMetadata"), spec.at("workflowMetadata"), ...claims.map((claim) => claim.at("metadata"))];
  for (const other of [metadata, ...others]) refuseStrayTeardown(other, unknown);
  foldTemplateAdditions(writtenTemplates(spec), unknown, origins);
  return (path) => {
    const end = path.findIndex((part) => typeof part === "string" && ADDITIONS.has(part)) + 1;
    const origin = origins.get(formatPath(path.slice(0, end)));
    return origin ? [...origin, ...path.slice(end)] : path;
  };
}

export function foldTemplateAdditions(
  templates: readonly Site<Template>[],
  unknown: Severity,
  origins: Origins = new Map(),
): void {
  for (const template of templates) {
    const [annotations, strays] = [template.at("metadata").at("annotations"), template.at("annotations")];
    fold(template, annotations, KEYS, origins);
    for (const [key, annotation] of [...annotations.entries(), ...strays.entries()]) {
      const isOurs = key.toLowerCase().includes(OUR_PREFIX) || meantBy(key) !== undefined;
      if (isOurs && !KEYS.includes(key)) annotation.under("unknown-field").report(unknown, unknownAnnotation(key));
    }
    warnOfStrays(strays);
    if (strays.value?.[TEARDOWN_KEY] !== undefined)
      strays.at(TEARDOWN_KEY).under("teardown").report(unknown, STRAY_TEARDOWN);
    refuseStrayTeardown(template.at("metadata").holding({ labels: template.value.metadata?.labels }), unknown);
  }
}

function fold(owner: Site<object>, annotations: Annotations, keys: readonly string[], origins: Origins): void {
  for (const [key, annotation] of annotations.entries()) {
    const field = key.slice(OUR_PREFIX.length);
    const schema = keys.includes(key) ? ADDITIONS.get(field) : undefined;
    const value = schema && readAddition(schema, annotation);
    if (value === undefined) continue;

    const written: unknown = Reflect.get(owner.value, field);
    if (written === undefined) {
      Reflect.set(owner.value, field, value);
      origins.set(formatPath([...owner.path, field]), annotation.path);
    } else if (JSON.stringify(written) !== JSON.stringify(value)) {
      annotation.under("no-effect").warn(`has no effect, because the field ${field} is also set`);
    }
  }
}

function readAddition(schema: z.ZodType, annotation: Site<string>): unknown {
  const parsed = parseEmbeddedYaml(annotation.value);
  if ("value" in parsed) return conform(schema, parsed.value ?? undefined, annotation.findings, annotation.path);
  annotation.error(parsed.error);
  return undefined;
}

/** The addition that a key is or resembles, as `Wakeless.io/tear-down` does. */
function meantBy(key: string): string | undefined {
  const [owner = "", ...rest] = key.trim().split(/[./\\:]/);
  const closest = (word: string, words: string[]): string | undefined =>
    words.includes(word) ? word : nearest(word, words);
  const field = closest(owner, ["wakeless", "wakelessdev"]) && closest(rest.at(-1) ?? "", [...ADDITIONS.keys()]);
  return field && OUR_PREFIX + field;
}

function unknownAnnotation(key: string): string {
  const meant = meantBy(key);
  return `unknown annotation; ${meant ? `did you mean "${meant}"?` : `a template takes ${KEYS.join(", ")}`}`;
}

function warnOfStrays(annotations: Annotations): void {
  for (const key of SHARED_KEYS) {
    if (annotations.value?.[key] === undefined) continue;
    annotations
      .at(key)
      .under("no-effect")
      .warn("has no effect here; put it in the metadata of the workflow or a template");
  }
}

const STRAY_TEARDOWN = `would tear nothing down here; put ${TEARDOWN_KEY} in the metadata.annotations of a template`;

/** More than a warning, because what it was meant to remove would stay. */
export function refuseStrayTeardown(metadata: Metadata, severity: Severity = "error"): void {
  for (const [key, entry] of [...metadata.at("labels").entries(), ...metadata.at("annotations").entries()]) {
    if (meantBy(key) === TEARDOWN_KEY) entry.under("teardown").report(severity, STRAY_TEARDOWN);
  }
}
