import * as z from "zod";
import { type DataMap, isDataMap } from "../data.ts";

const PROTO = "__proto__";
/** zod's record drops the key `__proto__` without a word, so that key passes through it under this name. */
const ALIAS = "\0__proto__";

function holds(data: unknown, key: string): data is DataMap {
  return isDataMap(data) && Object.hasOwn(data, key);
}

function renamed(map: DataMap, from: string, to: string): DataMap {
  return Object.fromEntries(Object.entries(map).map(([key, value]) => [key === from ? to : key, value]));
}

const anyKey = z.string();
const restoreKey = z.superRefine<unknown>(
  (map, context) => {
    if (!holds(map, ALIAS)) return;
    context.value = renamed(map, ALIAS, PROTO);
    for (const { path } of context.issues) if (path?.[0] === ALIAS) path[0] = PROTO;
  },
  { when: () => true },
);

/** For every map whose keys are a user's to choose. */
export function mapOf<Entry extends z.ZodType>(entry: Entry): z.ZodPreprocess<z.ZodRecord<z.ZodString, Entry>> {
  return z.preprocess(
    (data) => (holds(data, PROTO) ? renamed(data, PROTO, ALIAS) : data),
    z.record(anyKey, entry).check(restoreKey),
  );
}
