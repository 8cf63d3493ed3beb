import { type FileReport, lintFiles, type ManifestFile } from "../../model/manifest/lint/files.ts";
import { isError } from "../../model/manifest/problem.ts";
import { UsageError } from "../../model/service-errors.ts";
import { append } from "../../util/lists.ts";
import { counted } from "../../util/words.ts";
import { EXIT } from "../exit.ts";
import { clusterCallerOf, type LintOptions } from "../options.ts";
import { checkStandardInputOnce, expandPath, readSource, STANDARD_INPUT } from "../sources.ts";
import { FEEDBACK, printDiagnostic } from "../terminal/feedback.ts";
import { printObject } from "../terminal/print-object.ts";
import { stdout, type Style } from "../terminal/terminal.ts";

async function lintPaths(paths: readonly string[], { ignore }: LintOptions): Promise<FileReport[]> {
  checkStandardInputOnce(paths);
  const files: ManifestFile[] = [];
  for (const path of new Set((await Promise.all(paths.map(expandPath))).flat())) {
    // An empty pipe usually means that the command before it failed.
    const emptiness = path === STANDARD_INPUT ? "error" : "warning";
    files.push({ ...(await readSource(path)), isFound: !paths.includes(path), emptiness });
  }
  return lintFiles(files, ignore);
}

async function lintCluster(options: LintOptions): Promise<FileReport[]> {
  const { AdminService } = await import("../../service/admin-service.ts");
  return new AdminService(clusterCallerOf(options), FEEDBACK).lint(options.ignore);
}

export async function lint(paths: readonly string[], options: LintOptions): Promise<number> {
  const isOfCluster = Boolean(options.allNamespaces ?? options.namespace ?? options.kube);
  if (isOfCluster === paths.length > 0)
    throw new UsageError("give either files, or -A, -n or -k for what is on a cluster");
  const reports = await (isOfCluster ? lintCluster(options) : lintPaths(paths, options));
  const noun = isOfCluster ? "object" : "file";
  const diagnostics = reports.flatMap((report) => report.diagnostics);
  const errors = diagnostics.filter(isError).length;
  const warnings = diagnostics.length - errors;

  if (options.output) {
    const summary = reports.map(({ fileName, outcome, reasons }) => ({ fileName, outcome, reasons }));
    printObject({ files: reports.length, errors, warnings, diagnostics, summary }, options.output);
  } else {
    for (const diagnostic of diagnostics) printDiagnostic(stdout, diagnostic);
    const tally =
      diagnostics.length > 0 ? `${counted(errors, "error")}, ${counted(warnings, "warning")}` : "no problems";
    stdout.line(`Checked ${counted(reports.length, noun)}: ${tally}`, errors > 0 ? "red" : "green");
    if (
      reports.length > 1 ||
      reports.some(({ fileName }) => !paths.includes(fileName) && paths[0] !== STANDARD_INPUT)
    ) {
      printSummary(reports, noun);
    }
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
function printSummary(reports: readonly FileReport[], noun: string): void {
  stdout.line("");
  for (const [outcome, heading, style] of HEADINGS) {
    const group = reports.filter((report) => report.outcome === outcome);
    if (group.length === 0 && outcome !== "unchanged") continue;
    stdout.line(`${heading.replace("file", noun)}: ${group.length} of ${counted(reports.length, noun)}`, style);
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
