import * as z from "zod";
import { orUndefined } from "./errors.ts";

export const anyList = z.array(z.unknown());

/** Undefined unless the text is JSON of this shape. It gives no reason, since that could quote a secret. */
export function parseJsonAs<T>(schema: z.ZodType<T>, text: string | undefined): T | undefined {
  return orUndefined(() => schema.parse(JSON.parse(text ?? "")));
}
