import { type Budget, checkTextLength } from "../../limits.ts";
import { type Match, matches, matchesOf } from "../../regex.ts";
import { type Callable, count, define, type Library, text } from "../signature.ts";
import { rewriter } from "./strings.ts";

/** Go's replacement syntax: `$1`, `${name}`, and `$$` for a dollar. */
function expand(template: string, match: Match, budget: Budget): string {
  budget.spendOnText(template.length);
  return template.replace(/\$(?:\$|(\w+)|\{(\w+)\})/g, (_, bare: string | undefined, braced: string | undefined) => {
    const name = bare ?? braced;
    const piece = name === undefined ? "$" : match.group(name);
    budget.spend(1);
    budget.spendOnText(piece.length);
    return piece;
  });
}

function replacer(replacementFor: (template: string, match: Match, budget: Budget) => string): Callable {
  return define([text, text, text], (pattern, whole, template, { budget }) => {
    let result = "";
    let copied = 0;
    for (const match of matchesOf(pattern, whole, budget)) {
      result += whole.slice(copied, match.start) + replacementFor(template, match, budget);
      checkTextLength(result.length);
      copied = match.end;
    }
    return result + whole.slice(copied);
  });
}

const regexMatch = define([text, text], (pattern, whole, { budget }) => matches(pattern, whole, budget));
const regexFind = define(
  [text, text],
  (pattern, whole, { budget }) => matchesOf(pattern, whole, budget).next().value?.text ?? "",
);
const regexReplaceAll = replacer(expand);
const regexReplaceAllLiteral = replacer((template) => template);

const regexFindAll = define([text, text, count], (pattern, whole, limit, { budget }) => {
  const found: string[] = [];
  for (const match of matchesOf(pattern, whole, budget)) {
    if (found.length === limit) break;
    found.push(match.text);
  }
  return found;
});

const regexSplit = define([text, text, count], (pattern, whole, limit, { budget }) => {
  if (limit === 0) return [];
  const parts: string[] = [];
  let copied = 0;
  for (const { start, end } of matchesOf(pattern, whole, budget)) {
    // An empty match at either end of the text separates nothing.
    if (parts.length === limit - 1 || start === whole.length) break;
    if (end > 0) parts.push(whole.slice(copied, start));
    copied = end;
  }
  return [...parts, whole.slice(copied)];
});

export const SPRIG_REGEXES: Library = {
  regexMatch,
  regexFind,
  regexFindAll,
  regexReplaceAll,
  regexReplaceAllLiteral,
  regexSplit,
  regexQuoteMeta: rewriter((plain) => plain.replace(/[\\.+*?()|[\]{}^$]/g, "\\$&")),
};
