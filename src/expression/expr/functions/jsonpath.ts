import { JSONPathEnvironment, type JSONValue } from "json-p3";
import { once } from "../../../util/memoize.ts";
import { excerpt, ExpressionError } from "../../errors.ts";
import { toJson } from "../../json.ts";
import { type Budget, STEPS_PER_SOURCE_CHARACTER } from "../../limits.ts";
import { isList, isMap, type Value } from "../../value.ts";
import { lengthOfText, memberOf } from "../access.ts";
import { ArgumentError, define, text } from "../signature.ts";
import { readJson } from "./conversions.ts";

const STEPS_PER_QUERY = 100;
const STEPS_PER_VISIT = 5;

/** Made on first use, which is when the library is loaded. */
const environment = once((): JSONPathEnvironment => {
  const made = new JSONPathEnvironment();
  // These two would run a user's pattern on JavaScript's backtracking engine, and Argo has neither.
  made.functionRegister.delete("match");
  made.functionRegister.delete("search");
  return made;
});

/** A path that can name only one place gives the value there. Any other gives a list of what it finds. */
export const jsonpath = define([text, text], (json, path, { budget }) => {
  const document = readJson(json, budget);
  const found = query(document, path, budget);
  if (found !== undefined) return found;
  const length = lengthAt(document, path, budget);
  if (length === undefined) throw new ArgumentError(`there is nothing at ${excerpt(path)}`);
  return length;
});

function query(document: Value, path: string, budget: Budget): Value | undefined {
  budget.spend(STEPS_PER_QUERY + path.length * STEPS_PER_SOURCE_CHARACTER);
  // All of a filter may be evaluated for each thing that is visited.
  const stepsPerVisit = STEPS_PER_VISIT + path.length / 4;
  try {
    const compiled = environment().compile(path.trim().replace(/\[\(@\.length *- *(\d+)\)\]/g, "[-$1]"));
    // The library finds the places, and the values come from our own reading, which keeps large integers.
    const found = Array.from(
      compiled.lazyQuery(metered(JSON.parse(toJson(document, {}, budget)) as JSONValue, budget, stepsPerVisit)),
      (node) => node.location.reduce<Value>((value, key) => memberOf(value, key, budget), document),
    );
    return compiled.singularQuery() ? found[0] : found;
  } catch (error) {
    if (error instanceof ExpressionError || !(error instanceof Error)) throw error;
    throw new ArgumentError(`cannot follow ${excerpt(path)}: ${error.message}`);
  }
}

/** Argo's dialect reads a final `.length` as the size of what comes before. */
function lengthAt(document: Value, path: string, budget: Budget): Value | undefined {
  const value = path.endsWith(".length") ? query(document, path.slice(0, -".length".length), budget) : undefined;
  if (typeof value === "string") return lengthOfText(value, budget);
  if (isList(value)) return BigInt(value.length);
  return isMap(value) ? BigInt(value.size) : undefined;
}

/** Charges for every look into the document, since nested filters can take exponential time to find nothing. */
function metered(node: JSONValue, budget: Budget, stepsPerVisit: number): JSONValue {
  if (typeof node === "string") budget.spendOnText(node.length);
  if (node === null || typeof node !== "object") return node;
  return new Proxy(node, {
    get(target, key): unknown {
      const member = Reflect.get(target, key) as JSONValue;
      budget.spend(Array.isArray(target) && key === "length" ? 1 : stepsPerVisit);
      return metered(member, budget, stepsPerVisit);
    },
    ownKeys(target): (string | symbol)[] {
      const keys = Reflect.ownKeys(target);
      budget.spend(keys.length * STEPS_PER_VISIT);
      return keys;
    },
  });
}
