// How functions declare their parameters. Reading an argument checks its type and pays for one pass over it.
import { ExpressionError } from "../errors.ts";
import { type Budget, STEPS_PER_ENTRY } from "../limits.ts";
import type { Scope } from "../scope.ts";
import { isList, isMap, isNumber, typeName, type Value, type ValueList, type ValueMap } from "../value.ts";

export interface Context {
  readonly scope: Scope;
  readonly budget: Budget;
}

export type Predicate = (element: Value, index: number, accumulator?: Value) => Value;
export type Argument = Value | Predicate;

export interface Parameter<T> {
  readonly count: "one" | "optional" | "rest";
  readonly isPredicate: boolean;
  read(args: readonly Argument[], index: number, context: Context): T;
}

export interface Callable {
  readonly parameters: readonly Parameter<unknown>[];
  readonly leastArguments: number;
  readonly mostArguments: number;
  call(args: readonly Argument[], context: Context): Value;
}

export type Library = Readonly<Record<string, Callable>>;

/** A call that does not fit the function. The caller adds the function's name. */
export class ArgumentError extends ExpressionError {}

/** `convert` gives `undefined` for a value that will not do. */
export function parameter<T>(
  expected: string,
  convert: (value: Value, context: Context) => T | undefined,
): Parameter<T> {
  return {
    count: "one",
    isPredicate: false,
    read(args, index, context) {
      const arg = args[index] ?? null;
      const value = typeof arg === "function" ? null : arg;
      const converted = convert(value, context);
      if (converted !== undefined) return converted;
      throw new ArgumentError(`expected ${expected} but got ${typeName(value)}`);
    },
  };
}

export function paidFor<T extends Value>(value: T, budget: Budget): T {
  if (typeof value === "string") budget.spendOnText(value.length);
  if (isList(value)) budget.spend(value.length);
  if (isMap(value)) {
    budget.spend(value.size * STEPS_PER_ENTRY);
    for (const key of value.keys()) budget.spendOnKey(key);
  }
  return value;
}

export const anything = parameter<Value>("a value", (value) => value);
export const bool = parameter("a bool", (value) => (typeof value === "boolean" ? value : undefined));
export const numeric = parameter("a number", (value) => (isNumber(value) ? value : undefined));
export const float = parameter("a number", (value) => (isNumber(value) ? Number(value) : undefined));
export const int = parameter("an int", (value) => {
  if (typeof value === "number" && Number.isSafeInteger(value)) return BigInt(value);
  return typeof value === "bigint" ? value : undefined;
});
/** An int that is used as a size or a position. */
export const count = parameter("an int", (value) =>
  typeof value === "bigint" || Number.isInteger(value) ? Number(value) : undefined,
);
export const text = parameter<string>("a string", (value, { budget }) =>
  typeof value === "string" ? paidFor(value, budget) : undefined,
);
/** For a function that does more to each character than to copy or compare it. */
export function textAt(stepsPerCharacter: number, stepsPerCall = 0): Parameter<string> {
  return parameter("a string", (value, { budget }) => {
    if (typeof value !== "string") return undefined;
    budget.spend(stepsPerCall + value.length * stepsPerCharacter);
    return value;
  });
}
export const mapKey = parameter<string>("a string", (value, { budget }) => {
  if (typeof value !== "string") return undefined;
  budget.spendOnKey(value);
  return value;
});
export const list = parameter<ValueList>("an array", (value, { budget }) =>
  isList(value) ? paidFor(value, budget) : undefined,
);
export const map = parameter<ValueMap>("a map", (value, { budget }) =>
  isMap(value) ? paidFor(value, budget) : undefined,
);
/** For functions that look at one element, which a loop may call often on the same long list. */
export const unreadList = parameter("an array", (value) => (isList(value) ? value : undefined));
export const unreadMap = parameter("a map", (value) => (isMap(value) ? value : undefined));

export const predicate: Parameter<Predicate> = {
  count: "one",
  isPredicate: true,
  read(args, index) {
    const arg = args[index];
    if (typeof arg !== "function") throw new ArgumentError("expected a predicate");
    return arg;
  },
};

export function optional<T>(inner: Parameter<T>): Parameter<T | undefined> {
  return {
    ...inner,
    count: "optional",
    read: (args, index, context) => (index < args.length ? inner.read(args, index, context) : undefined),
  };
}

export function rest<T>(inner: Parameter<T>): Parameter<T[]> {
  return {
    ...inner,
    count: "rest",
    read: (args, index, context) => args.slice(index).map((_, offset) => inner.read(args, index + offset, context)),
  };
}

/** Reads each element of a list as `inner`. */
export function listOf<T>(inner: Parameter<T>): Parameter<T[]> {
  return parameter("an array", (value, context) =>
    isList(value) ? rest(inner).read(paidFor(value, context.budget), 0, context) : undefined,
  );
}

/** `body` receives the arguments as its parameters read them, and then the context. */
export function define<const Types extends readonly unknown[]>(
  parameters: { readonly [Index in keyof Types]: Parameter<Types[Index]> },
  body: NoInfer<(...args: [...Types, Context]) => Value>,
): Callable {
  const declared: readonly Parameter<unknown>[] = parameters;
  return {
    parameters: declared,
    leastArguments: declared.filter(({ count }) => count === "one").length,
    mostArguments: declared.at(-1)?.count === "rest" ? Infinity : declared.length,
    call(args, context) {
      const values = declared.map((declaration, index) => declaration.read(args, index, context));
      values.push(context);
      return body(...(values as unknown as [...Types, Context]));
    },
  };
}
