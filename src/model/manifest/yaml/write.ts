import { Document, Scalar, visit } from "yaml";
import { resolvePlain } from "./scalars.ts";

/** Characters that some YAML reader rejects, or takes for a line end, unless they are escaped. */
const NEEDS_ESCAPE = /[\x7F-\x9F\u2028\u2029\uFEFF\uFFFE\uFFFF]/g;

/** YAML that Wakeless, kubectl and any YAML 1.1 reader all read back as `value`. */
export function toYaml(value: unknown): string {
  const document = new Document(value, { compat: "yaml-1.1", aliasDuplicateObjects: false });
  visit(document, {
    Scalar(_key, node) {
      if (typeof node.value === "string" && needsQuotes(node.value)) node.type = Scalar.QUOTE_DOUBLE;
    },
  });
  return document
    .toString({ lineWidth: 0, doubleQuotedAsJSON: true, singleQuote: false })
    .replaceAll(NEEDS_ESCAPE, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

function needsQuotes(text: string): boolean {
  return resolvePlain(text) !== text || /^(\s|<<$|=$)|\r|[ \t]\n*$/.test(text) || text.search(NEEDS_ESCAPE) >= 0;
}
