import { checkDocument } from "../../manifest/check.ts";
import type { Diagnostic } from "../../manifest/diagnostic.ts";
import { readDocuments } from "../../manifest/documents.ts";
import { isError } from "../../manifest/problem.ts";
import { EXIT } from "../errors.ts";
import type { LintOptions } from "../options.ts";
import { printDiagnostic, printObject } from "../output.ts";
import { checkStandardInputOnce, expandPath, readSource, STANDARD_INPUT } from "../sources.ts";
import { counted, stdout } from "../terminal.ts";

async function lintFile(path: string): Promise<Diagnostic[]> {
  const { name, bytes } = await readSource(path);
  const { documents, diagnostics } = readDocuments(bytes, name);
  if (documents.length === 0 && diagnostics.length === 0) {
    // An empty pipe usually means that the command before it failed.
    return [
      {
        severity: path === STANDARD_INPUT ? "error" : "warning",
        fileName: name,
        message: "there is no document in it",
      },
    ];
  }
  const findings = documents.flatMap((document) =>
    checkDocument(document.value).map((problem) => document.locate(problem)),
  );
  return [...diagnostics, ...findings].sort((a, b) => (a.position?.line ?? 0) - (b.position?.line ?? 0));
}

export async function lint(paths: readonly string[], options: LintOptions): Promise<number> {
  checkStandardInputOnce(paths);
  const files = new Set((await Promise.all(paths.map(expandPath))).flat());
  const diagnostics: Diagnostic[] = [];
  for (const file of files) diagnostics.push(...(await lintFile(file)));
  const errors = diagnostics.filter(isError).length;
  const warnings = diagnostics.length - errors;

  if (options.output) {
    printObject({ files: files.size, errors, warnings, diagnostics }, options.output);
  } else {
    for (const diagnostic of diagnostics) printDiagnostic(stdout, diagnostic);
    const tally =
      diagnostics.length > 0 ? `${counted(errors, "error")}, ${counted(warnings, "warning")}` : "no problems";
    stdout.line(`Checked ${counted(files.size, "file")}: ${tally}`, errors > 0 ? "red" : "green");
  }
  return errors > 0 ? EXIT.failed : EXIT.success;
}
