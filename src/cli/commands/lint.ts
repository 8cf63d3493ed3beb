import { type FileReport, lintFiles, type ManifestFile } from "../../model/manifest/lint/files.ts";
import { isError } from "../../model/manifest/problem.ts";
import { append } from "../../util/lists.ts";
import { counted } from "../../util/words.ts";
import { EXIT } from "../exit.ts";
import type { LintOptions } from "../options.ts";
import { checkStandardInputOnce, expandPath, readSource, STANDARD_INPUT } from "../sources.ts";
import { printDiagnostic } from "../terminal/feedback.ts";
import { printObject } from "../terminal/print-object.ts";
import { stdout, type Style } from "../terminal/terminal.ts";

export async function lint(paths: readonly string[], options: LintOptions): Promise<number> {
  checkStandardInputOnce(paths);
  const files: ManifestFile[] = [];
  for (const path of new Set((await Promise.all(paths.map(expandPath))).flat())) {
    // An empty pipe usually means that the command before it failed.
    const emptiness = path === STANDARD_INPUT ? "error" : "warning";
    files.push({ ...(await readSource(path)), isFound: !paths.includes(path), emptiness });
  }
  const reports = lintFiles(files, options.ignore);
  const diagnostics = reports.flatMap((report) => report.diagnostics);
  const errors = diagnostics.filter(isError).length;
  const warnings = diagnostics.length - errors;

  if (options.output) {
    const summary = reports.map(({ fileName, outcome, reasons }) => ({ fileName, outcome, reasons }));
    printObject({ files: files.length, errors, warnings, diagnostics, summary }, options.output);
  } else {
    for (const diagnostic of diagnostics) printDiagnostic(stdout, diagnostic);
    const tally =
      diagnostics.length > 0 ? `${counted(errors, "error")}, ${counted(warnings, "warning")}` : "no problems";
    stdout.line(`Checked ${counted(files.length, "file")}: ${tally}`, errors > 0 ? "red" : "green");
    if (files.length > 1 || files.some(({ isFound }) => isFound)) printSummary(reports);
  }
  return errors > 0 ? EXIT.failed : EXIT.success;
}

const HEADINGS: [FileReport["outcome"], string, Style][] = [
  ["stopped", "Cannot run yet", "red"],
  ["unverified", "Need templates that are not among these files", "yellow"],
  ["other", "Hold nothing for Wakeless", "dim"],
  ["unchanged", "Run unchanged", "green"],
];

/** Names every file but those that run unchanged, under its reasons with the commonest first. */
function printSummary(reports: readonly FileReport[]): void {
  stdout.line("");
  for (const [outcome, heading, style] of HEADINGS) {
    const group = reports.filter((report) => report.outcome === outcome);
    if (group.length === 0 && outcome !== "unchanged") continue;
    stdout.line(`${heading}: ${group.length} of ${counted(reports.length, "file")}`, style);
    for (const { fileName } of outcome === "other" ? group : []) stdout.line(`  ${fileName}`);

    const filesByReason = new Map<string, string[]>();
    for (const { fileName, reasons } of group) {
      for (const reason of reasons) append(filesByReason, reason, fileName);
    }
    for (const [reason, names] of [...filesByReason].sort(([, a], [, b]) => b.length - a.length)) {
      stdout.line(`  ${reason}`, "bold");
      for (const name of names) stdout.line(`    ${name}`);
    }
  }
}
