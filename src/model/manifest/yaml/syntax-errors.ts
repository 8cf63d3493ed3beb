import type { YAMLError } from "yaml";
import { shorten } from "../problem.ts";
import { STARTS_AS_JSON } from "./json-run.ts";
import { Unreadable } from "./remark.ts";

/** What pasting from a web page, a chat or an editor leaves on a line. The parser's own words would not name it. */
const PASTED_DEBRIS: [RegExp, string][] = [
  [/^```/, "this is a Markdown code fence; remove it"],
  [/(?<=^ {0,200})\/\//, 'a comment starts with "#", and JSON has none'],
  [/\u00A0/, "this is a no-break space, which YAML does not count as a space"],
];

/** Puts the parser's complaint in terms of its likely cause. */
export function explainSyntaxError(
  { code, message, pos: [offset] }: YAMLError,
  text: string,
  isSecret: boolean,
): Unreadable {
  const lineStart = text.slice(0, offset).lastIndexOf("\n") + 1;
  const lineEnd = text.indexOf("\n", lineStart);
  const line = text.slice(lineStart, lineEnd < 0 ? undefined : lineEnd);
  for (const [pattern, cause] of PASTED_DEBRIS) {
    const column = line.search(pattern);
    if (column >= 0) return new Unreadable(lineStart + column, cause);
  }
  // JSON may be indented with tabs.
  if (code === "TAB_AS_INDENT" || (/^ *\t/.test(line) && !STARTS_AS_JSON.test(text))) {
    const tab = lineStart + Math.max(0, line.indexOf("\t"));
    return new Unreadable(tab, "YAML cannot be indented with tabs; use spaces");
  }
  if (code === "BLOCK_AS_IMPLICIT_KEY" || code === "MULTILINE_IMPLICIT_KEY") {
    const causes = 'check the indentation of this line and the next, and quote any value that contains ": "';
    return new Unreadable(offset, `invalid YAML: ${causes}`);
  }
  // The parser's message may quote the text, and its code never does.
  const cause = isSecret ? code.toLowerCase().replaceAll("_", " ") : shorten(message);
  return new Unreadable(offset, `invalid YAML: ${cause.charAt(0).toLowerCase() + cause.slice(1)}`);
}
