import type * as z from "zod";

export interface Annotated {
  readonly metadata: { readonly annotations?: Record<string, string> | undefined };
}

/** Anyone can edit an annotation, so a damaged one reads as absent. The engine reports what it then does not get. */
export function readAnnotation<T>({ metadata }: Annotated, key: string, schema: z.ZodType<T>): T | undefined {
  const text = metadata.annotations?.[key];
  if (text === undefined) return undefined;
  try {
    return schema.parse(JSON.parse(text));
  } catch {
    return undefined;
  }
}
