// A Job is stored and run as a workflow that has no templates, and the Job's spec in an annotation. Outside a template
// nothing in it can be taken for a tag, and its containers keep their names.
import * as z from "zod";
import { parseJsonAs } from "../../../util/json.ts";
import { conform } from "../conform.ts";
import type { DataMap } from "../data.ts";
import { Findings } from "../findings.ts";
import type { Path } from "../problem.ts";
import { checkMetadata, MAX_RUN_NAME_LENGTH } from "../rules/names.ts";
import { Site } from "../rules/sites.ts";
import type { ObjectMeta } from "../schema/kubernetes.ts";
import { API_GROUP, API_VERSION, type Workflow } from "../schema/workflow.ts";
import { checkJobSpec, refuseAdditions } from "./job-rules.ts";
import { type DefaultedJobSpec, jobSchema, type JobSpec, jobSpecSchema, withJobDefaults } from "./job-schema.ts";

export const JOB_ANNOTATION = "wakeless.dev/job";
/** Where a Job's spec lies in its workflow. */
export const JOB_SPEC_PATH: Readonly<Path> = ["metadata", "annotations", JOB_ANNOTATION];
/** The settings of a workflow that act on the run as a whole. */
const RUN_SETTINGS = new Set(["suspend", "shutdown", "podGC", "ttlStrategy"]);

/** Checks a Job, and gives the workflow that runs it. `unnamed` is what having no name amounts to. */
export function readJob(findings: Findings, object: unknown, unnamed: "error" | "warning"): DataMap | undefined {
  const job = conform(jobSchema, object, findings);
  if (!job) return undefined;
  const { name, generateName, namespace, labels, annotations } = job.metadata;
  checkMetadata(findings, job.metadata, MAX_RUN_NAME_LENGTH, unnamed);
  const site = new Site(job, [], findings);
  refuseAdditions(site.at("metadata"));
  checkJobSpec(site.at("spec"), name);
  // These two become the run's own settings, which `resume` and expiry know.
  const { suspend, ttlSecondsAfterFinished: ttl, ...spec } = job.spec;
  const withSpec = { ...annotations, [JOB_ANNOTATION]: JSON.stringify(spec) };
  return {
    apiVersion: `${API_GROUP}/${API_VERSION}`,
    kind: "Workflow",
    metadata: { name, generateName, namespace, labels, annotations: withSpec },
    spec: { ...(suspend && { suspend }), ...(ttl !== undefined && { ttlStrategy: { secondsAfterCompletion: ttl } }) },
  };
}

/** Leads a path in a Job's workflow back to the Job. */
export function pathInJob(path: Path): Path {
  const isInSpec = JOB_SPEC_PATH.every((part, index) => part === path[index]);
  return isInSpec ? ["spec", ...path.slice(JOB_SPEC_PATH.length)] : path;
}

export function holdsJob({ annotations }: Pick<ObjectMeta, "annotations">): boolean {
  return annotations?.[JOB_ANNOTATION] !== undefined;
}

/** A stored run can be edited, so the Job in it is checked like any other. */
export function checkHeldJob(findings: Findings, { metadata, spec }: Workflow): void {
  for (const field of Object.keys(spec).filter((key) => !RUN_SETTINGS.has(key))) {
    findings.error(["spec", field], `cannot be used together with the annotation ${JOB_ANNOTATION}`);
  }
  const job = readHeldJob(findings, metadata);
  if (job) checkJobSpec(new Site(job, [...JOB_SPEC_PATH], findings), undefined);
}

/** The Job that a valid workflow stands for, if it stands for one. */
export function heldJob(metadata: Pick<ObjectMeta, "annotations">): DefaultedJobSpec | undefined {
  const job = holdsJob(metadata) ? readHeldJob(new Findings(), metadata) : undefined;
  return job && withJobDefaults(job);
}

function readHeldJob(findings: Findings, { annotations }: Pick<ObjectMeta, "annotations">): JobSpec | undefined {
  const data = parseJsonAs(z.unknown(), annotations?.[JOB_ANNOTATION]);
  if (data !== undefined) return conform(jobSpecSchema, data, findings, [...JOB_SPEC_PATH]);
  findings.error([...JOB_SPEC_PATH], "must be a Job's spec as JSON");
  return undefined;
}
