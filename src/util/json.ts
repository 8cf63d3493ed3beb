import * as z from "zod";
import { orUndefined } from "./errors.ts";

export const anyList = z.array(z.unknown());

/** Undefined unless the text is JSON of this shape. It gives no reason, since that could quote a secret. */
export function parseJsonAs<T>(schema: z.ZodType<T>, text: string | undefined): T | undefined {
  return orUndefined(() => schema.parse(JSON.parse(text ?? "")));
}

/** The same text for the same data. The API server sorts an object's fields, and a schema puts them in its own order. */
export function canonicalJson(data: unknown): string {
  return JSON.stringify(data, (_, value: unknown) =>
    value && typeof value === "object" && !Array.isArray(value)
      ? Object.fromEntries(Object.entries(value).toSorted(([a], [b]) => (a < b ? -1 : 1)))
      : value,
  );
}
