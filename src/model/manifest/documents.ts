// A file's bytes to the objects in it, each able to say where in the file a problem lies.
import { isDataList, isDataMap } from "./data.ts";
import type { Diagnostic } from "./diagnostic.ts";
import { MAX_FILE_BYTES } from "./limits.ts";
import { describeProblem, type Path, type Problem, type Rule, ruleOf } from "./problem.ts";
import { decode } from "./yaml/decode.ts";
import { readYaml } from "./yaml/read.ts";
import { mentionsSecret, type Remark } from "./yaml/remark.ts";

export interface SourceDocument {
  value: unknown;
  locate: (problem: Problem) => Diagnostic;
}

/** An unreadable document yields a diagnostic. Unless `keepsLists`, each item of a `kind: List` is a document. */
export function readDocuments(
  bytes: Uint8Array,
  fileName: string,
  { keepsLists = false } = {},
): { documents: SourceDocument[]; diagnostics: Diagnostic[] } {
  if (bytes.length > MAX_FILE_BYTES) {
    const message = `the file is larger than the limit of ${MAX_FILE_BYTES / 2 ** 20} MiB`;
    return { documents: [], diagnostics: [{ severity: "error", fileName, message }] };
  }
  const { text, fault } = decode(bytes);
  const positionAt = positionsIn(text);
  // A fault in the YAML itself belongs to no document yet, so the whole file counts.
  const holdsSecret = mentionsSecret(text);
  const silences = silencesIn(text, positionAt);
  const place = ({ severity, offset, message }: Remark, isSecret = holdsSecret, rule: Rule = "yaml"): Diagnostic => {
    const { lineText, ...position } = positionAt(offset);
    // JSON may have a Secret on the same line as any other object.
    const isHidden = isSecret || (holdsSecret && mentionsSecret(lineText));
    const isSilenced = silences.has(rule) || silences.has(`${position.line} ${rule}`);
    return {
      severity,
      fileName,
      message,
      position: isHidden ? position : { ...position, lineText },
      ...(isSilenced && { isSilenced }),
    };
  };
  if (fault) return { documents: [], diagnostics: [place(fault)] };

  const yaml = readYaml(text);
  const documents = yaml.documents.flatMap((document) =>
    (keepsLists ? [{ value: document.value, path: [] }] : objectsIn(document.value, [])).map(
      ({ value, path }): SourceDocument => {
        const isSecret = holdsSecret && !isOtherThanSecret(value);
        const locate = (problem: Problem): Diagnostic => {
          const offset = document.offsetOf([...path, ...problem.path], problem.culprit);
          const diagnostic = place(
            { severity: problem.severity, offset, message: describeProblem(problem) },
            isSecret,
            ruleOf(problem),
          );
          return problem.unsupported ? { ...diagnostic, unsupported: true } : diagnostic;
        };
        return { value, locate };
      },
    ),
  );
  return { documents, diagnostics: yaml.remarks.map((remark) => place(remark)) };
}

const SILENCE = /# *wakeless-ignore(-file)?:([-a-z, ]+)/g;

/** The rules that are silenced in the whole file, and those on one line after its number. */
function silencesIn(text: string, positionAt: ReturnType<typeof positionsIn>): Set<string> {
  const silences = new Set<string>();
  for (const { 1: isForFile, 2: rules = "", index } of text.matchAll(SILENCE)) {
    const { line, column, lineText } = positionAt(index);
    // On a line of its own, it is about the next.
    const target = lineText.search(/\S/) === column - 1 ? line + 1 : line;
    for (const rule of rules.split(/[, ]+/)) silences.add(isForFile ? rule : `${target} ${rule}`);
  }
  return silences;
}

/** The items of a `SecretList` have no kind. */
function isOtherThanSecret(value: unknown): boolean {
  return isDataMap(value) && typeof value.kind === "string" && value.kind.toLowerCase() !== "secret";
}

/** `kubectl get` prints a `List`, and the API answers with a `WorkflowList` and the like. */
function objectsIn(value: unknown, path: Path): { value: unknown; path: Path }[] {
  if (!isDataMap(value) || typeof value.kind !== "string" || !value.kind.endsWith("List")) return [{ value, path }];
  if (value.items === null) return [];
  if (!isDataList(value.items)) return [{ value, path }];
  return value.items.flatMap((item, index) => objectsIn(item, [...path, "items", index]));
}

/** Finds lines only as far as it is asked, since a file that is refused for its length may have millions. */
function positionsIn(text: string): (offset: number) => Required<NonNullable<Diagnostic["position"]>> {
  const lineStarts = [0];
  const { length } = text.trimEnd();
  const endOfLine = (start: number): number => {
    const end = text.indexOf("\n", start);
    return end < 0 ? text.length : end;
  };
  let searchedTo = endOfLine(0);
  return (rawOffset) => {
    const offset = Math.min(rawOffset, length);
    for (; searchedTo < offset; searchedTo = endOfLine(searchedTo + 1)) lineStarts.push(searchedTo + 1);
    let [low, high] = [0, lineStarts.length - 1];
    while (low < high) {
      const middle = Math.ceil((low + high) / 2);
      if ((lineStarts[middle] ?? 0) <= offset) low = middle;
      else high = middle - 1;
    }
    const start = lineStarts[low] ?? 0;
    return { line: low + 1, column: offset - start + 1, lineText: text.slice(start, endOfLine(start)) };
  };
}
