// A resource template's conditions: a label selector whose keys are dotted paths into the object.
import { ParseError } from "../../../expression/errors.ts";
import { isList, isMap, toText, type Value } from "../../../expression/value.ts";
import { MAX_QUERY_LENGTH, QUERY_TOO_LONG } from "../limits.ts";

export interface Requirement {
  /** As written. */
  readonly text: string;
  isMetBy(object: Value): boolean;
}

const PATH = String.raw`(?:\\.|[^\s=!<>(),\\])+`;
const PRESENCE = new RegExp(String.raw`^(!?)\s*(${PATH})$`);
const COMPARISON = new RegExp(String.raw`^(${PATH})\s*(==|=|!=|>|<)\s*([^\s=!<>(),"']*)$`);
const MEMBERSHIP = new RegExp(String.raw`^(${PATH})\s+(in|notin)\s*\(([^()=!<>"']*)\)$`);
const INTEGER = /^[+-]?\d+$/;

/** One requirement for each part between commas. Throws a `ParseError`. */
export function parseCondition(condition: string | undefined): Requirement[] {
  if (!condition?.trim()) return [];
  if (condition.length > MAX_QUERY_LENGTH) throw new ParseError(QUERY_TOO_LONG);
  return condition.split(/,(?![^()]*\))/).map((part) => {
    const text = part.trim();
    const { path, test } = parseRequirement(text);
    const keys = (path.match(/(?:\\.|[^.\\])+/g) ?? []).map((key) => key.replaceAll(/\\(.)/g, "$1"));
    if (/[*?|@]|#./.test(path.replaceAll(/\\./g, "_"))) {
      throw new ParseError(`'${path}' must be keys and indexes between dots, with perhaps a # at the end`);
    }
    return { text, isMetBy: (object) => test(textAt(object, keys)) };
  });
}

function parseRequirement(text: string): { path: string; test: (found: string | undefined) => boolean } {
  const [, negation, present] = PRESENCE.exec(text) ?? [];
  if (present !== undefined) return { path: present, test: (found) => (found === undefined) === (negation === "!") };

  const [, path, operator, operand = ""] = COMPARISON.exec(text) ?? MEMBERSHIP.exec(text) ?? [];
  if (path === undefined) {
    throw new ParseError(`'${text}' is not a requirement such as 'status.phase == Succeeded' or 'status.failed > 0'`);
  }
  if (operator === ">" || operator === "<") {
    if (!INTEGER.test(operand)) throw new ParseError(`in '${text}', ${operator} needs a whole number`);
    const sign = operator === ">" ? 1n : -1n;
    return { path, test: (found = "") => INTEGER.test(found) && (BigInt(found) - BigInt(operand)) * sign > 0n };
  }
  const values = operand.split(",").map((value) => value.trim());
  const isNegated = operator === "!=" || operator === "notin";
  return { path, test: (found) => (found !== undefined && values.includes(found)) !== isNegated };
}

function textAt(object: Value, keys: readonly string[]): string | undefined {
  let value: Value | undefined = object;
  for (const key of keys) {
    if (isList(value)) value = key === "#" ? BigInt(value.length) : /^\d+$/.test(key) ? value[Number(key)] : undefined;
    else value = isMap(value) ? value.get(key) : undefined;
  }
  return value === undefined ? undefined : value === null ? "" : toText(value);
}
