// Helpers for JSON-like data that no schema has vouched for yet.

export type DataMap = Record<string, unknown>;

export function isDataMap(value: unknown): value is DataMap {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

export function isDataList(value: unknown): value is unknown[] {
  return Array.isArray(value);
}

/** Whether a field says nothing. Clients that are written in Go spell unset fields in all of these ways. */
export function isBlank(value: unknown): boolean {
  return value === undefined || value === "" || value === false || (isDataList(value) && value.length === 0);
}

export function isDeeperThan(levels: number, data: unknown): boolean {
  if (typeof data !== "object" || data === null) return false;
  return levels === 0 || Object.values(data).some((value) => isDeeperThan(levels - 1, value));
}
