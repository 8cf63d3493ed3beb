// Lints files as one collection, and says of each whether it runs as it is.
import { memoizeWeakly } from "../../../util/memoize.ts";
import { checkDocument, isForeign, seemsForeign } from "../check.ts";
import type { Diagnostic } from "../diagnostic.ts";
import { readDocuments } from "../documents.ts";
import { isError, type Problem, type Rule, ruleOf } from "../problem.ts";
import { decode } from "../yaml/decode.ts";
import { checkLinks, Sources } from "./links.ts";

export interface ManifestFile {
  readonly name: string;
  readonly bytes: Uint8Array;
  /** Found by searching a folder, where documents for other tools are to be expected. */
  readonly isFound?: boolean;
  /** What having no document amounts to. */
  readonly emptiness?: "error" | "warning";
}

export interface FileReport {
  readonly fileName: string;
  /**
   * `unchanged`: it runs as it is. `unverified`: the same, as far as can be told without the templates in `reasons`.
   * `stopped`: by what is in `reasons`. `other`: it holds nothing for Wakeless.
   */
  readonly outcome: "unchanged" | "unverified" | "stopped" | "other";
  readonly reasons: readonly string[];
  readonly diagnostics: readonly Diagnostic[];
}

const MISTAKES = "mistakes in the file";
const CHART = "Helm's own tags: lint what `helm template` prints";
const CHART_TAG = /\{\{-? *(\.Values|\.Release|\.Chart|(include|if|range|with) )/;

const contentsOf = memoizeWeakly((file: ManifestFile) => ({ file, ...readDocuments(file.bytes, file.name) }));

/** What is silenced is not shown, but still decides the outcome. The files may refer to `others`, which get no report. */
export function lintFiles(
  files: readonly ManifestFile[],
  silenced: readonly Rule[] = [],
  others: readonly ManifestFile[] = [],
): FileReport[] {
  const read = files.map(contentsOf);
  const sources = new Sources(
    [...read, ...others.map(contentsOf)].flatMap(({ file, documents }) =>
      documents.map(({ value }) => ({ fileName: file.name, value })),
    ),
  );
  const isShown = ({ rule, isSilenced }: Diagnostic): boolean => !isSilenced && !silenced.some((each) => each === rule);
  return read.map((contents) => {
    const report = lintFile(contents.file, contents, sources);
    return { ...report, diagnostics: report.diagnostics.filter(isShown) };
  });
}

function lintFile(
  { name: fileName, bytes, isFound, emptiness = "warning" }: ManifestFile,
  { documents, diagnostics: unread }: ReturnType<typeof readDocuments>,
  sources: Sources,
): FileReport {
  const ours = documents.filter(({ value }) => !isFound || !isForeign(value));
  const unreadable = unread.some(isError) ? decode(bytes).text : undefined;
  const isOthers = ours.length === 0 && (unreadable === undefined || (isFound === true && seemsForeign(unreadable)));
  if (isOthers && (documents.length > 0 || unreadable !== undefined))
    return { fileName, outcome: "other", reasons: [], diagnostics: [] };
  const diagnostics = unread.map((diagnostic): Diagnostic => ({ ...diagnostic, rule: "yaml" }));
  if (isOthers)
    diagnostics.push({ severity: emptiness, rule: "yaml", fileName, message: "there is no document in it" });

  const blockers = new Set(diagnostics.some(isError) ? [CHART_TAG.test(unreadable ?? "") ? CHART : MISTAKES] : []);
  const absent = new Set<string>();
  for (const { value, locate } of ours) {
    const problems = checkDocument(value);
    for (const problem of problems.filter(isError)) blockers.add(reasonFor(problem));
    if (!problems.some(isError)) {
      const links = checkLinks({ fileName, value }, sources);
      for (const source of links.absent) absent.add(source);
      for (const source of links.broken) blockers.add(source);
      if (links.problems.filter(isError).length > links.broken.length) blockers.add(MISTAKES);
      problems.push(...links.problems);
    }
    for (const problem of problems) {
      diagnostics.push({
        ...locate(problem),
        rule: ruleOf(problem),
        ...(problem.isTolerated && { severity: "error" }),
      });
    }
  }
  diagnostics.sort((a, b) => (a.position?.line ?? 0) - (b.position?.line ?? 0));

  if (blockers.size > 0) return { fileName, outcome: "stopped", reasons: [...blockers], diagnostics };
  const outcome = isOthers ? "other" : absent.size > 0 ? "unverified" : "unchanged";
  return { fileName, outcome, reasons: [...absent], diagnostics };
}

function reasonFor({ feature, unsupported, message }: Problem): string {
  return feature ?? (unsupported ? message : MISTAKES);
}
