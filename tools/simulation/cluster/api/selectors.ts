import type { ApiObject } from "../objects.ts";
import { ApiError } from "./errors.ts";

export type Filter = (object: ApiObject) => boolean;
type Lookup = (key: string) => string | undefined;

const REQUIREMENT = /^(!?)([\w./-]+)(?:\s*(==?|!=)\s*([\w.-]*)|\s+(in|notin)\s*\(([^)]*)\))?$/;

/** The objects that a query's `labelSelector` and `fieldSelector` choose. */
export function filterOf(query: URLSearchParams): Filter {
  const labels = parseSelector(query.get("labelSelector"));
  const fields = parseSelector(query.get("fieldSelector"));
  return (object) =>
    labels.every((holds) => holds((key) => object.metadata.labels?.[key])) &&
    fields.every((holds) => holds((path) => fieldOf(object, path)));
}

function parseSelector(selector: string | null): ((lookup: Lookup) => boolean)[] {
  if (!selector) return [];
  // Commas inside parentheses separate values, not requirements.
  return selector.split(/,(?![^(]*\))/).map((text) => {
    const [, not, key, comparison, value, membership, values] = REQUIREMENT.exec(text.trim()) ?? [];
    if (key === undefined) throw new ApiError("BadRequest", `unable to parse requirement: ${text}`);
    const allowed = (value ?? values)?.split(",").map((entry) => entry.trim());
    const negated = not === "!" || comparison === "!=" || membership === "notin";
    return (lookup) => {
      const actual = lookup(key);
      return (actual !== undefined && (allowed?.includes(actual) ?? true)) !== negated;
    };
  });
}

function fieldOf(object: ApiObject, path: string): string {
  let value: unknown = object;
  for (const key of path.split(".")) value = value instanceof Object ? Reflect.get(value, key) : undefined;
  return typeof value === "string" ? value : "";
}
