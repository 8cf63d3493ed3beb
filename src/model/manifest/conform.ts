// Data to a typed value, read as Go reads it and with messages for someone who is editing YAML.
import * as z from "zod";
import { type DataMap, isDataList, isDataMap, isDeeperThan } from "./data.ts";
import type { Findings, Place } from "./findings.ts";
import { MAX_NESTING, TOO_DEEP } from "./limits.ts";
import { elide, formatPath, type Path } from "./problem.ts";
import { nonEmptyText, requiredText } from "./schema/fields.ts";
import { type Layout, layoutOf, type Schema } from "./schema/layout.ts";
import { loopItem, parameterValue } from "./schema/parameters.ts";
import { didYouMean, nearest } from "./suggest.ts";

type ObjectLayout = Extract<Layout, { kind: "object" }>;

/** Undefined, with the reasons in `findings`, if `data` does not fit. `at` is where `data` lies in its document. */
export function conform<T>(schema: z.ZodType<T>, data: unknown, findings: Findings, at: Path = []): T | undefined {
  if (isDeeperThan(MAX_NESTING, data)) {
    findings.error(at, TOO_DEEP);
    return undefined;
  }
  const tidier = new Tidier(findings, at);
  const describe = isDataMap(data) && data["kind"] === "Secret" ? describeKind : describeData;
  // Compiling a parser for each part of a manifest would take longer than reading it.
  const result = schema.safeParse(tidier.tidy(schema, data, undefined), {
    error: (issue) => explain(issue, describe),
    jitless: true,
  });
  for (const issue of result.error?.issues.flatMap(innermost) ?? []) {
    const path = [...at, ...issue.path.map((part) => (typeof part === "number" ? part : String(part)))];
    if (!tidier.misspelt.has(formatPath(path))) findings.error(path, issue.message);
  }
  return tidier.foundUnknownKey ? undefined : result.data;
}

/** Where a value has the type of one of a union's options, its faults are those that the option finds within it. */
function innermost(issue: z.core.$ZodIssue): z.core.$ZodIssue[] {
  const options = issue.code === "invalid_union" ? issue.errors : [];
  const within = options.find((faults) => faults.every(({ path }) => path.length > 0));
  return within?.map((fault) => ({ ...fault, path: [...issue.path, ...fault.path] })) ?? [issue];
}

/** Drops what Go takes as unset, and reports and drops unknown keys. The schema checks the rest. */
class Tidier {
  /** The paths of fields that are missing only because their key has been reported as misspelt. */
  readonly misspelt = new Set<string>();
  foundUnknownKey = false;
  readonly #findings: Findings;
  readonly #path: Path;

  constructor(findings: Findings, at: Path) {
    this.#findings = findings;
    this.#path = [...at];
  }

  tidy(schema: Schema, data: unknown, outer: ObjectLayout | undefined): unknown {
    const layout = layoutOf(schema);
    switch (layout.kind) {
      case "object":
        return isDataMap(data) ? this.#object(layout, data, outer) : data;
      case "list":
        return isDataList(data) ? data.map((entry, index) => this.#descend(index, layout.entry, entry, outer)) : data;
      case "map":
        return isDataMap(data) ? this.#map(layout.entry, data) : data;
      case "leaf":
        return layout.schema === parameterValue || layout.schema === loopItem ? this.#value(layout.schema, data) : data;
    }
  }

  /** A value that a step will get as text. */
  #value(schema: Schema, data: unknown): unknown {
    if (holdsRoundedNumber(data)) {
      this.#findings.error([...this.#path], "a number this large does not keep every digit; put it in quotes");
    }
    if (schema === loopItem || typeof data !== "object" || data === null) return data;
    this.#findings.add(
      "warning",
      { path: [...this.#path], rule: "not-in-argo" },
      "a map or a list is passed on as JSON; in Argo it must be in quotes",
    );
    return JSON.stringify(data);
  }

  #descend(part: string | number, schema: Schema, data: unknown, outer: ObjectLayout | undefined): unknown {
    this.#path.push(part);
    const tidied = this.tidy(schema, data, outer);
    this.#path.pop();
    return tidied;
  }

  #object(layout: ObjectLayout, data: DataMap, outer: ObjectLayout | undefined): DataMap {
    const tidied: DataMap = {};
    for (const [key, value] of Object.entries(data)) {
      const field = layout.fields.get(key);
      if (value === undefined) continue;
      if (!field) this.#reportUnknown(key, value, () => (value === null ? "" : this.#hint(key, layout, outer)));
      else if (!isUnset(field, value)) tidied[key] = this.#descend(key, field, value, layout);
    }
    return tidied;
  }

  #map(entry: Schema, data: DataMap): DataMap {
    const entries = Object.entries(data).filter(([, value]) => value !== null || entry === requiredText);
    return Object.fromEntries(
      entries.map(([key, value]) => [key, this.#descend(key, entry, value === null ? "" : value, undefined)]),
    );
  }

  /** One that is null asks for nothing, and generators write many such. */
  #reportUnknown(key: string, value: unknown, hint: () => string): void {
    this.foundUnknownKey ||= value !== null;
    const place: Place = { path: [...this.#path, key], rule: "unknown-field" };
    this.#findings.add(value === null ? "tolerated" : "error", place, () => `unknown field "${elide(key)}"${hint()}`);
  }

  /** A key that is not misspelt is most often indented wrongly. */
  #hint(key: string, { fields }: ObjectLayout, outer: ObjectLayout | undefined): string {
    if (key.includes("\u00A0")) return "; it has a no-break space, which YAML does not count as a space";
    const meant = nearest(key, fields.keys());
    if (meant !== undefined) this.misspelt.add(formatPath([...this.#path, meant]));
    const spelling = meant === undefined ? "" : `; did you mean "${meant}"?`;
    if (outer?.fields.has(key)) return spelling || "; it belongs one level further out";
    for (const [name, field] of spelling ? [] : fields) {
      const inner = layoutOf(field);
      if (inner.kind === "object" && inner.fields.has(key)) return `; it belongs inside a field such as "${name}"`;
    }
    return spelling;
  }
}

/** Fifteen digits always survive, so `1e21` is exact. */
function holdsRoundedNumber(data: unknown): boolean {
  if (typeof data === "number")
    return Math.abs(data) > Number.MAX_SAFE_INTEGER && Number(data.toPrecision(15)) !== data;
  return typeof data === "object" && data !== null && Object.values(data).some(holdsRoundedNumber);
}

function isUnset(field: Schema, value: unknown): boolean {
  if (value !== "") return value === null;
  const layout = layoutOf(field);
  return field === nonEmptyText || (layout.kind === "leaf" && layout.schema instanceof z.ZodEnum);
}

const EXPECTED = new Map([
  ["string", "a string"],
  ["int", "an integer"],
  ["number", "a number"],
  ["boolean", "true or false"],
  ["array", "a list"],
  ["object", "a map"],
  ["record", "a map"],
]);

function explain(issue: z.core.$ZodRawIssue, describe: (data: unknown) => string): string | undefined {
  const { input } = issue;
  if (input === undefined) return "is required";
  switch (issue.code) {
    case "invalid_type": {
      const expected = EXPECTED.get(issue.expected) ?? issue.expected;
      return `must be ${expected}, but is ${describe(input)}${adviceOnType(issue.expected, input)}`;
    }
    case "invalid_value": {
      const values = issue.values.map(String);
      const hint = typeof input === "string" ? didYouMean(input, values) : "";
      return `must be ${values.length > 1 ? "one of " : ""}${values.join(", ")}, but is ${describe(input)}${hint}`;
    }
    case "too_small":
      return `must be at least ${issue.minimum}`;
    case "too_big":
      return `must be at most ${issue.maximum}`;
    default:
      return undefined;
  }
}

function describeData(data: unknown): string {
  if (typeof data === "string") return JSON.stringify(elide(data));
  if (typeof data === "number" || typeof data === "boolean") return `the ${typeof data} ${data}`;
  return describeKind(data);
}

/** Without the value, which a Secret keeps to itself. */
function describeKind(data: unknown): string {
  if (data === null) return "empty";
  if (typeof data !== "object") return `a ${typeof data}`;
  return isDataList(data) ? "a list" : "a map";
}

function adviceOnType(expected: string, data: unknown): string {
  if (expected === "string" && (typeof data === "number" || typeof data === "boolean")) return "; put it in quotes";
  if (expected === "array" && isDataMap(data)) return '; is a "- " missing?';
  if (typeof data !== "string" || (expected !== "number" && expected !== "boolean")) return "";
  if (data.includes("{{")) return "; this field cannot hold a tag";
  return /^(-?\d+|true|false)$/.test(data) ? "; remove the quotes" : "";
}
