// Text to syntax trees, with the `yaml` package bent to accept what kubectl accepts.
import { Composer, type CST, type Document, Lexer, Parser, type YAMLError } from "yaml";
import { MAX_NESTING, TOO_DEEP } from "../limits.ts";
import { shorten } from "../problem.ts";
import { Unreadable } from "./remark.ts";

const STARTS_AS_JSON = /^\s*\{/;

/** Private members of `Lexer`, which are why the package's version is pinned. */
interface LexerInternals {
  indentNext: number;
  parseQuotedScalar(): Generator<string, string>;
}

/** kubectl lets a quoted string continue at any indentation, and published manifests rely on that. */
function lenientLexer(): Lexer {
  const lexer = new Lexer();
  const internals = lexer as unknown as LexerInternals;
  const strict = internals.parseQuotedScalar.bind(internals);
  internals.parseQuotedScalar = function* () {
    const { indentNext } = internals;
    internals.indentNext = 0;
    const nextState = yield* strict();
    internals.indentNext = indentNext;
    return nextState;
  };
  return lexer;
}

/** The documents of a YAML stream, or of a run of JSON objects. Offsets count from the start of `text`. */
export function* parseTrees(text: string): Generator<Document.Parsed> {
  for (const [start, end] of jsonObjectRanges(text) ?? [[0, text.length]]) {
    // Scalars stay strings here, and duplicate keys stay in place: both are dealt with when the tree is read.
    const composer = new Composer({ schema: "failsafe", uniqueKeys: false, resolveKnownTags: false });
    yield* composer.compose(tokens(text.slice(start, end), start), true, end);
  }
}

function* tokens(text: string, startOffset: number): Generator<CST.Token> {
  const parser = new Parser();
  parser.offset = startOffset;
  let previous = "";
  for (const lexeme of lenientLexer().lex(text)) {
    if (lexeme === "{" && previous === "{") {
      const message = 'YAML reads an unquoted "{{" as a map: put the whole value in quotes, as in "{{item}}"';
      throw new Unreadable(parser.offset - 1, message);
    }
    // The stack also holds the document and a scalar.
    if (parser.stack.length > MAX_NESTING + 2) throw new Unreadable(parser.offset, TOO_DEEP);
    yield* parser.next(lexeme);
    previous = lexeme;
  }
  yield* parser.end();
}

/** Where each object starts and ends, if the text is several JSON objects in a row, as `jq` prints them. */
function jsonObjectRanges(text: string): [number, number][] | undefined {
  if (!STARTS_AS_JSON.test(text)) return undefined;
  const ranges: [number, number][] = [];
  let [start, depth, inString] = [0, 0, false];
  for (let index = 0; index < text.length; index++) {
    const character = text.charAt(index);
    if (inString) {
      if (character === "\\") index++;
      inString = character !== '"';
    } else if (character === "{") {
      if (depth++ === 0) start = index;
    } else if (depth === 0) {
      if (character.trim() !== "") return undefined;
    } else if (character === "}") {
      if (--depth === 0) ranges.push([start, index + 1]);
    } else inString = character === '"';
  }
  return depth === 0 && ranges.length > 1 ? ranges : undefined;
}

/** What pasting from a web page, a chat or an editor leaves on a line. The parser's own words would not name it. */
const PASTED_DEBRIS: [RegExp, string][] = [
  [/^```/, "this is a Markdown code fence; remove it"],
  [/(?<=^ {0,200})\/\//, 'a comment starts with "#", and JSON has none'],
  [/\u00A0/, "this is a no-break space, which YAML does not count as a space"],
];

/** Puts the parser's complaint in terms of its likely cause. */
export function explainSyntaxError({ code, message, pos: [offset] }: YAMLError, text: string): Unreadable {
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
  return new Unreadable(offset, `invalid YAML: ${shorten(message.charAt(0).toLowerCase() + message.slice(1))}`);
}
