import { stringify } from "yaml";
import * as z from "zod";
import type { Source } from "../../model/input/documents.ts";

const objectSchema = z.looseObject({ metadata: z.looseObject({ name: z.string(), namespace: z.string().optional() }) });

/** An object of a cluster as a file, so that a finding can show its line. It is named as kubectl would take it. */
export function sourceOfObject(kind: string, object: unknown): Source & { readonly namespace: string | undefined } {
  const { status: _status, ...written } = objectSchema.parse(object);
  const { managedFields: _managedFields, ...metadata } = written.metadata;
  const { name, namespace } = metadata;
  const bytes = Buffer.from(stringify({ ...written, kind, metadata }, { version: "1.1", lineWidth: 0 }));
  return { name: `${namespace === undefined ? "" : `${namespace}/`}${kind.toLowerCase()}/${name}`, namespace, bytes };
}
