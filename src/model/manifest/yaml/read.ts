import type { Document } from "yaml";
import { catching } from "../../../util/errors.ts";
import { cached } from "../../../util/memoize.ts";
import {
  MAX_ALIASED_VALUES,
  MAX_ALIASED_VALUES_PER_CHARACTER,
  MAX_EMBEDDED_TOKENS,
  MAX_PROBLEMS,
  MAX_TOKENS,
} from "../limits.ts";
import { elide, type Path } from "../problem.ts";
import { hide, mentionsSecret, type Remark, Unreadable } from "./remark.ts";
import { explainSyntaxError, parseTrees } from "./syntax.ts";
import { TreeReader } from "./tree.ts";

/** One patch can apply to every template and every pod of a run. */
const EMBEDDED_CACHE = { maxEntries: 8, maxTextLength: 1024 * 1024 };

interface YamlDocument {
  value: unknown;
  /** The offset of `culprit` within the value at `path`, or else of that value's key. */
  offsetOf(path: Path, culprit: string | undefined): number;
}

/** Reads YAML or JSON as kubectl does. Empty documents and those with an error are left out. */
export function readYaml(
  text: string,
  maxAliasedValues = MAX_ALIASED_VALUES,
  maxTokens = MAX_TOKENS,
): { documents: YamlDocument[]; remarks: Remark[] } {
  const isSecret = mentionsSecret(text);
  const reader = new TreeReader(maxAliasedValues, isSecret ? hide : elide);
  const documents: YamlDocument[] = [];
  const errors: Remark[] = [];
  const attempt = (read: () => void): void => {
    const fault = catching(Unreadable, read);
    if (fault instanceof Unreadable) errors.push(fault.remark);
  };
  attempt(() => {
    for (const tree of parseTrees(text, maxTokens)) {
      attempt(() => documents.push(...readTree(tree, reader, text, isSecret)));
      if (errors.length >= MAX_PROBLEMS) return;
    }
  });
  return { documents, remarks: [...errors, ...reader.warnings].sort((a, b) => a.offset - b.offset) };
}

function readTree(
  { contents, errors }: Document.Parsed,
  reader: TreeReader,
  text: string,
  isSecret: boolean,
): YamlDocument[] {
  const [firstError] = errors.toSorted((a, b) => a.pos[0] - b.pos[0]);
  if (firstError) throw explainSyntaxError(firstError, text, isSecret);
  const value = reader.read(contents);
  if (contents === null || value === null) return [];

  const offsetOf = (path: Path, culprit: string | undefined): number => {
    const { offset, value: range } = reader.find(contents, path);
    if (!range || !culprit) return offset;
    const index = text.slice(range[0], range[1]).indexOf(culprit);
    return index < 0 ? offset : range[0] + index;
  };
  return [{ value, offsetOf }];
}

/** The value in a string of YAML or JSON, or null if it is empty. It is shared, and must not be changed. */
export const parseEmbeddedYaml = cached(EMBEDDED_CACHE, readEmbeddedYaml);

function readEmbeddedYaml(text: string): { value: unknown } | { error: string } {
  const { documents, remarks } = readYaml(
    text.replaceAll(/\r\n?/g, "\n"),
    text.length * MAX_ALIASED_VALUES_PER_CHARACTER,
    MAX_EMBEDDED_TOKENS,
  );
  const error = remarks.find((remark) => remark.severity === "error");
  if (error) return { error: error.message };
  return documents.length > 1 ? { error: "it holds more than one document" } : { value: documents[0]?.value ?? null };
}
