// What a pod asks to find in its volumes, beyond what Kubernetes can put there. Each platform provides it in its own way.
import * as z from "zod";
import { ANNOTATION, ARGO_FOLDER } from "../keys.ts";
import { type Annotated, readAnnotation } from "./child.ts";

/** Written before any of the pod's own containers starts, and open to all of them for writing and running. */
const stagedFileSchema = z.object({ volume: z.string(), name: z.string(), content: z.string() });

export type StagedFile = z.infer<typeof stagedFileSchema>;

/** Followed by its index and `.txt`, this is where Argo leaves an argument that is too long to pass. */
export const ARGUMENT_FILE_PREFIX = "/tmp/argo_arg_";

/** With the value `true`, each holds a container until the file of that name is in its `stateFolderOf`. */
export const PAUSES = { before: "ARGO_DEBUG_PAUSE_BEFORE", after: "ARGO_DEBUG_PAUSE_AFTER" } as const;

export function stagedFilesOf(pod: Annotated): StagedFile[] {
  return readAnnotation(pod, ANNOTATION.files, z.array(stagedFileSchema)) ?? [];
}

/** The containers that honour `PAUSES`, and leave their `exitcode` in their `stateFolderOf`. */
export function attendedOf(pod: Annotated): string[] {
  return readAnnotation(pod, ANNOTATION.attended, z.array(z.string())) ?? [];
}

export function stateFolderOf(container: string): string {
  return `${ARGO_FOLDER}/ctr/${container}`;
}
