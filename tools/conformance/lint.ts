// Every file of the index goes through `wakeless lint`, and may be refused only for a reason that the manual lists.
import { readFile } from "node:fs/promises";
import { join, normalize } from "node:path";
import { z } from "zod";
import { startProcess } from "../testcluster/process.ts";
import type { Row } from "./rows.ts";

const MANUAL = join(import.meta.dirname, "../../docs/coming-from-argo.md");

const reportSchema = z.object({
  diagnostics: z.array(z.object({ severity: z.string(), fileName: z.string(), message: z.string() })),
  summary: z.array(z.object({ fileName: z.string(), outcome: z.string(), reasons: z.array(z.string()) })),
});

export interface LintVerdict {
  readonly accepted: number;
  /** For a listed reason, and not expected to run. */
  readonly refused: number;
  readonly failures: readonly { readonly path: string; readonly reason: string }[];
}

export async function lintRows(folder: string, rows: readonly Row[], wakeless: string): Promise<LintVerdict> {
  const command = startProcess(process.execPath, [wakeless, "lint", ".", "-o", "json"], { cwd: folder });
  const [{ exitCode, stdout, stderr }, listed] = await Promise.all([command.exit, listedRefusals()]);
  if (stdout === "") throw new Error(`wakeless lint exited with ${exitCode}: ${stderr}`);
  const { diagnostics, summary } = reportSchema.parse(JSON.parse(stdout));
  const reports = new Map(summary.map((report) => [report.fileName, report]));

  let refused = 0;
  const failures = rows.flatMap(({ path, runs }) => {
    const report = reports.get(normalize(path));
    if (!report) return [{ path, reason: "lint did not find it" }];
    if (report.outcome !== "stopped") return [];
    if (runs === "no" && report.reasons.every((reason) => listed.has(reason.toLowerCase()))) {
      refused++;
      return [];
    }
    const errors = diagnostics.filter(({ fileName, severity }) => fileName === report.fileName && severity === "error");
    return [{ path, reason: errors.map(({ message }) => message).join("; ") }];
  });
  return { accepted: rows.length - refused - failures.length, refused, failures };
}

/** The first column of the manual's table of refusals. */
async function listedRefusals(): Promise<Set<string>> {
  const section = (await readFile(MANUAL, "utf8")).split(/^## /m).find((text) => text.startsWith("Refused")) ?? "";
  return new Set(Array.from(section.matchAll(/^\| (.+?) +\|/gm), ([, feature = ""]) => feature.toLowerCase()));
}
