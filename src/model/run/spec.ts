// The spec that a run follows. It is frozen when the run is prepared, and only its controls count if they are edited.
import type * as z from "zod";
import { OUR_PREFIX } from "../keys.ts";
import { annotateAdditions } from "../manifest/annotate-additions.ts";
import { conform } from "../manifest/conform.ts";
import { type DataMap, isDataList, isDataMap, isDeeperThan, mapAt, memberAt } from "../manifest/data.ts";
import { Findings } from "../manifest/findings.ts";
import { MAX_NESTING } from "../manifest/limits.ts";
import { mergeDefaults } from "../manifest/merge.ts";
import { isQuantity, parseQuantity } from "../manifest/quantity.ts";
import { hasTag } from "../manifest/rules/tags.ts";
import { additionFields } from "../manifest/schema/policies.ts";
import { templateAdditionFields } from "../manifest/schema/template.ts";
import { workflowSpecSchema } from "../manifest/schema/workflow.ts";
import { parseEmbeddedYaml } from "../manifest/yaml/read.ts";
import { liveAnnotations, liveSpec } from "./restrictions.ts";
import type { RunStatus, StoredRun } from "./stored-run.ts";

type Specs = Pick<StoredRun, "spec" | "status">;

export const CONTROLS = [
  "suspend",
  "shutdown",
  "activeDeadlineSeconds",
  "parallelism",
  "priority",
  "ttlStrategy",
  "podGC",
  "volumeClaimGC",
  "artifactGC",
] as const;

export type Control = (typeof CONTROLS)[number];

/** The spec that the run follows. It may be invalid. The live values of the `ignored` controls do not count. */
export function executedSpec(run: Specs, ignored: readonly Control[] = []): unknown {
  const [spec, status] = [liveSpec(run), run.status];
  // A Workflow that is read without its record has only Argo's field.
  const frozen = status?.resolvedSpec ?? status?.storedWorkflowTemplateSpec;
  if (!isDataMap(frozen)) {
    const live = status?.ttlStrategy ? mergeDefaults({ ttlStrategy: status.ttlStrategy }, spec) : spec;
    return status?.shutdown ? { ...mapAt(live), shutdown: shutdownOf({ spec, status }) } : live;
  }
  const { workflowTemplateRef, suspend: _suspend, ...executed } = frozen;
  const isOwn = frozen === status?.resolvedSpec && !workflowTemplateRef;
  for (const control of CONTROLS) {
    const live = ignored.includes(control) ? undefined : controlOf(spec, control);
    if (live === undefined) continue;
    const below = mapAt(frozen, control);
    // To remove a setting of the pods that collect artifacts is a way out of a blocked collection.
    const lasting = control === "artifactGC" && isOwn ? { strategy: below["strategy"] } : below;
    executed[control] = isDataMap(live) ? { ...lasting, ...(control === "podGC" ? withoutTags(live) : live) } : live;
  }
  return { ...executed, shutdown: shutdownOf({ spec, status }) };
}

/** The frozen spec has the values of those that are left out. */
function withoutTags(settings: DataMap): DataMap {
  return Object.fromEntries(Object.entries(settings).filter(([, value]) => !hasTag(JSON.stringify(value ?? null))));
}

/** Undefined if it is unset or invalid. */
function controlOf(spec: unknown, control: Control): unknown {
  const schema: z.ZodType = workflowSpecSchema.shape[control];
  const written = memberAt(spec, control) ?? undefined;
  return written === undefined ? undefined : conform(schema, written, new Findings());
}

export function malformedControls(spec: unknown): Control[] {
  return CONTROLS.filter((control) => !isUnset(memberAt(spec, control)) && controlOf(spec, control) === undefined);
}

export function shutdownOf({ spec, status }: Specs): RunStatus["shutdown"] {
  const said = [status?.shutdown, memberAt(spec, "shutdown")];
  return (["Terminate", "Stop"] as const).find((strategy) => said.includes(strategy));
}

/** The form in which a spec is frozen: with the additions that the run has as annotations, and without its switches. */
export function frozenForm(spec: unknown, annotations: Readonly<Record<string, string>> = {}): DataMap {
  const { suspend: _suspend, shutdown: _shutdown, ...frozen } = mapAt(annotateAdditions(spec).spec);
  for (const [field, schema] of Object.entries<z.ZodType>(additionFields)) {
    const annotation = annotations[OUR_PREFIX + field];
    const parsed = annotation === undefined ? undefined : parseEmbeddedYaml(annotation);
    if (parsed && "value" in parsed) frozen[field] ??= conform(schema, parsed.value, new Findings());
  }
  return frozen;
}

/** What a retry freezes: the live spec, over the template that is frozen and with the values that were read. */
export function takenUp(run: StoredRun): DataMap {
  const { status } = run;
  const own = frozenForm(liveSpec(run), liveAnnotations(run));
  const frozen = asWritten(status);
  // A parameter that the live spec lacks may be a default that `kubectl replace` has dropped.
  const names = new Set(parametersOf(own).map(({ name }) => name));
  const lacking = parametersOf(frozen).filter(({ name }) => !names.has(name));
  const isOverlay = own["workflowTemplateRef"] || status?.restriction;
  const inherited = isOverlay ? frozen : lacking.length > 0 && { arguments: { parameters: lacking } };
  const merged = inherited === false ? own : mapAt(mergeDefaults(inherited, own));
  const reads = status?.configuredParameters;
  if (!reads) return merged;
  const edited = editedParameters(frozen, merged);
  return mapParameters(merged, (parameter) => {
    const { valueFrom: _source, ...plain } = parameter;
    const read = reads.find(({ name }) => name === plain["name"] && !edited.has(name));
    return read && plain["value"] === undefined ? { ...plain, value: read.value } : parameter;
  });
}

/** The frozen spec as it was before its parameters were read from ConfigMaps. */
function asWritten({ resolvedSpec, configuredParameters: reads }: RunStatus = {}): unknown {
  if (!reads || resolvedSpec === undefined) return resolvedSpec;
  return mapParameters(resolvedSpec, (parameter) => {
    const { value, ...plain } = parameter;
    const read = reads.find((each) => each.name === plain["name"] && each.value === value);
    return read ? { ...plain, valueFrom: read.valueFrom } : parameter;
  });
}

/** Those that are written differently, and those that may be made from one of them. */
function editedParameters(before: unknown, after: unknown): Set<string> {
  const sourcesIn = (spec: unknown): Map<string, unknown> =>
    new Map(parametersOf(spec).map(({ name, value, valueFrom }) => [String(name), value ?? valueFrom]));
  const [former, latest] = [sourcesIn(before), sourcesIn(after)];
  const edited = new Set([...latest.keys()].filter((name) => !saysTheSame(former.get(name), latest.get(name))));
  // A set's iterator also visits what is added meanwhile.
  for (const name of edited) {
    for (const [reader, source] of latest) if (mayRead(JSON.stringify(source ?? ""), name)) edited.add(reader);
  }
  return edited;
}

function mapParameters(spec: unknown, change: (parameter: DataMap) => DataMap): DataMap {
  const parameters = parametersOf(spec).map(change);
  return parameters.length > 0
    ? { ...mapAt(spec), arguments: { ...mapAt(spec, "arguments"), parameters } }
    : mapAt(spec);
}

/** A tag that is built from other tags may read any parameter. */
function mayRead(text: string, parameter: string): boolean {
  return (
    Array.from(text.matchAll(/\bparameters\W+([\w-]+)/g)).some(([, name]) => name === parameter) ||
    /\{\{[^}]*\{\{/.test(text)
  );
}

function parametersOf(spec: unknown): DataMap[] {
  const parameters = memberAt(spec, "arguments", "parameters");
  return isDataList(parameters) ? parameters.filter(isDataMap) : [];
}

/** The fields, other than controls, in which two frozen specs differ. */
export function changedFields(one: unknown, other: unknown): string[] {
  const fields = new Set([...Object.keys(mapAt(one)), ...Object.keys(mapAt(other))]);
  for (const control of CONTROLS) fields.delete(control);
  return [...fields].filter((field) => {
    const [before, after] = [memberAt(one, field), memberAt(other, field)];
    return isDeeperThan(MAX_NESTING, after) || !saysTheSame(before, after, [field]);
  });
}

/** Argo's clients rewrite a spec through Go's types, which spell much of it differently. */
function saysTheSame(one: unknown, other: unknown, path: readonly string[] = []): boolean {
  if (one === other) return true;
  if (isDataList(one) && isDataList(other)) {
    return one.length === other.length && one.every((member, index) => saysTheSame(member, other[index], path));
  }
  if (isDataMap(one) && isDataMap(other)) {
    // The order of the run's parameters means nothing.
    const [first, second] = path.join() === "arguments" ? [byName(one), byName(other)] : [one, other];
    // Those clients drop a template's additions, which its annotations repeat.
    const additions = ["templates", "inline"].includes(path.at(-1) ?? "") ? templateAdditionFields : additionFields;
    const keys = Object.keys({ ...first, ...second }).filter((key) => !Object.hasOwn(additions, key));
    return keys.every((key) => saysTheSame(first[key], second[key], [...path, key]));
  }
  if (isUnset(one) && isUnset(other)) return true;
  const isAmount = path.some((key) => ["limits", "requests", "sizeLimit", "divisor"].includes(key));
  const spelling = (value: unknown): unknown => {
    const text = typeof value === "string" ? value : JSON.stringify(value ?? null);
    return isAmount && isQuantity(text) ? parseQuantity(text) : text;
  };
  return spelling(one) === spelling(other);
}

function byName(args: DataMap): DataMap {
  const named = parametersOf({ arguments: args }).map((parameter) => [`.${String(parameter["name"])}`, parameter]);
  return { ...args, parameters: Object.fromEntries(named) };
}

function isUnset(value: unknown): boolean {
  return isDataMap(value) ? Object.values(value).every(isUnset) : isDataList(value) ? value.length === 0 : !value;
}

/** A Workflow's `status.storedWorkflowTemplateSpec`, which only a run that took values from elsewhere shows. */
export function shownSpec({ resolvedSpec, configuredParameters }: RunStatus): unknown {
  return memberAt(resolvedSpec, "workflowTemplateRef") || configuredParameters ? resolvedSpec : undefined;
}

/** The fields of the record that take the place of that one, for a Workflow that has no record. */
export function importedSpec(
  run: Specs & { metadata: Pick<StoredRun["metadata"], "annotations"> },
): Pick<RunStatus, "resolvedSpec" | "configuredParameters"> {
  const { metadata, spec, status } = run;
  const stored = status?.storedWorkflowTemplateSpec;
  const workflowTemplateRef = memberAt(spec, "workflowTemplateRef");
  if (!isDataMap(stored)) {
    const hasBegun = Boolean(status?.startedAt) && isDataMap(spec) && !workflowTemplateRef;
    return hasBegun ? { resolvedSpec: frozenForm(spec, metadata.annotations) } : {};
  }
  const values = new Map(parametersOf(stored).map(({ name, value }) => [name, value]));
  const configured = parametersOf(spec).flatMap(({ name, valueFrom }) => {
    const value = values.get(name);
    return valueFrom && typeof name === "string" && typeof value === "string" ? { name, valueFrom, value } : [];
  });
  return {
    resolvedSpec: frozenForm({ ...stored, workflowTemplateRef }, metadata.annotations),
    configuredParameters: configured.length > 0 ? configured : undefined,
  };
}
