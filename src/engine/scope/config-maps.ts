// ConfigMaps, and the parameters that come from them.
import * as z from "zod";
import type { Expand } from "../../expression/scope.ts";
import { authored } from "../../expression/text.ts";
import { TemplateError } from "../../model/errors.ts";
import { LABEL } from "../../model/keys.ts";
import { isDataMap } from "../../model/manifest/data.ts";
import { mapOf } from "../../model/manifest/schema/map.ts";
import type { Parameter } from "../../model/manifest/schema/parameters.ts";
import { memoizeWeakly } from "../../util/memoize.ts";
import type { Find } from "../state/object-reader.ts";
import { isOurs } from "./resolve.ts";

const entries = mapOf(z.string())
  .nullish()
  .transform((record) => new Map(Object.entries(record ?? {})));

const configMapSchema = z.object({ metadata: z.object({ labels: entries, annotations: entries }), data: entries });

export type ConfigMap = z.infer<typeof configMapSchema>;

/** In one namespace. */
export type FindConfigMap = (name: string) => ConfigMap | undefined;

/** One read can serve a whole loop. */
const parseConfigMap = memoizeWeakly((object: object) => configMapSchema.safeParse(object).data);

export function configMapsIn(namespace: string, find: Find): FindConfigMap {
  return (name) => {
    const object = find({ kind: "ConfigMap", namespace, name });
    if (!isDataMap(object)) return undefined;
    const configMap = parseConfigMap(object);
    if (!configMap) throw new TemplateError(`ConfigMap '${name}' holds something other than text`);
    return configMap;
  };
}

/** A manifest may read only the ConfigMaps that are labelled for that use. */
export function requireType(name: string, { metadata }: ConfigMap, type: "Parameter" | "Cache"): void {
  if (metadata.labels.get(LABEL.configMapType) === type) return;
  throw new TemplateError(`ConfigMap '${name}' needs the label ${LABEL.configMapType}: ${type}`);
}

/** Undefined if the parameter names no ConfigMap. */
export function configuredValue({ valueFrom }: Parameter, expand: Expand, find: FindConfigMap): string | undefined {
  if (!valueFrom?.configMapKeyRef) return undefined;
  const { optional, ...ref } = valueFrom.configMapKeyRef;
  const name = expand(authored(ref.name ?? ""), isOurs).value;
  const key = expand(authored(ref.key), isOurs).value;
  const configMap = find(name);
  if (configMap) requireType(name, configMap, "Parameter");
  const value = configMap?.data.get(key) ?? valueFrom.default ?? (optional ? "" : undefined);
  if (value !== undefined) return value;
  throw new TemplateError(`ConfigMap '${name}' ${configMap ? `does not have the key '${key}'` : "does not exist"}`);
}
