// Text to syntax trees, with the `yaml` package bent to accept what kubectl accepts.
import { Composer, CST, type Document, Lexer, Parser, type YAMLError } from "yaml";
import { MAX_DOCUMENTS, MAX_NESTING, TOO_DEEP } from "../limits.ts";
import { elide } from "../problem.ts";
import { Unreadable } from "./remark.ts";

const MAX_ERRORS_KEPT = 10;
/** Each of these makes the parser open a collection, or an entry of one. */
const ENTRY_MARKS = new Set(["-", "?", ",", "[", "{"]);
const ENTRY_MARK_WEIGHT = 3;
/** A string in double quotes is built a character at a time. */
const QUOTED_CHARACTERS_PER_TOKEN = 8;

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

/** Private members of `Composer`. */
interface ComposerInternals {
  errors: YAMLError[];
  doc: Document.Parsed | null;
  onError(source: unknown, code: string, message: string, isWarning?: boolean): void;
}

/** Only a document's first error is shown, and each one costs a stack trace. */
function frugalComposer(): Composer {
  // Scalars stay strings here, and duplicate keys stay in place: both are dealt with when the tree is read.
  const composer = new Composer({ schema: "failsafe", uniqueKeys: false, resolveKnownTags: false });
  const internals = composer as unknown as ComposerInternals;
  const [onError, next] = [internals.onError.bind(internals), composer.next.bind(composer)];
  internals.onError = (source, code, message, isWarning) => {
    if (!isWarning && internals.errors.length < MAX_ERRORS_KEPT) onError(source, code, message);
  };
  composer.next = function* (token) {
    if (token.type !== "error" || (internals.doc ?? internals).errors.length < MAX_ERRORS_KEPT) yield* next(token);
  };
  return composer;
}

/** The documents of a YAML stream, or of a run of JSON objects. Offsets count from the start of `text`. */
export function* parseTrees(text: string, maxTokens: number): Generator<Document.Parsed> {
  let [count, documents] = [0, 0];
  const spend = (lexeme: string, offset: number): void => {
    count += weightOf(lexeme);
    if (count <= maxTokens) return;
    throw new Unreadable(offset, `the YAML is longer than the limit of ${maxTokens} tokens`);
  };
  for (const [start, end] of jsonObjectRanges(text) ?? [[0, text.length]]) {
    for (const tree of frugalComposer().compose(tokens(text.slice(start, end), start, spend), true, end)) {
      if (++documents > MAX_DOCUMENTS) {
        throw new Unreadable(tree.range[0], `there are more documents than the limit of ${MAX_DOCUMENTS}`);
      }
      yield tree;
    }
  }
}

/** Goes by the memory that the parser takes. The lexer's own signals are in no text, and cost nothing. */
function weightOf(lexeme: string): number {
  if (lexeme === CST.SCALAR || lexeme === CST.DOCUMENT || lexeme === CST.FLOW_END) return 0;
  if (ENTRY_MARKS.has(lexeme)) return ENTRY_MARK_WEIGHT;
  let weight = 1 + (lexeme.startsWith('"') ? Math.floor(lexeme.length / QUOTED_CHARACTERS_PER_TOKEN) : 0);
  for (let end = lexeme.indexOf("\n", 1); end > 0; end = lexeme.indexOf("\n", end + 1)) weight++;
  return weight;
}

function* tokens(
  text: string,
  startOffset: number,
  spend: (lexeme: string, offset: number) => void,
): Generator<CST.Token> {
  const parser = new Parser();
  parser.offset = startOffset;
  let previous = "";
  for (const lexeme of lenientLexer().lex(text)) {
    spend(lexeme, parser.offset);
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
  for (let index = 0; index < text.length && ranges.length <= MAX_DOCUMENTS; index++) {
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
  const cause = isSecret ? code.toLowerCase().replaceAll("_", " ") : elide(message);
  return new Unreadable(offset, `invalid YAML: ${cause.charAt(0).toLowerCase() + cause.slice(1)}`);
}
