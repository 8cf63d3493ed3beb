// Some fields of a template are read once more after their tags are replaced: by the kubelet, as YAML, or as an
// expression. Data is written into them so that it comes out of that reading as it went in.
import { excerpt } from "../../../expression/errors.ts";
import type { Budget } from "../../../expression/limits.ts";
import { EXPR, sourceIn } from "../../../expression/quoting.ts";
import type { Render } from "../../../expression/tags.ts";
import { asData, authored, isWord, masked, partsOf, type Text, TextBuilder } from "../../../expression/text.ts";
import { TemplateError } from "../../../model/errors.ts";
import { type DataMap, isDataList, isDataMap } from "../../../model/manifest/data.ts";
import { parseEmbeddedYaml } from "../../../model/manifest/yaml/read.ts";

const CONTAINER = String.raw`(?:container|script|(?:containerSet\.containers|containers|initContainers|sidecars)\.\*)`;
const EXPANDED_BY_KUBELET = new RegExp(
  String.raw`^${CONTAINER}\.(?:(?:command|args|\w+Probe\.exec\.command)\.\*|env\.\*\.value|volumeMounts\.\*\.subPathExpr)$`,
);
const EXPRESSIONS = new Set(["http.successCondition", "data.transformation.*.expression"]);

const PLACEHOLDER = /wakeless(\d+)data/;
/** For up to three readings as YAML. */
const STEPS_PER_PATCH_CHARACTER = 4;
const STEPS_PER_PATCH_PIECE = 2000;

export const renderField: Render = (text, path, budget) => {
  if (text.data.length === 0) return text.value;
  const field = path.join(".");
  if (field === "podSpecPatch") return forPatch(text, budget);
  if (EXPRESSIONS.has(field)) return sourceIn(EXPR, text, budget);
  return EXPANDED_BY_KUBELET.test(field) ? forKubelet(text, budget) : text.value;
};

/** The kubelet replaces `$(NAME)` by a variable and `$$` by `$`. Those that the author did not write are escaped. */
function forKubelet(text: Text, budget: Budget): string {
  const { value } = text;
  budget.spend(2 * value.length);
  const written = masked(text);
  const lastBracket = value.lastIndexOf(")");
  let result = "";
  let copied = 0;
  for (let at = value.indexOf("$"); at !== -1;) {
    const pair = value.slice(at, at + 2);
    let next = at + 1;
    if (pair === "$$" || pair === "$(") {
      if (!written.startsWith(pair, at)) {
        result += `${value.slice(copied, at)}$`;
        copied = at;
      }
      // Between the brackets the kubelet changes nothing.
      else next = pair === "$(" && at < lastBracket ? value.indexOf(")", at) : at + 2;
    }
    at = value.indexOf("$", next);
  }
  return result + value.slice(copied);
}

/**
 * The patch is parsed with a placeholder for each piece of data, so that none can end its string and add a field.
 * Data gives structure only where the author left it room: on lines of its own, or in place of whole, unquoted values.
 */
function forPatch(text: Text, budget: Budget): string {
  budget.spend(text.value.length * STEPS_PER_PATCH_CHARACTER);
  const parts = [...partsOf(text)];
  const held = parts.map(([part]) => part);
  const [dollar, prefix] = ["$", "wakeless"].map((part) => placeholder(held.push(part) - 1));
  const parseWith = (structureAt: (data: string, index: number) => string | undefined): DataMap | undefined => {
    const source = parts.map(([part, isData], index) => {
      if (!isData || (isWord(part) && !PLACEHOLDER.test(part))) return part;
      const structure = structureAt(part, index);
      return (
        structure?.replaceAll(/\$|wakeless/g, (found) => `${found === "$" ? dollar : prefix}`) ?? placeholder(index)
      );
    });
    const value = parsed(source.join(""));
    return isDataMap(value) ? value : undefined;
  };
  const outline = parseWith(() => undefined);
  const places = JSON.stringify(outline ?? null).matchAll(/"(wakeless\d+data)"(:)?/g);
  const wholeValues = new Map(Array.from(places, ([, name, asKey = ""]) => [name, asKey]));
  const patch = parseWith((data, index) => {
    // With no outline, the data is what makes the patch a map.
    if (!outline) return data;
    const asKey = wholeValues.get(placeholder(index));
    if (asKey === undefined || held[index + 1]?.startsWith(":")) return undefined;
    budget.spend(STEPS_PER_PATCH_PIECE);
    return structureOf(data, held[index - 1] ?? "", asKey !== "");
  });
  if (!patch)
    throw new TemplateError("invalid podSpecPatch: with the values of its tags it is not a map in YAML or JSON");
  return JSON.stringify(filled(patch, [], held, budget));
}

function placeholder(index: number): string {
  return `wakeless${index}data`;
}

function parsed(yaml: string): unknown {
  const result = parseEmbeddedYaml(yaml);
  return "value" in result ? result.value : undefined;
}

/** What takes the place of a whole value, or undefined if the data is one string. Read alone, it cannot reach further. */
function structureOf(data: string, before: string, isInMap: boolean): string | undefined {
  const lead = before.trimEnd();
  if (/(?:["']|[|>][-+\d]{0,2})$/.test(lead.slice(-3))) return undefined;
  const isLiteral = /^\s*["'[{]/.test(data);
  if (/[[{,]$/.test(lead) && (isLiteral || isInMap || data.includes(","))) {
    const members = parsed(isInMap ? `{${data}\n}` : `[${data}\n]`);
    if (isDataList(members) || isDataMap(members)) return JSON.stringify(members).slice(1, -1);
    throw new TemplateError(`invalid podSpecPatch: ${excerpt(data)} is no list of values; quote the tag that gives it`);
  }
  if (before.includes("\n", lead.length) || data.startsWith("\n")) return data;
  return isLiteral ? JSON.stringify(parsed(data)) : undefined;
}

function filled(node: unknown, path: readonly string[], held: readonly string[], budget: Budget): unknown {
  const restore = (string: string): Text => {
    const text = new TextBuilder();
    for (const [index, part] of string.split(PLACEHOLDER).entries()) {
      text.append(index % 2 === 0 ? authored(part) : asData(held[Number(part)] ?? ""));
    }
    // An alias repeats its placeholders.
    budget.spend(text.value.length);
    return text;
  };
  if (typeof node === "string") return renderField(restore(node), path, budget);
  if (isDataList(node)) return node.map((member) => filled(member, [...path, "*"], held, budget));
  if (!isDataMap(node)) return node;
  return Object.fromEntries(
    Object.entries(node).map(([key, member]) => [restore(key).value, filled(member, [...path, key], held, budget)]),
  );
}
