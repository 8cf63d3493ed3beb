// An errand is a pod that does Wakeless's own work, so that the work has the run's rights and never the controller's.
// On a cluster its `main` runs `wakeless agent errand`. A local run does the same work in its own process.
import { z } from "zod";
import { artifactLocationSchema, artifactSchema } from "../../manifest/schema/artifacts.ts";
import { templateSchema } from "../../manifest/schema/template.ts";
import { ANNOTATION } from "../keys.ts";
import { type Annotated, readAnnotation } from "./annotation.ts";

const resourceErrandSchema = z.object({
  type: z.literal("resource"),
  /** `manifestFrom.artifact` has its complete location. */
  resource: templateSchema.shape.resource.unwrap(),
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
});

export const errandSchema = z.discriminatedUnion("type", [
  resourceErrandSchema,
  httpErrandSchema,
  dataErrandSchema,
  deletionErrandSchema,
]);

export type Errand = z.infer<typeof errandSchema>;
export type ErrandOf<Type extends Errand["type"]> = Extract<Errand, { type: Type }>;

/** On a cluster, a downward API volume turns the annotation into this file. */
export const ERRAND_PATH = "/wakeless-errand/request/errand.json";
export const ERRAND_OUTPUT_FOLDER = "/wakeless-errand/outputs";

/** What a process of its own would get from its container. */
export interface ErrandSurroundings {
  /** The environment of `main`, with its references resolved. Secrets arrive this way. */
  readonly env: Readonly<Record<string, string | undefined>>;
  /** Stands for SIGTERM. The errand may need some of the grace period to stop what it started. */
  readonly signal: AbortSignal;
  /** One line of standard error. */
  readonly log: (line: string) => void;
}

/** What a process of its own would leave behind. */
export interface ErrandOutcome {
  readonly exitCode: number;
  /** The termination message. */
  readonly message?: string | undefined;
  readonly stdout: string;
  /** By path, as the pod's capture request names them. */
  readonly files: ReadonlyMap<string, string>;
}

/** Never rejects. */
export type PerformErrand = (errand: Errand, surroundings: ErrandSurroundings) => Promise<ErrandOutcome>;

export function errandOf(pod: Annotated): Errand | undefined {
  return readAnnotation(pod, ANNOTATION.errand, errandSchema);
}
