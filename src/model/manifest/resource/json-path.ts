// kubectl's JSONPath templates, as in `{range .items[*]}{.metadata.name}{"\n"}{end}`. What is missing prints nothing.
import { ParseError } from "../../../expression/errors.ts";
import { toText, type Value } from "../../../expression/value.ts";
import { MAX_QUERY_LENGTH, QUERY_TOO_LONG } from "../limits.ts";
import { parsePath, QUOTED, unquote } from "./path-steps.ts";

type Render = (current: Value, root: Value) => string;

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
