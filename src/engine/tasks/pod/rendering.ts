// Some fields of a template are read once more after their tags are replaced: by the kubelet, as YAML, or as an
// expression. Data is written into them so that it comes out of that reading as it went in.
import type { Render } from "../../../expression/tags.ts";
import {
  asData,
  authored,
  EXPR,
  isJson,
  masked,
  partsOf,
  sourceIn,
  type Text,
  TextBuilder,
} from "../../../expression/text.ts";
import { TemplateError } from "../../../model/errors.ts";
import { type DataMap, isDataList, isDataMap } from "../../../model/manifest/data.ts";
import { parseEmbeddedYaml } from "../../../model/manifest/yaml/read.ts";

const CONTAINER = String.raw`(?:container|script|(?:containerSet\.containers|containers|initContainers|sidecars)\.\*)`;
const EXPANDED_BY_KUBELET = new RegExp(
  String.raw`^${CONTAINER}\.(?:(?:command|args|\w+Probe\.exec\.command)\.\*|env\.\*\.value|volumeMounts\.\*\.subPathExpr)$`,
);
const EXPRESSIONS = new Set(["http.successCondition", "data.transformation.*.expression"]);

const PLACEHOLDER = /wakeless(\d+)data/;

export const renderField: Render = (text, path) => {
  if (text.data.length === 0) return text.value;
  const field = path.join(".");
  if (field === "podSpecPatch") return forPatch(text);
  if (EXPRESSIONS.has(field)) return sourceIn(EXPR, text);
  return EXPANDED_BY_KUBELET.test(field) ? forKubelet(text) : text.value;
};

/** The kubelet replaces `$(NAME)` by a variable and `$$` by `$`. Those that the author did not write are escaped. */
function forKubelet(text: Text): string {
  const { value } = text;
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
 * Data gives structure only where the author left it room: on lines of its own, or as a whole value in JSON.
 */
function forPatch(text: Text): string {
  const parts = [...partsOf(text)];
  const held = parts.map(([part]) => part);
  const dollar = placeholder(held.push("$") - 1);
  const parseWith = (isStructure: (index: number) => boolean): DataMap | undefined => {
    const source = parts.map(([part, isData], index) => {
      if (!isData) return part;
      return isStructure(index) ? part.replaceAll("$", dollar) : placeholder(index);
    });
    const parsed = parseEmbeddedYaml(source.join(""));
    return "value" in parsed && isDataMap(parsed.value) ? parsed.value : undefined;
  };
  const outline = parseWith(() => false);
  const wholeValues = new Set(JSON.stringify(outline ?? null).match(/"wakeless\d+data"/g));
  // With no outline, the data is what makes the patch a map.
  const patch = parseWith(
    (index) => !outline || (wholeValues.has(`"${placeholder(index)}"`) && hasRoom(held[index - 1], held[index])),
  );
  if (!patch)
    throw new TemplateError("invalid podSpecPatch: with the values of its tags it is not a map in YAML or JSON");
  return JSON.stringify(filled(patch, [], held));
}

function placeholder(index: number): string {
  return `wakeless${index}data`;
}

function hasRoom(before = "", data = ""): boolean {
  const lead = before.trimEnd();
  if (/(?:["']|[|>][-+\d]{0,2})$/.test(lead.slice(-3))) return false;
  return before.includes("\n", lead.length) || data.startsWith("\n") || isJson(data);
}

function filled(node: unknown, path: readonly string[], held: readonly string[]): unknown {
  const restore = (string: string): Text => {
    const text = new TextBuilder();
    for (const [index, part] of string.split(PLACEHOLDER).entries()) {
      text.append(index % 2 === 0 ? authored(part) : asData(held[Number(part)] ?? ""));
    }
    return text;
  };
  if (typeof node === "string") return renderField(restore(node), path);
  if (isDataList(node)) return node.map((member) => filled(member, [...path, "*"], held));
  if (!isDataMap(node)) return node;
  return Object.fromEntries(
    Object.entries(node).map(([key, member]) => [restore(key).value, filled(member, [...path, key], held)]),
  );
}
