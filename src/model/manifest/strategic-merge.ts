// Kubernetes' strategic merge patch: maps merge key by key, some lists merge entry by entry, and the rest is replaced.
import { type DataMap, isDataList, isDataMap } from "./data.ts";
import { formatPath, type Path } from "./problem.ts";

export interface MergeRules {
  /** For each list that merges, by the name of its field, the key that identifies an entry. */
  readonly listKeys: ReadonlyMap<string, string>;
  /**
   * A `patch` deletes with null, may hold `$` directives, and throws if it is malformed. In an `overlay` null is merely
   * unset, and whatever is malformed passes through for validation to report.
   */
  readonly mode: "patch" | "overlay";
  /** Whether the map at `path` replaces its counterpart instead of merging with it. */
  readonly isTakenWhole?: (path: Path, change: DataMap) => boolean;
}

export class MergeError extends Error {
  constructor(path: Path, message: string) {
    super(path.length > 0 ? `${formatPath(path)}: ${message}` : message);
  }
}

/** Changes neither argument. */
export function strategicMerge(base: DataMap, patch: DataMap, rules: MergeRules, path: Path = []): DataMap {
  if (rules.isTakenWhole?.(path, patch)) return patch;
  const isPatch = rules.mode === "patch";
  if (isPatch && patch.$patch === "delete") return {};

  const merged = new Map(isPatch ? survivors(base, patch, path) : Object.entries(base));
  for (const [key, change] of Object.entries(patch)) {
    if (isPatch && (key === "$patch" || key === "$retainKeys")) continue;
    if (change !== null && change !== undefined) merged.set(key, mergeField(merged.get(key), change, rules, path, key));
    else if (isPatch) merged.delete(key);
  }
  return Object.fromEntries(merged);
}

/** The entries of `base` that the directives of `patch` leave in place. */
function survivors(base: DataMap, { $patch, $retainKeys }: DataMap, path: Path): [string, unknown][] {
  if ($patch === "replace") return [];
  if ($patch !== undefined) throw new MergeError(path, "$patch must be replace or delete");
  if ($retainKeys === undefined) return Object.entries(base);
  if (!isDataList($retainKeys)) throw new MergeError(path, "$retainKeys must be a list");
  return Object.entries(base).filter(([key]) => $retainKeys.includes(key));
}

function mergeField(current: unknown, change: unknown, rules: MergeRules, parent: Path, field: string): unknown {
  const path = [...parent, field];
  if (isDataMap(change)) {
    const isNew = !isDataMap(current);
    return isNew && rules.mode === "overlay" ? change : strategicMerge(isNew ? {} : current, change, rules, path);
  }
  const listKey = rules.listKeys.get(field);
  if (listKey === undefined || !isDataList(change)) return change;
  const entries = isDataList(current) ? current.filter(isDataMap) : [];
  if (rules.mode === "patch") return patchList(entries, change, listKey, rules, path);
  if (entries.length === 0 || !change.every(isDataMap)) return change;
  return mergeLists(entries, change, listKey, rules, path);
}

function patchList(base: DataMap[], patch: unknown[], listKey: string, rules: MergeRules, path: Path): DataMap[] {
  const isReplaced = patch.some((entry) => isDataMap(entry) && entry.$patch === "replace");
  const deleted = new Set<unknown>();
  const changes: DataMap[] = [];
  for (const [index, entry] of patch.entries()) {
    if (isDataMap(entry) && entry.$patch === "replace") continue;
    if (!isDataMap(entry) || entry[listKey] === undefined) {
      throw new MergeError([...path, index], `needs "${listKey}" to say which entry it changes`);
    }
    if (entry.$patch === "delete") deleted.add(entry[listKey]);
    else changes.push(entry);
  }
  const kept = isReplaced ? [] : base.filter((entry) => !deleted.has(entry[listKey]));
  return mergeLists(kept, changes, listKey, rules, path);
}

/**
 * The changed and new entries come in the order of `changes`. An untouched entry keeps its place ahead of a changed one
 * that it preceded, and otherwise comes later. This is kubectl's order, and it matters to `env` and `initContainers`.
 */
function mergeLists(base: DataMap[], changes: DataMap[], listKey: string, rules: MergeRules, path: Path): DataMap[] {
  const baseIndexes = new Map<unknown, number>();
  base.forEach((entry, index) => baseIndexes.set(entry[listKey], baseIndexes.get(entry[listKey]) ?? index));
  const touched = new Set(changes.map((change) => baseIndexes.get(change[listKey])));

  const merged: DataMap[] = [];
  const mergedIndexes = new Map<unknown, number>();
  let passed = 0;
  const passUntouchedBefore = (end: number): void => {
    for (const entry of base.slice(passed, end)) if (!touched.has(passed++)) merged.push(entry);
  };
  for (const [index, change] of changes.entries()) {
    const key = change[listKey];
    const baseIndex = baseIndexes.get(key);
    // An overlay keeps its repeats: two tolerations may share a key, and two templates of one name must be reported.
    const repeated = rules.mode === "patch" ? mergedIndexes.get(key) : undefined;
    if (repeated === undefined) passUntouchedBefore(baseIndex ?? 0);
    const position = repeated ?? merged.length;
    const current = merged[position] ?? (baseIndex === undefined ? undefined : base[baseIndex]);
    const isUnmatched = !current && rules.mode === "overlay";
    merged[position] = isUnmatched ? change : strategicMerge(current ?? {}, change, rules, [...path, index]);
    mergedIndexes.set(key, position);
  }
  passUntouchedBefore(base.length);
  return merged;
}
