import type { Scope } from "../../expression/scope.ts";
import type { Value } from "../../expression/value.ts";

/** A function is called only when its variable is read. */
export type Variables = Map<string, Value | (() => Value | undefined)>;

/** A source of variables, which may be far too many to list. */
export type Layer = Pick<Scope, "get" | "namesUnder">;

export function layerOf(variables: Variables): Layer {
  return {
    get(name) {
      const entry = variables.get(name);
      return typeof entry === "function" ? entry() : entry;
    },
    *namesUnder(prefix) {
      for (const name of variables.keys()) if (name.startsWith(`${prefix}.`)) yield name;
    },
  };
}

/** A scope in which `inner` hides the same names of `outer`. */
export function extendScope(outer: Scope, inner: Layer | Variables): Scope {
  const layer = inner instanceof Map ? layerOf(inner) : inner;
  return {
    get(name) {
      const value = layer.get(name);
      return value === undefined ? outer.get(name) : value;
    },
    *namesUnder(prefix) {
      yield* layer.namesUnder(prefix);
      yield* outer.namesUnder(prefix);
    },
    now: () => outer.now(),
    random: () => outer.random(),
    allowance: outer.allowance,
  };
}
