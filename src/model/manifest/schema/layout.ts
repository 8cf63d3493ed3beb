import * as z from "zod";
import { memoizeWeakly } from "../../../util/memoize.ts";

export type Schema = z.core.$ZodType;

/** What a schema holds, with optionality and recursion looked through. */
export type Layout =
  | { kind: "object"; fields: ReadonlyMap<string, Schema> }
  | { kind: "list" | "map"; entry: Schema }
  | { kind: "leaf"; schema: Schema };

/** Every way of reaching one schema gives the identical layout. */
export const layoutOf = memoizeWeakly(inspect);

function inspect(schema: Schema): Layout {
  if (schema instanceof z.ZodOptional || schema instanceof z.ZodLazy) return layoutOf(schema.unwrap());
  if (schema instanceof z.ZodPreprocess) return layoutOf(schema.out);
  if (schema instanceof z.ZodObject) return { kind: "object", fields: new Map(Object.entries<Schema>(schema.shape)) };
  if (schema instanceof z.ZodArray) return { kind: "list", entry: schema.element };
  if (schema instanceof z.ZodRecord) return { kind: "map", entry: schema.valueType };
  // A word may stand in for a map of fields.
  const fields = schema instanceof z.ZodUnion && schema.options.find((option) => option instanceof z.ZodObject);
  return fields ? layoutOf(fields) : { kind: "leaf", schema };
}
