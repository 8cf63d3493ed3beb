/** A copy that lacks what is unset, and the optional fields that `fields` has as its keys. */
export function withoutFields<T extends Record<string, unknown>>(source: T, fields: object): T {
  const copy: Record<string, unknown> = {};
  for (const key in source) if (source[key] !== undefined && !Object.hasOwn(fields, key)) copy[key] = source[key];
  return copy as T;
}
