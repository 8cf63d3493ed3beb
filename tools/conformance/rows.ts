// index.tsv: one row for each manifest, saying where it can run and how it should end.
import { z } from "zod";

export const PLACE_NAMES = ["sandbox", "container", "host", "cluster"] as const;
export type PlaceName = (typeof PLACE_NAMES)[number];

const NONE = "-";

const rowSchema = z
  .object({
    path: z.string().min(1),
    runs: z.enum(["anywhere", "image", "cluster", "no"]),
    expected_phase: z.string(),
    needs: z.string(),
    why_not: z.string(),
    kinds: z.string(),
    notes: z.string(),
    core: z.string(),
  })
  .transform((row) => ({
    path: row.path,
    runs: row.runs,
    expectedPhase: row.expected_phase,
    needs: row.needs === NONE ? [] : row.needs.split(";").map((need) => need.trim()),
    whyNot: row.why_not,
    kinds: row.kinds.split(","),
    isCore: row.core === "core",
    isRandom: /\brandom\b/.test(row.notes),
    sleepSeconds: Number(/\bSLOW (\d+)s/.exec(row.notes)?.[1] ?? 0),
  }));

export type Row = z.infer<typeof rowSchema>;

export function parseIndex(text: string): Row[] {
  const [header = "", ...lines] = text.split(/\r?\n/);
  const columns = header.split("\t");
  return lines.flatMap((line, index) => {
    if (line === "") return [];
    const cells = line.split("\t");
    const row = rowSchema.safeParse(Object.fromEntries(columns.map((column, at) => [column, cells[at]])));
    if (row.success) return [row.data];
    const [issue] = row.error.issues;
    throw new Error(`line ${index + 2}, column ${String(issue?.path[0])}: ${issue?.message}`);
  });
}

export interface Selection {
  readonly core?: boolean;
  readonly quick?: boolean;
  readonly only?: RegExp;
}

export function selectRows(rows: readonly Row[], { core, quick, only }: Selection): Row[] {
  return rows.filter(
    (row) => (!core || row.isCore) && (!quick || row.sleepSeconds === 0) && (only?.test(row.path) ?? true),
  );
}

/** Why the row cannot be judged in this place, if it cannot. */
export function reasonToSkip(row: Row, place: PlaceName): string | undefined {
  if (row.runs === "no") return `has no known end offline (${row.whyNot})`;
  if (row.runs === "cluster" && place !== "cluster") return "needs a cluster";
  if (row.runs === "image" && (place === "sandbox" || place === "host")) return "needs its images";
  if (!row.kinds.includes("Workflow")) return `holds no Workflow (${row.kinds.join(", ")})`;
  const unmet = row.needs.find((need) => !/^\S+\.(ya?ml|json)$/.test(need));
  return unmet === undefined ? undefined : `needs ${unmet}`;
}
