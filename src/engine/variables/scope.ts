import type { Scope } from "../../expression/scope.ts";
import type { Value } from "../../expression/value.ts";

/** A function is called only when its variable is read. */
export type Variables = Map<string, Value | (() => Value | undefined)>;

/** A source of variables, which may be far too many to list. */
export type Layer = Pick<Scope, "get" | "namesUnder">;

export function layerOf(variables: Variables): Layer {
  return { get: (name) => valueIn(variables, name), namesUnder: (prefix) => namesIn(variables, prefix) };
}

/** A scope in which `inner` hides the same names of `outer`. */
export function extendScope(outer: Scope, inner: Layer | Variables): Scope {
  return new InnerScope(outer, inner);
}

/** A class, because each step under way holds five of these, and closures would take ten times the memory. */
class InnerScope implements Scope {
  readonly allowance: Scope["allowance"];
  readonly #outer: Scope;
  readonly #own: Layer | Variables;

  constructor(outer: Scope, own: Layer | Variables) {
    this.allowance = outer.allowance;
    this.#outer = outer;
    this.#own = own;
  }

  get(name: string): Value | undefined {
    const value = this.#own instanceof Map ? valueIn(this.#own, name) : this.#own.get(name);
    return value === undefined ? this.#outer.get(name) : value;
  }

  *namesUnder(prefix: string): Iterable<string> {
    yield* this.#own instanceof Map ? namesIn(this.#own, prefix) : this.#own.namesUnder(prefix);
    yield* this.#outer.namesUnder(prefix);
  }

  now(): number {
    return this.#outer.now();
  }

  random(): number {
    return this.#outer.random();
  }
}

function valueIn(variables: Variables, name: string): Value | undefined {
  const entry = variables.get(name);
  return typeof entry === "function" ? entry() : entry;
}

function* namesIn(variables: Variables, prefix: string): Iterable<string> {
  for (const name of variables.keys()) if (name.startsWith(`${prefix}.`)) yield name;
}
