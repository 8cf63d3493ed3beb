// A file's bytes to the objects in it, each able to say where in the file a problem lies.
import { isDataList, isDataMap } from "./data.ts";
import type { Diagnostic } from "./diagnostic.ts";
import { MAX_FILE_BYTES } from "./limits.ts";
import { describeProblem, type Path, type Problem } from "./problem.ts";
import { decode } from "./yaml/decode.ts";
import { readYaml } from "./yaml/read.ts";
import type { Remark } from "./yaml/remark.ts";

export interface SourceDocument {
  value: unknown;
  locate: (problem: Problem) => Diagnostic;
}

const SECRET_KIND = /\bkind["']?: *["']?Secret\b/;

/** A document that cannot be read yields a diagnostic instead. Each item of a `kind: List` is a document. */
export function readDocuments(
  bytes: Uint8Array,
  fileName: string,
): { documents: SourceDocument[]; diagnostics: Diagnostic[] } {
  if (bytes.length > MAX_FILE_BYTES) {
    const message = `the file is larger than the limit of ${MAX_FILE_BYTES / 2 ** 20} MiB`;
    return { documents: [], diagnostics: [{ severity: "error", fileName, message }] };
  }
  const { text, fault } = decode(bytes);
  const positionAt = positionsIn(text);
  // A fault in the YAML itself belongs to no document yet, so the whole file counts.
  const holdsSecret = SECRET_KIND.test(text);
  const place = ({ severity, offset, message }: Remark, isSecret = holdsSecret): Diagnostic => {
    const { lineText = "", ...position } = positionAt(offset);
    if (isSecret) return { severity, fileName, message: withoutValueOn(lineText, message), position };
    return { severity, fileName, message, position: { ...position, lineText } };
  };
  if (fault) return { documents: [], diagnostics: [place(fault)] };

  const yaml = readYaml(text);
  const documents = yaml.documents.flatMap((document) =>
    objectsIn(document.value, []).map(({ value, path }): SourceDocument => {
      const isSecret = isDataMap(value) && value.kind === "Secret";
      const locate = (problem: Problem): Diagnostic => {
        const offset = document.offsetOf([...path, ...problem.path], problem.culprit);
        const diagnostic = place({ severity: problem.severity, offset, message: describeProblem(problem) }, isSecret);
        return problem.unsupported ? { ...diagnostic, unsupported: true } : diagnostic;
      };
      return { value, locate };
    }),
  );
  return { documents, diagnostics: yaml.remarks.map((remark) => place(remark)) };
}

/** The parser quotes what it takes for an alias, a tag or an escape, and an unquoted password can look like any. */
function withoutValueOn(line: string, message: string): string {
  const value = /:\s*[*!|>"](.*)/.exec(line)?.[1] ?? "";
  return message.replaceAll(/(?<=^| )["&*!|>\\](\S{3,})/g, (word, rest: string) =>
    value.includes(rest.slice(0, 3)) ? "…" : word,
  );
}

/** `kubectl get` prints a `List`, and the API answers with a `WorkflowList` and the like. */
function objectsIn(value: unknown, path: Path): { value: unknown; path: Path }[] {
  if (!isDataMap(value) || typeof value.kind !== "string" || !value.kind.endsWith("List")) return [{ value, path }];
  if (value.items === null) return [];
  if (!isDataList(value.items)) return [{ value, path }];
  return value.items.flatMap((item, index) => objectsIn(item, [...path, "items", index]));
}

function positionsIn(text: string): (offset: number) => NonNullable<Diagnostic["position"]> {
  let lineStarts: number[] | undefined;
  const { length } = text.trimEnd();
  return (rawOffset) => {
    lineStarts ??= [0, ...Array.from(text.matchAll(/\n(?!$)/g), (match) => match.index + 1)];
    const offset = Math.min(rawOffset, length);
    let [low, high] = [0, lineStarts.length - 1];
    while (low < high) {
      const middle = Math.ceil((low + high) / 2);
      if ((lineStarts[middle] ?? 0) <= offset) low = middle;
      else high = middle - 1;
    }
    const start = lineStarts[low] ?? 0;
    const end = (lineStarts[low + 1] ?? text.length + Number(!text.endsWith("\n"))) - 1;
    return { line: low + 1, column: offset - start + 1, lineText: text.slice(start, end) };
  };
}
