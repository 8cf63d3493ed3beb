// Korifi's TaskWorkload, and the one-step workflow that runs it.
import * as z from "zod";
import { conform } from "../conform.ts";
import type { Findings } from "../findings.ts";
import type { Path } from "../problem.ts";
import { checkMetadata, MAX_RUN_NAME_LENGTH } from "../rules/names.ts";
import { checkQuantities } from "../rules/pods.ts";
import { Site } from "../rules/sites.ts";
import { hasTag } from "../rules/tags.ts";
import { listOf, requiredText } from "../schema/fields.ts";
import { envVarSchema, resources } from "../schema/kubernetes/container.ts";
import { objectMetaSchema } from "../schema/kubernetes/meta.ts";
import { podNetworkAndPullFields } from "../schema/kubernetes/pod.ts";
import type { Template } from "../schema/template.ts";
import { API_GROUP, API_VERSION, type Workflow } from "../schema/workflow.ts";

export const TASK_WORKLOAD = { apiVersion: "korifi.cloudfoundry.org/v1alpha1", kind: "TaskWorkload" } as const;
export const TASK_TEMPLATE = "task";

export const taskSpecSchema = z.strictObject({
  image: requiredText,
  command: z.array(requiredText),
  resources,
  env: listOf(envVarSchema),
  imagePullSecrets: podNetworkAndPullFields.imagePullSecrets,
});

const taskWorkloadSchema = z.strictObject({
  apiVersion: z.literal(TASK_WORKLOAD.apiVersion),
  kind: z.literal(TASK_WORKLOAD.kind),
  metadata: objectMetaSchema,
  spec: taskSpecSchema,
  /** Accepted so that a stored object can be read back. It is never part of the input. */
  status: z.unknown().optional(),
});

type TaskWorkload = z.infer<typeof taskWorkloadSchema>;

/** Checks a task, and gives the workflow that runs it. That is fit to run only if `findings` has no errors. */
export function readTaskWorkload(
  findings: Findings,
  object: unknown,
  unnamed: "error" | "warning",
): Workflow | undefined {
  const task = conform(taskWorkloadSchema, object, findings);
  if (!task) return undefined;
  const { metadata, spec } = task;
  checkMetadata(findings, metadata, MAX_RUN_NAME_LENGTH, unnamed);
  if (spec.image === "") findings.error(["spec", "image"], "may not be empty");
  checkQuantities(new Site(spec.resources, ["spec", "resources"], findings));
  for (const field of ["image", "resources", "imagePullSecrets"] as const) {
    if (holdsTag(spec[field])) findings.error(["spec", field], 'may not contain "{{": a task has no tags');
  }
  return workflowOf(task);
}

/** Leads a path in a task's workflow back to the task. */
export function pathInTask(path: Path): Path {
  if (path[1] !== "templates") return path;
  return path[3] === "container" ? ["spec", ...path.slice(4)] : ["spec"];
}

/** Annotations are left behind, since on a workflow some of them could make a task run twice. */
function workflowOf({ metadata, spec }: TaskWorkload): Workflow {
  const { name, generateName, namespace, labels } = metadata;
  return {
    apiVersion: `${API_GROUP}/${API_VERSION}`,
    kind: "Workflow",
    metadata: { name, generateName, namespace, labels },
    spec: { entrypoint: TASK_TEMPLATE, imagePullSecrets: spec.imagePullSecrets, templates: [templateOf(spec)] },
  };
}

function templateOf(spec: TaskWorkload["spec"]): Template {
  const { imagePullSecrets: _, ...container } = spec;
  if (!holdsTag(container)) return { name: TASK_TEMPLATE, container };
  const { command, env = [], ...plain } = container;
  // A patch merges entries of one name, and the nulls make the later one win whole.
  const main = { name: "main", command, env: env.map((entry) => ({ value: null, valueFrom: null, ...entry })) };
  return {
    name: TASK_TEMPLATE,
    // The patch replaces this command. Without one, the step would seem to need its image's entrypoint.
    container: { ...plain, command: command.map((word) => word.replaceAll("{", "")) },
    podSpecPatch: literalPatch({ containers: [main] }),
  };
}

function holdsTag(data: unknown): boolean {
  return hasTag(JSON.stringify(data ?? null));
}

/** A patch is parsed after its tags are replaced, so braces that are written as escapes reach the pod as text. */
function literalPatch(patch: object): string {
  return JSON.stringify(patch).replaceAll(/\{(?=\{)/g, String.raw`\u007b`);
}
