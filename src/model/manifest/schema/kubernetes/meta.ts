import * as z from "zod";
import { anyObject, flag, integer, listOf, object, objects, requiredText, text, textMap, texts } from "../fields.ts";

/** Includes what the API server adds, so that the output of `kubectl get` can be read back. */
export const objectMetaSchema = z.strictObject({
  name: text,
  generateName: text,
  namespace: text,
  labels: textMap,
  annotations: textMap,
  finalizers: texts,
  ownerReferences: objects({
    apiVersion: requiredText,
    kind: requiredText,
    name: requiredText,
    uid: requiredText,
    controller: flag,
    blockOwnerDeletion: flag,
  }),
  uid: text,
  resourceVersion: text,
  generation: integer,
  selfLink: text,
  creationTimestamp: text,
  deletionTimestamp: text,
  deletionGracePeriodSeconds: integer,
  managedFields: listOf(anyObject.unwrap()),
});

export const labelsAndAnnotations = object({ labels: textMap, annotations: textMap });

export const labelSelectorSchema = z.strictObject({
  matchLabels: textMap,
  matchExpressions: objects({ key: requiredText, operator: requiredText, values: texts }),
});
export const labelSelector = labelSelectorSchema.optional();

export const localReference = object({ name: text });
/** One key of a ConfigMap or a Secret. */
export const keySelector = object({ name: text, key: requiredText, optional: flag });
