// An executor task is Wakeless's own work, done in a pod so that it has the run's rights and never the controller's. On
// a cluster the pod's `main` runs `wakeless agent errand`. A local run does the same work in its own process.
import * as z from "zod";
import { AGENT_IMAGE, ANNOTATION } from "../keys.ts";
import { artifactLocationSchema } from "../manifest/schema/artifacts.ts";
import { templateSchema } from "../manifest/schema/template.ts";
import { type Annotated, readAnnotation } from "./child.ts";

/** What a resource task that has a mark tells the engine. It says nothing unless it knows of all that it has made. */
export const madeObjectsSchema = z.array(
  z.object({
    apiVersion: z.string(),
    kind: z.string(),
    metadata: z.object({ name: z.string(), namespace: z.string().optional(), uid: z.string() }),
  }),
);

export type MadeObjects = z.infer<typeof madeObjectsSchema>;

const resourceTaskSchema = z.object({
  type: z.literal("resource"),
  resource: templateSchema.shape.resource.unwrap().omit({ manifestFrom: true }),
  /** Where the input artifact is that `manifestFrom` names. */
  manifestPath: z.string().optional(),
  /** The run, for `setOwnerReference`. */
  owner: z.object({ apiVersion: z.string(), kind: z.string(), name: z.string(), uid: z.string() }),
  outputs: z.array(z.object({ path: z.string(), jsonPath: z.string().optional(), jqFilter: z.string().optional() })),
  /** For the label `LABEL.madeBy`, if what it makes is to be deleted. */
  mark: z.string().optional(),
});

/** Deletes what a resource task made: the objects that it reported, or else those of its manifest that have its mark. */
const objectDeletionTaskSchema = z.object({
  type: z.literal("delete-objects"),
  manifest: z.string().optional(),
  manifestPath: z.string().optional(),
  flags: z.array(z.string()).optional(),
  mark: z.string(),
  objects: madeObjectsSchema.optional(),
});

const httpTaskSchema = z.object({ type: z.literal("http"), http: templateSchema.shape.http.unwrap() });

const dataTaskSchema = z.object({
  type: z.literal("data"),
  source: artifactLocationSchema,
  transformations: z.array(z.string()),
});

const deletionTaskSchema = z.object({
  type: z.literal("delete-artifacts"),
  /** With no key. */
  store: artifactLocationSchema,
  keys: z.array(z.string()),
  /** Keys that may also be prefixes, as an unarchived folder's is. */
  trees: z.array(z.string()),
  /** Only objects tagged with this UID are deleted, and untagged ones if the run is older than that tagging. */
  owner: z.object({ uid: z.string(), generatedName: z.string().optional(), hasUnmarked: z.boolean() }).optional(),
});

const executorTaskSchema = z.discriminatedUnion("type", [
  resourceTaskSchema,
  objectDeletionTaskSchema,
  httpTaskSchema,
  dataTaskSchema,
  deletionTaskSchema,
]);

export type ExecutorTask = z.infer<typeof executorTaskSchema>;
export type ExecutorTaskOf<Type extends ExecutorTask["type"]> = Extract<ExecutorTask, { type: Type }>;

/** The platform adds what else it needs: its mounts, and defaults for its resources and security context. */
export const EXECUTOR_CONTAINER = { image: AGENT_IMAGE, command: ["wakeless", "agent", "errand"] };

/** Holds the task as `EXECUTOR_TASK_FILE`, and the Secrets that it names under `EXECUTOR_SECRETS`. */
export const EXECUTOR_FOLDER = "/wakeless-errand/request";
export const EXECUTOR_TASK_FILE = "errand.json";
export const EXECUTOR_SECRETS = "secrets";
export const EXECUTOR_OUTPUT_FOLDER = "/wakeless-errand/outputs";

export const MADE_OBJECTS_PATH = `${EXECUTOR_OUTPUT_FOLDER}/made`;

/** What an HTTP task tells the engine. It has a file of its own, so that no response can pass for it. */
export const HTTP_REPORT_PATH = `${EXECUTOR_OUTPUT_FOLDER}/report`;

export const httpReportSchema = z.object({
  /** Set if the body must not be passed on. It completes "it ...". */
  whyWithheld: z.string().optional(),
  retryAfterMs: z.number().optional(),
});

export type HttpReport = z.infer<typeof httpReportSchema>;

export function executorTaskOf(pod: Annotated): ExecutorTask | undefined {
  return readAnnotation(pod, ANNOTATION.executorTask, executorTaskSchema);
}
