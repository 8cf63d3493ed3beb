// Writes data into the source of a condition or an expression, so that it is read as values and never as operators.
import { anyList, parseJsonAs } from "../util/json.ts";
import { excerpt, ExpressionError } from "./errors.ts";
import { type Budget, checkSourceLength } from "./limits.ts";
import { isWord, partsOf, STRINGS, type Text } from "./text.ts";

interface Language {
  /** For each character that begins a string, those that end it. */
  readonly quotes: Readonly<Record<string, string>>;
  escape(data: string, opening: string): string;
  /** Rewrites literals as JSON of the same shape, and anything else as no JSON. */
  asJson(data: string): string;
}

export const EXPR: Language = {
  quotes: { '"': '"', "'": "'", "`": "`" },
  escape: (data, opening) =>
    opening === "`"
      ? data.replaceAll("`", "` + '`' + `")
      : data
          .replaceAll("\\", "\\\\")
          .replaceAll(opening, `\\${opening}`)
          .replaceAll("\n", "\\n")
          .replaceAll("\r", "\\r"),
  // With a space after it, a string that is not closed does not end in a quote.
  asJson: (data) =>
    `${data} `
      .replaceAll(STRINGS, (string) => (string.endsWith(" ") ? string : '""'))
      .replaceAll(/\b[a-z_]\w*(?=\s*:)|\bnil\b/gi, '""'),
};

export const WHEN: Language = {
  quotes: { '"': `"'`, "'": `"'`, "[": "]" },
  escape: (data) => data.replaceAll(/["'\\\]]/g, String.raw`\$&`),
  asJson: (data) =>
    data
      .replaceAll(/["'](?:[^"'\\]|\\.)*(?:(["'])|\\?$)|\p{L}[\p{L}\d_]*|[[\]{}]/gsu, (token, closing?: string) =>
        closing || /^\p{L}/u.test(token) ? '""' : "?",
      )
      .replaceAll("(", "[")
      .replaceAll(")", "]"),
};

/** Each piece of data becomes part of the string around it, one value, or members of the list around it. */
export function sourceIn(language: Language, text: Text, budget: Budget): string {
  if (text.data.length === 0) return text.value;
  checkSourceLength(text.value);
  budget.spend(2 * text.value.length);
  const parts = [...partsOf(text)];
  let source = "";
  let opening: string | undefined;
  for (const [index, [part, isData]] of parts.entries()) {
    if (!isData) {
      for (const [found] of part.matchAll(/\\.|["'`[\]]/gs)) {
        if (opening === undefined) opening = language.quotes[found] && found;
        else if (language.quotes[opening]?.includes(found)) opening = undefined;
      }
      source += part;
    } else if (opening !== undefined) source += language.escape(part, opening);
    else {
      const [before = "", after = ""] = [parts[index - 1]?.[0], parts[index + 1]?.[0]];
      source += operand(language, part, /[[(,]$/.test(before.trimEnd()) && /^\s*[\]),]/.test(after));
    }
  }
  return source;
}

function operand(language: Language, data: string, isInList: boolean): string {
  if (isWord(data.trim())) return data;
  const count = parseJsonAs(anyList, `[${language.asJson(data)}]`)?.length ?? 0;
  if (count === 1 || (count > 1 && isInList)) return data;
  if (!isInList || !data.includes(",")) return `"${language.escape(data, '"')}"`;
  throw new ExpressionError(`${excerpt(data)} is no list of literals; quote its members, or the tag that gives it`);
}
