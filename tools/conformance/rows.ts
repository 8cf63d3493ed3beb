// index.tsv: one row for each manifest, saying where it can run and how it should end.
import { z } from "zod";
import type { ArgoResult } from "./argo-results.ts";
import { parseNeed } from "./needs.ts";

export const PLACE_NAMES = ["sandbox", "container", "host", "cluster"] as const;
export type PlaceName = (typeof PLACE_NAMES)[number];

const NONE = "-";
/** These read what other runs have left in a store or a cache, so two runs need not take the same path. */
const STATEFUL_FEATURES = new Set(["data", "memoize"]);
const HELPED_FEATURES = /artifact|^(archiveLogs|resource|data|http)$/i;

const rowSchema = z
  .object({
    path: z.string().min(1),
    runs: z.enum(["anywhere", "image", "cluster", "no"]),
    expected_phase: z.string(),
    needs: z.string(),
    why_not: z.string(),
    features: z.string().default(""),
    notes: z.string(),
    core: z.string(),
  })
  .transform((row) => ({
    path: row.path,
    runs: row.runs,
    expectedPhases: [row.expected_phase],
    needs: row.needs === NONE ? [] : row.needs.split(";").map((need) => parseNeed(need.trim())),
    whyNot: row.why_not,
    isCore: row.core === "core",
    /** Chance, or how far a run gets before its deadline, decides its path. */
    isRandom: /\b(random|deadline)\b/.test(row.notes),
    isStateful: row.features.split(",").some((name) => STATEFUL_FEATURES.has(name)),
    /** On a cluster it takes Wakeless's own image, and maybe an artifact store. */
    isHelped: row.features.split(",").some((name) => HELPED_FEATURES.test(name)),
    /** Any time that the notes mention: a hint for which rows to start first. */
    hintSeconds: Number(/\b(\d+)s\b/.exec(row.notes)?.[1] ?? 0),
    sleepSeconds: Number(/\bSLOW (\d+)s/.exec(row.notes)?.[1] ?? 0),
  }));

export type Row = z.infer<typeof rowSchema> & { readonly argo?: ArgoResult };

/** What Argo made of a row overrules the phase in the index. Where the row varies, either will do. */
export function withArgoResults(rows: readonly Row[], results: readonly ArgoResult[]): Row[] {
  return rows.map((row) => {
    const argo = results.find(({ id }) => id === row.path);
    if (!argo) return row;
    return { ...row, argo, expectedPhases: [...new Set([argo.phase, ...(argo.varies ? row.expectedPhases : [])])] };
  });
}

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
  return undefined;
}
