// kubectl's JSONPath templates, as in `{range .items[*]}{.metadata.name}{"\n"}{end}`. What is missing prints nothing.
import { ParseError } from "../../../expression/errors.ts";
import { sortedEntries } from "../../../expression/json.ts";
import { isList, isMap, isNumber, toText, type Value } from "../../../expression/value.ts";
import { MAX_QUERY_LENGTH, QUERY_TOO_LONG } from "../limits.ts";

type Render = (current: Value, root: Value) => string;

type Select = (current: Value, root: Value) => Value[];

const QUOTED = String.raw`"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'`;
const NAME = String.raw`(?:\\.|[^\s.,[\]{}$@\\])+`;
const FILTER = String.raw`\[\?\(((?:${QUOTED}|[^"')])*)\)\]`;
const STEP = new RegExp(String.raw`(\.\.)(${NAME})?|\.(${NAME})?|${FILTER}|\[((?:${QUOTED}|[^"'\]])+)\]`, "gy");
const MEMBER = new RegExp(String.raw`(?:${QUOTED}|[^,])+`, "g");
const ESCAPES: Readonly<Record<string, string>> = { n: "\n", r: "\r", t: "\t" };

const PIECE = new RegExp(String.raw`\{((?:${QUOTED}|[^{}"'])*)\}|[^{]+|\{`, "g");

/** Throws a `ParseError`. */
export function parseJsonPath(template: string): (object: Value) => string {
  if (template.length > MAX_QUERY_LENGTH) throw new ParseError(QUERY_TOO_LONG);
  const pieces = template.matchAll(PIECE);

  const block = (isRange: boolean): Render => {
    const parts: Render[] = [];
    const render: Render = (current, root) => parts.map((part) => part(current, root)).join("");
    for (let next = pieces.next(); !next.done; next = pieces.next()) {
      const [text, braced] = next.value;
      const action = braced?.trim();
      if (text === "{") throw new ParseError(`'${template}' has a { that is not closed`);
      if (action === "end" && isRange) return render;
      parts.push(action === undefined ? () => text : partFor(action));
    }
    if (isRange) throw new ParseError(`'${template}' has a {range} with no {end}`);
    return render;
  };

  const partFor = (action: string): Render => {
    if (/^["']/.test(action)) {
      const text = unquote(action);
      return () => text;
    }
    const ranged = /^range\s+(.*)$/s.exec(action)?.[1];
    const select = parsePath(ranged ?? action);
    const [show, separator]: [Render, string] = ranged === undefined ? [toText, " "] : [block(true), ""];
    return (current, root) =>
      select(current, root)
        .map((value) => show(value, root))
        .join(separator);
  };

  const render = block(false);
  return (object) => render(object, object);
}

function unquote(text: string): string {
  if (!new RegExp(`^(?:${QUOTED})$`, "s").test(text)) throw new ParseError(`${text} is not one quoted string`);
  return text.slice(1, -1).replaceAll(/\\(.)/gs, (_, character: string) => ESCAPES[character] ?? character);
}

/** One path of a template, as in `.status.conditions[?(@.type=="Ready")].status`. */
function parsePath(path: string): Select {
  const body = path.replace(/^[$@]/, "");
  const matches = [...body.matchAll(STEP)];
  if (matches.map(([text]) => text).join("") !== body) throw new ParseError(`'${path}' is not a path such as .a.b[0]`);
  const steps = matches.flatMap(([, descent, deepName, name = deepName, filter, members]): Select[] => [
    ...(descent ? [descendantsOf] : []),
    ...(name === undefined ? [] : [name === "*" ? childrenOf : fieldStep(name.replaceAll(/\\(.)/g, "$1"))]),
    ...(filter === undefined ? [] : [filterStep(filter.trim())]),
    ...(members === undefined ? [] : [unionStep(members)]),
  ]);
  return (current, root) =>
    steps.reduce((values, step) => values.flatMap((value) => step(value, root)), [path[0] === "$" ? root : current]);
}

function childrenOf(value: Value): Value[] {
  if (isList(value)) return [...value];
  return isMap(value) ? sortedEntries(value).map(([, child]) => child) : [];
}

function descendantsOf(value: Value): Value[] {
  return [value, ...childrenOf(value).flatMap(descendantsOf)];
}

function fieldStep(name: string): Select {
  return (value) => {
    const child = isMap(value) ? value.get(name) : undefined;
    return child === undefined ? [] : [child];
  };
}

function unionStep(members: string): Select {
  const steps = (members.match(MEMBER) ?? []).map((member) => memberStep(member.trim()));
  return (value, root) => steps.flatMap((step) => step(value, root));
}

function memberStep(member: string): Select {
  if (member === "*") return childrenOf;
  if (/^["']/.test(member)) return fieldStep(unquote(member));
  const [isIndexed, start, colon, end, stride] = /^(-?\d+)?(:(-?\d+)?(?::([1-9]\d*)?)?)?$/.exec(member) ?? [];
  if (!isIndexed) throw new ParseError(`[${member}] is not an index, a slice or a quoted key`);
  const from = Number(start ?? 0);
  const to = colon === undefined ? from + 1 || Infinity : Number(end ?? Infinity);
  return (value) => {
    if (!isList(value) || (colon === undefined && value.at(from) === undefined)) return [];
    return value.slice(from, to).filter((_, index) => index % Number(stride ?? 1) === 0);
  };
}

const COMPARISONS: Readonly<Record<string, (order: number) => boolean>> = {
  "==": (order) => order === 0,
  "!=": (order) => order !== 0,
  "<": (order) => order < 0,
  "<=": (order) => order <= 0,
  ">": (order) => order > 0,
  ">=": (order) => order >= 0,
};

function filterStep(filter: string): Select {
  const [, left = filter, operator, right = ""] = /^([^=!<>]+)(==|!=|<=|>=|<|>)(.+)$/s.exec(filter) ?? [];
  const subject = operandOf(left.trim());
  const compare = COMPARISONS[operator ?? ""];
  const other = compare && operandOf(right.trim());
  return (value, root) =>
    childrenOf(value).filter((item) => {
      const [a] = subject(item, root);
      if (a === undefined || !other) return a !== undefined;
      const [b] = other(item, root);
      return b !== undefined && compare(orderOf(a, b));
    });
}

function operandOf(text: string): Select {
  if (/^[@$]/.test(text)) return parsePath(text);
  const isNumeral = /^-?\d+(?:\.\d+)?$/.test(text);
  const literal = text === "true" || text === "false" ? text === "true" : isNumeral ? Number(text) : unquote(text);
  return () => [literal];
}

/** NaN for values that have no order. */
function orderOf(a: Value, b: Value): number {
  if (isNumber(a) && isNumber(b)) return Number(a) - Number(b);
  if (a === b) return 0;
  return typeof a === "string" && typeof b === "string" ? (a < b ? -1 : 1) : Number.NaN;
}
