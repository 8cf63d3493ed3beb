// The objects that a local run takes from files, where a cluster would have them already.
import * as z from "zod";
import { flag, requiredText, text, textMap } from "./fields.ts";
import { objectMetaSchema } from "./kubernetes/meta.ts";
import { persistentVolumeClaimSchema } from "./kubernetes/volume.ts";
import { mapOf } from "./map.ts";

const objectFields = { apiVersion: z.literal("v1"), metadata: objectMetaSchema.extend({ name: requiredText }) };

/** Kubernetes skips line breaks, which `base64` inserts unless told otherwise. */
const encoded = z.string().refine((value) => {
  const unwrapped = value.replaceAll(/[\r\n]/g, "");
  return unwrapped.length % 4 === 0 && /^[A-Za-z0-9+/]*={0,2}$/.test(unwrapped);
}, "must be base64");
const encodedMap = mapOf(encoded).optional();

export const suppliedObjectSchema = z.discriminatedUnion("kind", [
  z.strictObject({
    ...objectFields,
    kind: z.literal("ConfigMap"),
    data: textMap,
    binaryData: encodedMap,
    immutable: flag,
  }),
  z.strictObject({
    ...objectFields,
    kind: z.literal("Secret"),
    type: text,
    data: encodedMap,
    stringData: textMap,
    immutable: flag,
  }),
  persistentVolumeClaimSchema.extend({ ...objectFields, kind: z.literal("PersistentVolumeClaim") }),
]);

export type SuppliedObject = z.infer<typeof suppliedObjectSchema>;
