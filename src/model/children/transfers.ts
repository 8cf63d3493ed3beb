// How a pod asks for artifacts to be moved, and what comes back. Each platform moves them in its own way.
import * as z from "zod";
import { ANNOTATION, HELPER_PREFIX } from "../keys.ts";
import { artifactSchema } from "../manifest/schema/artifacts.ts";
import { type Annotated, readAnnotation } from "./child.ts";

/** Its location is complete, down to the file's name. An `s3` with no bucket is a local run's folder. */
const placedArtifactSchema = artifactSchema.extend({
  name: z.string(),
  path: z.string(),
  /** The key of a folder that must exist, even if this optional part of it does not. */
  partOf: z.string().optional(),
});

const transferRequestSchema = z.object({
  /** Put at their paths before any of the user's containers starts. If one fails, none of those starts. */
  inputs: z.array(placedArtifactSchema),
  /** The containers, init containers included, that see the inputs. By default only `main`. */
  readers: z.array(z.string()).optional(),
  /** Holds the inputs that lie in no other volume, if the workflow has a use of its own for `INPUT_VOLUME`. */
  volume: z.string().optional(),
  /** Read from `main` when it has ended, also after a failure. */
  outputs: z.array(placedArtifactSchema),
  /** Both streams of a container, stored as one plain file. */
  logs: z.array(artifactSchema.extend({ name: z.string(), container: z.string() })),
  /** The run's UID, with which each object that is stored is marked. */
  owner: z.string().optional(),
});

export type PlacedArtifact = z.infer<typeof placedArtifactSchema>;
export type TransferRequest = z.infer<typeof transferRequestSchema>;

/** `missing` says that nothing is at the path. */
export const transferResultSchema = z.union([
  z.literal("saved"),
  z.literal("missing"),
  z.object({ failed: z.string(), fault: z.enum(["User", "System"]).optional() }),
]);
export type TransferResult = z.infer<typeof transferResultSchema>;

/** By artifact name, for each output and log of the request. */
export type TransferResults = Record<string, TransferResult>;

/** The init container that fetches the inputs. Its exit code and termination message tell of a failure. */
export const FETCH_CONTAINER = `${HELPER_PREFIX}fetch`;
/** On a cluster, the container that stores the outputs and logs. */
export const SAVE_CONTAINER = `${HELPER_PREFIX}save`;

/** The exit code of the fetcher, or of an executor task, whose store stayed away. It is `EX_TEMPFAIL`. */
export const OUTAGE_EXIT_CODE = 75;

export function transferRequestOf(pod: Annotated): TransferRequest | undefined {
  return readAnnotation(pod, ANNOTATION.transfers, transferRequestSchema);
}

/** What an input is called in the volume of inputs: its own name, as in Argo, if that can be a file's. */
export function entryNameOf(input: PlacedArtifact, inputs: readonly PlacedArtifact[]): string {
  const isFit = /^[\w-][\w.-]{0,254}$/.test(input.name) && inputs.find(({ name }) => name === input.name) === input;
  return isFit ? input.name : `.${inputs.indexOf(input)}`;
}
