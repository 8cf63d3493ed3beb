// Every function and method that an expression can call. Nothing else of the host is within its reach.
import { ExpressionError } from "../errors.ts";
import { STEPS_PER_MAP } from "../limits.ts";
import { Duration } from "../time/duration.ts";
import { Instant } from "../time/instant.ts";
import { Zone } from "../time/zone.ts";
import { isMap, typeName, type Value } from "../value.ts";
import { COLLECTION_FUNCTIONS } from "./functions/collections.ts";
import { CONVERSION_FUNCTIONS } from "./functions/conversions.ts";
import { jsonpath } from "./functions/jsonpath.ts";
import { NUMBER_FUNCTIONS } from "./functions/numbers.ts";
import { PREDICATE_FUNCTIONS } from "./functions/predicates.ts";
import { STRING_FUNCTIONS } from "./functions/strings.ts";
import { DURATION_METHODS, TIME_FUNCTIONS, TIME_METHODS, ZONE_METHODS } from "./functions/times.ts";
import { type Argument, ArgumentError, type Callable, type Context, type Library, paidFor } from "./signature.ts";
import { SPRIG_DATES } from "./sprig/dates.ts";
import { SPRIG_DICTS } from "./sprig/dicts.ts";
import { SPRIG_ENCODINGS } from "./sprig/encodings.ts";
import { SPRIG_LISTS } from "./sprig/lists.ts";
import { SPRIG_NUMBERS } from "./sprig/numbers.ts";
import { SPRIG_PATHS } from "./sprig/paths.ts";
import { SPRIG_RANDOM } from "./sprig/random.ts";
import { SPRIG_REGEXES } from "./sprig/regexes.ts";
import { SPRIG_STRINGS } from "./sprig/strings.ts";
import { SPRIG_VALUES } from "./sprig/values.ts";
import type { Program } from "./syntax.ts";

const STEPS_PER_CALL = 2;

const BUILT_INS: Library = {
  ...COLLECTION_FUNCTIONS,
  ...CONVERSION_FUNCTIONS,
  ...NUMBER_FUNCTIONS,
  ...PREDICATE_FUNCTIONS,
  ...STRING_FUNCTIONS,
  ...TIME_FUNCTIONS,
  jsonpath,
};

const SPRIG: Library = {
  ...SPRIG_DATES,
  ...SPRIG_DICTS,
  ...SPRIG_ENCODINGS,
  ...SPRIG_LISTS,
  ...SPRIG_NUMBERS,
  ...SPRIG_PATHS,
  ...SPRIG_RANDOM,
  ...SPRIG_REGEXES,
  ...SPRIG_STRINGS,
  ...SPRIG_VALUES,
};

/** In Go the `must` form returns the error that the plain one panics with. To an expression both are a failure. */
const WITH_MUST_FORM = new Set(
  `append chunk compact first has initial last prepend push rest reverse slice uniq without deepCopy merge mergeOverwrite
  dateModify toDate toJson toPrettyJson toRawJson regexFind regexFindAll regexMatch regexReplaceAll
  regexReplaceAllLiteral regexSplit`.split(/\s+/),
);

function sprigNamesOf(name: string): string[] {
  const mustForm = `sprig.must${name.charAt(0).toUpperCase()}${name.slice(1)}`;
  return WITH_MUST_FORM.has(name) ? [`sprig.${name}`, mustForm] : [`sprig.${name}`];
}

export const FUNCTIONS: ReadonlyMap<string, Callable> = new Map([
  ...Object.entries(BUILT_INS),
  ...Object.entries(SPRIG).flatMap(([name, callable]) => sprigNamesOf(name).map((each) => [each, callable] as const)),
]);

const METHODS = [
  [Instant, new Map(Object.entries(TIME_METHODS))],
  [Duration, new Map(Object.entries(DURATION_METHODS))],
  [Zone, new Map(Object.entries(ZONE_METHODS))],
] as const;

export function takesPredicate(name: string, position: number): boolean {
  return FUNCTIONS.get(name)?.parameters[position]?.isPredicate ?? false;
}

export function describeUnknownCall({ functions, methods }: Program): string | undefined {
  for (const name of functions) {
    if (FUNCTIONS.has(name)) continue;
    if (name.startsWith("sprig.")) return `the function ${name} is not supported`;
    return `unknown function ${name}${FUNCTIONS.has(`sprig.${name}`) ? `; did you mean sprig.${name}?` : ""}`;
  }
  for (const name of methods) if (!METHODS.some(([, known]) => known.has(name))) return `unknown method ${name}`;
  return undefined;
}

export function callFunction(name: string, args: readonly Argument[], context: Context): Value {
  const callable = FUNCTIONS.get(name);
  if (!callable) throw new ExpressionError(`unknown function ${name}`);
  return call(name, callable, [], args, context);
}

/** A method takes its receiver as the first argument. */
export function callMethod(receiver: Value, name: string, args: readonly Value[], context: Context): Value {
  const callable = METHODS.find(([type]) => receiver instanceof type)?.[1].get(name);
  if (!callable) throw new ExpressionError(`${typeName(receiver)} has no method ${name}`);
  return call(name, callable, [receiver], args, context);
}

function call(
  name: string,
  callable: Callable,
  implied: readonly Value[],
  written: readonly Argument[],
  context: Context,
): Value {
  const [least, most] = [callable.leastArguments - implied.length, callable.mostArguments - implied.length];
  if (written.length < least || written.length > most) {
    const allowed = least === most ? least : most === Infinity ? `at least ${least}` : `${least} to ${most}`;
    throw new ExpressionError(`${name}(): expected ${allowed} argument(s) but got ${written.length}`);
  }
  context.budget.spend(STEPS_PER_CALL);
  try {
    const result = callable.call([...implied, ...written], context);
    if (isMap(result)) context.budget.spend(STEPS_PER_MAP);
    // Lists and maps that are larger than their sources are paid for before they are built.
    return typeof result === "string" ? paidFor(result, context.budget) : result;
  } catch (error) {
    throw error instanceof ArgumentError ? new ExpressionError(`${name}(): ${error.message}`) : error;
  }
}
