// An errand is a pod that does Wakeless's own work, so that the work has the run's rights and never the controller's.
// On a cluster its `main` runs `wakeless agent errand`. A local run does the same work in its own process.
import { z } from "zod";
import { AGENT_IMAGE, ANNOTATION } from "../keys.ts";
import { artifactLocationSchema, artifactSchema } from "../manifest/schema/artifacts.ts";
import { templateSchema } from "../manifest/schema/template.ts";
import { type Annotated, readAnnotation } from "./annotation.ts";

const resourceErrandSchema = z.object({
  type: z.literal("resource"),
  resource: templateSchema.shape.resource.unwrap().omit({ manifestFrom: true }),
  /** Where the input artifact is that `manifestFrom` names. */
  manifestPath: z.string().optional(),
  /** The run, for `setOwnerReference`. */
  owner: z.object({ apiVersion: z.string(), kind: z.string(), name: z.string(), uid: z.string() }),
  outputs: z.array(z.object({ path: z.string(), jsonPath: z.string().optional(), jqFilter: z.string().optional() })),
});

const httpErrandSchema = z.object({ type: z.literal("http"), http: templateSchema.shape.http.unwrap() });

const dataErrandSchema = z.object({
  type: z.literal("data"),
  source: artifactLocationSchema,
  transformations: z.array(z.string()),
});

const deletionErrandSchema = z.object({
  type: z.literal("delete-artifacts"),
  /** With no key. */
  store: artifactSchema.shape.s3.unwrap(),
  keys: z.array(z.string()),
  /** Keys that may also be prefixes, as an unarchived folder's is. */
  trees: z.array(z.string()),
  /** Only objects with this mark are deleted. A run that began before there were marks also has those with none. */
  owner: z.object({ uid: z.string(), hasUnmarked: z.boolean() }).optional(),
});

const errandSchema = z.discriminatedUnion("type", [
  resourceErrandSchema,
  httpErrandSchema,
  dataErrandSchema,
  deletionErrandSchema,
]);

export type Errand = z.infer<typeof errandSchema>;
export type ErrandOf<Type extends Errand["type"]> = Extract<Errand, { type: Type }>;

/** The platform adds what else it needs: its mounts, and defaults for its resources and security context. */
export const ERRAND_CONTAINER = { image: AGENT_IMAGE, command: ["wakeless", "agent", "errand"] };

/** Holds the annotation as the file `ERRAND_FILE`, and under `ERRAND_SECRETS` the Secrets that the errand names. */
export const ERRAND_FOLDER = "/wakeless-errand/request";
export const ERRAND_FILE = "errand.json";
export const ERRAND_SECRETS = "secrets";
export const ERRAND_OUTPUT_FOLDER = "/wakeless-errand/outputs";

export function errandOf(pod: Annotated): Errand | undefined {
  return readAnnotation(pod, ANNOTATION.errand, errandSchema);
}
