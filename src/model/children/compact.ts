// A wide run keeps thousands of finished pods, which differ in little but their names.
import { isDataList, isDataMap } from "../manifest/data.ts";
import type { Child } from "./child.ts";
import { hasFinished } from "./pod-facts.ts";

/** Makes a function that gives each pod that is done with as an equal one, which shares all it can with the last. */
export function podCompactor(): (child: Child) => Child {
  let last: Child | undefined;
  return (child) => {
    const isDoneWith = child.kind === "Pod" && hasFinished(child) && !child.metadata.finalizers?.length;
    return isDoneWith ? (last = sharedWith(last, child) as Child) : child;
  };
}

/** A value equal to `next`, in which each part that equals the same part of `earlier` is that very part. */
function sharedWith(earlier: unknown, next: unknown): unknown {
  if (isDataList(earlier) && isDataList(next)) {
    const list = next.map((item, index) => sharedWith(earlier[index], item));
    return list.length === earlier.length && list.every((item, index) => item === earlier[index]) ? earlier : list;
  }
  if (!isDataMap(earlier) || !isDataMap(next)) return earlier === next ? earlier : next;
  const map = { ...next };
  const keys = Object.keys(map);
  for (const key of keys) map[key] = sharedWith(earlier[key], map[key]);
  const isSame = (key: string): boolean => key in earlier && map[key] === earlier[key];
  return keys.length === Object.keys(earlier).length && keys.every(isSame) ? earlier : map;
}
