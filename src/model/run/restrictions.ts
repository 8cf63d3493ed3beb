// `workflowRestrictions`: a run must refer to a template, and may change only what cannot give it more rights.
import { type DataMap, isBlank, isDataMap, mapAt, memberAt } from "../manifest/data.ts";
import { holdsJob } from "../manifest/workloads/job.ts";
import type { StoredRun } from "./stored-run.ts";

/** Argo's list. */
const ALLOWED_FIELDS = [
  "activeDeadlineSeconds",
  "archiveLogs",
  "arguments",
  "artifactGC",
  "entrypoint",
  "metrics",
  "podGC",
  "priority",
  "shutdown",
  "suspend",
  "ttlStrategy",
  "volumeClaimGC",
  "workflowMetadata",
  "workflowTemplateRef",
];
/** Its others shape a pod. */
const ALLOWED_GC_FIELDS = ["forceFinalizerRemoval", "strategy"];

const PREFIX = "workflowRestrictions:";

export const UNVOUCHED = `${PREFIX} no pod is made for a run whose status or spec the controller cannot vouch for`;

/** As much of the live spec as counts. A check at the start would not do, since the spec can be edited at any time. */
export function liveSpec({ spec, status }: Pick<StoredRun, "spec" | "status">): unknown {
  if (status?.restriction === undefined) return spec;
  const { artifactGC, ...allowed } = only(spec, ALLOWED_FIELDS);
  return isDataMap(artifactGC) ? { ...allowed, artifactGC: only(artifactGC, ALLOWED_GC_FIELDS) } : allowed;
}

/** An annotation can stand for a field that only the template may set. The operator's `defaults` still count. */
export function liveAnnotations(
  { metadata, status }: Pick<StoredRun, "metadata" | "status">,
  defaults: Readonly<Record<string, string>> = {},
): Readonly<Record<string, string>> {
  return status?.restriction === undefined ? (metadata.annotations ?? {}) : defaults;
}

/** How a run stands towards the restrictions, when a controller that has them takes it up. */
export function restrictionFor({ status = {} }: StoredRun): NonNullable<StoredRun["status"]>["restriction"] {
  if (status.restriction !== undefined) return status.restriction;
  if (status.resolvedSpec === undefined) return "held";
  // A retry has just frozen the whole of its live spec.
  return status.phase ? "earlier" : "unvouched";
}

/** Why it may not begin, or begin again. */
export function whyRestricted({ metadata, spec, status }: StoredRun): string | undefined {
  if (status?.restriction === undefined) return undefined;
  if (status.restriction !== "held") return `${PREFIX} this run did not begin under them, so submit it anew`;
  if (holdsJob(metadata) || !memberAt(spec, "workflowTemplateRef", "name")) {
    return `${PREFIX} workflows must use workflowTemplateRef to be executed when the controller is in reference mode`;
  }
  const forbidden = [
    ...othersIn(spec, ALLOWED_FIELDS),
    ...othersIn(memberAt(spec, "artifactGC"), ALLOWED_GC_FIELDS).map((field) => `artifactGC.${field}`),
  ];
  return forbidden.length > 0 ? `${PREFIX} only the template may set ${forbidden.join(", ")}` : undefined;
}

function only(map: unknown, fields: readonly string[]): DataMap {
  return Object.fromEntries(Object.entries(mapAt(map)).filter(([field]) => fields.includes(field)));
}

function othersIn(map: unknown, fields: readonly string[]): string[] {
  const isSaid = (value: unknown): boolean => value === false || (value !== null && !isBlank(value));
  return Object.entries(mapAt(map)).flatMap(([field, value]) =>
    fields.includes(field) || !isSaid(value) ? [] : field,
  );
}
