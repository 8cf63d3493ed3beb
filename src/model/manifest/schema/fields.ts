// The leaves of every schema. They are optional, as nearly every field is, and shared, which keeps start-up cheap.
import * as z from "zod";
import { withoutNulls } from "../data.ts";
import { MAX_NESTING } from "../limits.ts";
import { mapOf } from "./map.ts";

export const requiredText = z.string();
export const text = requiredText.optional();
/** A name or an expression for which, as in Go, the empty string is the same as leaving the field out. */
export const nonEmptyText = requiredText.optional();
export const texts = z.array(requiredText).optional();
export const textMap = mapOf(requiredText).optional();
export const flag = z.boolean().optional();

export const requiredInteger = z.int();
export const integer = requiredInteger.optional();
export const nonNegative = z.int().min(0).optional();
/** The string form lets it hold a tag, a port's name or a percentage. */
export const integerOrText = z.union([requiredInteger, requiredText], "must be an integer or a string").optional();

const requiredQuantity = z.union([z.number(), requiredText], "must be a quantity such as 2, 100m or 1Gi");
export const quantity = requiredQuantity.optional();
export const quantities = mapOf(requiredQuantity).optional();

/** An object whose fields are someone else's to define. */
export const anyObject = mapOf(z.unknown()).optional();
/** A field that says all it has to say by being there: `{}`. */
export const marker = z.strictObject({}).optional();

/** An optional object that takes no other keys. */
export function object<Shape extends z.ZodRawShape>(shape: Shape): z.ZodOptional<z.ZodObject<Shape, z.core.$strict>> {
  return z.strictObject(shape).optional();
}

export function listOf<Entry extends z.ZodType>(entry: Entry): z.ZodOptional<z.ZodArray<Entry>> {
  return z.array(entry).optional();
}

/** An optional list of objects that take no other keys. */
export function objects<Shape extends z.ZodRawShape>(
  shape: Shape,
): z.ZodOptional<z.ZodArray<z.ZodObject<Shape, z.core.$strict>>> {
  return listOf(z.strictObject(shape));
}

/** Reads each of these optional fields by itself, and takes an invalid one as unset. Other fields are dropped. */
export function lenient<Shape extends Record<string, z.ZodOptional>>(
  shape: Shape,
): z.ZodType<z.infer<z.ZodObject<Shape>>> {
  const fields = Object.entries(shape).map(
    ([name, field]) =>
      [
        name,
        z
          .preprocess((data) => withoutNulls(data, MAX_NESTING), field)
          .optional()
          .catch(undefined),
      ] as const,
  );
  const schema: z.ZodType = z.object(Object.fromEntries(fields)).catch({});
  return schema as z.ZodType<z.infer<z.ZodObject<Shape>>>;
}
