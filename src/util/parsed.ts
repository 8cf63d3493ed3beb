import * as z from "zod";

/** A schema for text that `read` makes something of. */
export function parsed<T>(read: (text: string) => T | undefined, expectation: string): z.ZodType<T, string> {
  return z.string(expectation).transform((text, context) => {
    const value = read(text);
    if (value === undefined) context.addIssue({ code: "custom", message: expectation });
    return value ?? z.NEVER;
  });
}
