import { z } from "zod";
import { isDataMap } from "../data.ts";

const PROTO = "__proto__";

/** The library's record drops the key `__proto__` without a word. This one checks and keeps it like any other. */
const KeyKeepingRecord = z.core.$constructor<z.ZodRecord>("KeyKeepingRecord", (schema, definition) => {
  z.ZodRecord.init(schema, definition);
  const parseOthers = schema._zod.parse.bind(schema._zod);
  schema._zod.parse = (payload, context) => {
    const input: unknown = payload.value;
    const result = parseOthers(payload, context);
    if (result instanceof Promise || !isDataMap(input) || !Object.hasOwn(input, PROTO)) return result;
    const entry = definition.valueType._zod.run({ value: input[PROTO], issues: [] }, context);
    if (entry instanceof Promise) throw new z.core.$ZodAsyncError();
    result.issues.push(...z.core.util.prefixIssues(PROTO, entry.issues));
    // A computed key makes a property, where an assignment would set the prototype.
    result.value = { ...(isDataMap(result.value) && result.value), [PROTO]: entry.value };
    return result;
  };
});

const anyKey = z.string();

/** For every map whose keys are a user's to choose. */
export function mapOf<Entry extends z.ZodType>(entry: Entry): z.ZodRecord<z.ZodString, Entry> {
  return new KeyKeepingRecord({ type: "record", keyType: anyKey, valueType: entry }) as z.ZodRecord<z.ZodString, Entry>;
}
