// Helpers for JSON-like data that no schema has vouched for yet.

export type DataMap = Record<string, unknown>;

export function isDataMap(value: unknown): value is DataMap {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

export function isDataList(value: unknown): value is unknown[] {
  return Array.isArray(value);
}

/** What these keys and indexes lead to, if anything. */
export function memberAt(data: unknown, ...path: (string | number)[]): unknown {
  return path.reduce((holder, part) => {
    if (isDataList(holder)) return holder[Number(part)];
    return isDataMap(holder) && Object.hasOwn(holder, part) ? holder[part] : undefined;
  }, data);
}

/** The map there, or else an empty one. */
export function mapAt(data: unknown, ...path: string[]): DataMap {
  const found = memberAt(data, ...path);
  return isDataMap(found) ? found : {};
}

/** A copy with this value at the end of these keys. */
export function replaced(holder: unknown, [key, ...rest]: readonly (string | number)[], value: unknown): unknown {
  if (key === undefined) return value;
  return { ...mapAt(holder), [key]: replaced(memberAt(holder, key), rest, value) };
}

/** Whether a field says nothing. Clients that are written in Go spell unset fields in all of these ways. */
export function isBlank(value: unknown): boolean {
  return value === undefined || value === "" || value === false || (isDataList(value) && value.length === 0);
}

export function isDeeperThan(levels: number, data: unknown): boolean {
  if (typeof data !== "object" || data === null) return false;
  return levels === 0 || Object.values(data).some((value) => isDeeperThan(levels - 1, value));
}

/** Without the fields that are null, down to this many levels. */
export function withoutNulls(data: unknown, levels: number): unknown {
  if (levels === 0 || typeof data !== "object" || data === null) return data;
  if (isDataList(data)) return data.map((member) => withoutNulls(member, levels - 1));
  const fields = Object.entries(data).filter(([, value]) => value !== null);
  return Object.fromEntries(fields.map(([key, value]) => [key, withoutNulls(value, levels - 1)]));
}

const CHARACTERS_PER_VALUE = 16;

/** About the length of `data` as JSON, without writing it: that could take far more memory than shared strings do. */
export function sizeOf(data: unknown): number {
  if (data === undefined) return 0;
  let size = CHARACTERS_PER_VALUE + (typeof data === "string" ? data.length : 0);
  if (typeof data === "object" && data !== null) for (const value of Object.values(data)) size += sizeOf(value);
  return size;
}
