// An artifact store, and what Wakeless's own containers do to it.
import { z } from "zod";
import type { ApiObject } from "../objects.ts";
import type { Exit } from "./program.ts";
import { frame } from "./wrapper.ts";

const ERRAND = "wakeless.dev/errand";
const TRANSFERS = "wakeless.dev/transfers";

const outputSchema = z.object({
  path: z.string(),
  s3: z.object({ key: z.string() }),
  artifactGC: z.object({ strategy: z.string().optional() }).optional(),
});

export interface StoredFile {
  /** The pod that saved it. */
  readonly pod: ApiObject;
  /** Its own, if it has one. */
  readonly strategy: string | undefined;
}

export function isExecutorPod({ metadata }: ApiObject): boolean {
  return metadata.annotations?.[ERRAND] !== undefined;
}

export class Bucket {
  readonly files = new Map<string, StoredFile>();
  readonly deleted: StoredFile[] = [];
  refusesDeletes = false;
  onDelete: ((key: string, file: StoredFile) => void) | undefined;

  /** Returns the saver's report. */
  saveFor(pod: ApiObject, { files }: Exit): string {
    const { outputs } = z.object({ outputs: z.array(outputSchema) }).parse(annotationOf(pod, TRANSFERS));
    const results = outputs.map(({ path, s3, artifactGC }) => {
      if (files.has(path)) this.files.set(s3.key, { pod, strategy: artifactGC?.strategy });
      return files.has(path) ? "saved" : "missing";
    });
    return frame("transfers", "ok", JSON.stringify(results));
  }

  /** Says whether it went through. */
  deleteFor(pod: ApiObject): boolean {
    if (this.refusesDeletes) return false;
    for (const key of z.object({ keys: z.array(z.string()) }).parse(annotationOf(pod, ERRAND)).keys) {
      const file = this.files.get(key);
      if (file === undefined) continue;
      this.onDelete?.(key, file);
      this.deleted.push(file);
      this.files.delete(key);
    }
    return true;
  }
}

function annotationOf({ metadata }: ApiObject, name: string): unknown {
  return JSON.parse(metadata.annotations?.[name] ?? "null");
}
