// The objects that a resource template is about: as its manifest writes them, and as the cluster has them.
import * as z from "zod";
import type { Collection } from "../../../kube/resources.ts";
import { isDataList, isDataMap } from "../../../model/manifest/data.ts";
import { readYaml } from "../../../model/manifest/yaml/read.ts";
import type { ServedKind } from "./discovery.ts";
import { UnfitObjectError } from "./errors.ts";

const writtenSchema = z.looseObject({
  apiVersion: z.string().regex(/^(?:[a-z\d][a-z\d.-]*\/)?[a-z\d]+$/, "must be a version such as v1 or batch/v1"),
  kind: z.string().min(1),
  metadata: z.looseObject({
    name: z.string().nullish(),
    generateName: z.string().nullish(),
    labels: z.record(z.string(), z.unknown()).nullish(),
    namespace: z.string().nullish(),
    resourceVersion: z.string().nullish(),
    annotations: z.looseObject({}).nullish(),
    ownerReferences: z.array(z.looseObject({ uid: z.unknown(), controller: z.boolean().nullish() })).nullish(),
  }),
});

/** A kind that is never stored, such as a TokenReview, comes back with no name and no UID. */
export const liveSchema = z.looseObject({
  metadata: z.looseObject({
    name: z.string().default(""),
    namespace: z.string().optional(),
    uid: z.string().optional(),
    labels: z.record(z.string(), z.string()).nullish(),
    finalizers: z.array(z.string()).nullish(),
    resourceVersion: z.string().optional(),
  }),
});

export type WrittenObject = z.infer<typeof writtenSchema>;
export type LiveObject = z.infer<typeof liveSchema>;

export interface Place extends Collection {
  readonly resource: ServedKind;
}

/** An object that the action has found or made. */
export interface Handled extends Place {
  readonly object: LiveObject;
  readonly isNew?: boolean;
}

export function nameOf({ resource, object }: Handled): string {
  return `${resource.kind} ${object.metadata.name}`;
}

export function readDocuments(manifest: string): unknown[] {
  const text = manifest.replaceAll(/\r\n?/g, "\n");
  const { documents, remarks } = readYaml(text);
  const error = remarks.find(({ severity }) => severity === "error");
  if (error)
    throw new UnfitObjectError(
      `line ${text.slice(0, error.offset).split("\n").length} of the manifest: ${error.message}`,
    );
  return documents.map(({ value }) => value);
}

/** All are checked before any is sent. */
export function objectsIn(documents: readonly unknown[]): WrittenObject[] {
  const items = documents.flatMap((document) =>
    isDataMap(document) && document["kind"] === "List" && isDataList(document["items"])
      ? document["items"]
      : [document],
  );
  if (items.length === 0) throw new UnfitObjectError("the manifest holds no object");
  return items.map((item, index) => {
    const { data, error } = writtenSchema.safeParse(item);
    if (data) return data;
    const problems = error.issues.map(({ path, message }) => [path.join("."), message].filter(Boolean).join(": "));
    throw new UnfitObjectError(`object ${index + 1} of the manifest: ${problems.join("; ")}`);
  });
}
