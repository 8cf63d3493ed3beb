// What lets a teardown find the objects of an attempt that died before it could report them.
import { createHash } from "node:crypto";
import { LABEL } from "../../../model/keys.ts";
import type { LiveObject, WrittenObject } from "./objects.ts";

const MAX_GENERATED_LENGTH = 63;
/** Longer than the server's, which can try again if a name is taken. */
const SUFFIX_LENGTH = 8;

export function marked(object: WrittenObject, mark: string | undefined): WrittenObject {
  if (mark === undefined) return object;
  return { ...object, metadata: { ...object.metadata, labels: { ...object.metadata.labels, [LABEL.madeBy]: mark } } };
}

export function markOf({ metadata }: LiveObject): string | undefined {
  return metadata.labels?.[LABEL.madeBy];
}

/** Completes a `generateName` in a way that can be repeated, so that finding the object takes no right to list. */
export function withGeneratedName(object: WrittenObject, index: number, mark: string): WrittenObject {
  const { name, generateName } = object.metadata;
  if (name || !generateName) return object;
  const digest = createHash("sha256").update(`${mark}/${index}`).digest().readBigUInt64BE();
  const suffix = digest.toString(36).slice(-SUFFIX_LENGTH);
  const generated = generateName.slice(0, MAX_GENERATED_LENGTH - SUFFIX_LENGTH) + suffix;
  return { ...object, metadata: { ...object.metadata, name: generated } };
}
