// The difference between two JSON values, as a list of changes that is as small as what differs.
import * as z from "zod";
import { isDataList, isDataMap } from "../../../model/manifest/data.ts";

const pathSchema = z.array(z.string());

export const changeSchema = z.union([
  z.tuple([z.literal("set"), pathSchema, z.unknown()]),
  z.tuple([z.literal("unset"), pathSchema]),
  z.tuple([z.literal("append"), pathSchema, z.array(z.unknown())]),
]);

export type Change = z.infer<typeof changeSchema>;

export function fieldOf(value: unknown, key: string): unknown {
  return isDataMap(value) && Object.hasOwn(value, key) ? value[key] : undefined;
}

function startsWith(list: readonly unknown[], prefix: readonly unknown[]): boolean {
  return (
    list.length >= prefix.length &&
    prefix.every((item, index) => item === list[index] || diff(item, list[index], []).length === 0)
  );
}

/** The changes that turn `before` into `after`, both of which are found at `path`. Undefined means absent. */
export function diff(before: unknown, after: unknown, path: string[]): Change[] {
  if (before === after) return [];
  if (after === undefined) return [["unset", path]];
  if (isDataMap(before) && isDataMap(after)) {
    const keys = new Set([...Object.keys(before), ...Object.keys(after)]);
    return [...keys].flatMap((key) => diff(fieldOf(before, key), fieldOf(after, key), [...path, key]));
  }
  if (isDataList(before) && isDataList(after) && startsWith(after, before)) {
    return after.length === before.length ? [] : [["append", path, after.slice(before.length)]];
  }
  return [["set", path, after]];
}

/** Changes `root` in place, and keeps the change's values. Throws if the change was made for another value. */
export function applyChange(root: object, change: Change): void {
  const [, path] = change;
  const key = path.at(-1);
  const parent = path.slice(0, -1).reduce<unknown>(fieldOf, root);
  if (key === undefined || !isDataMap(parent)) throw new Error(`nothing holds ${path.join(".")}`);

  if (change[0] === "unset") {
    delete parent[key];
  } else if (change[0] === "set") {
    // Assignment would take the key `__proto__` for an instruction.
    Object.defineProperty(parent, key, { value: change[2], enumerable: true, writable: true, configurable: true });
  } else {
    const list = fieldOf(parent, key);
    if (!isDataList(list)) throw new Error(`${path.join(".")} is not a list`);
    for (const item of change[2]) list.push(item);
  }
}
