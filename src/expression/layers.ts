import { Draft, type Scope, type WithheldError } from "./scope.ts";
import { Resolver } from "./tags.ts";
import type { Value } from "./value.ts";

/** A function is called only when its variable is read. Whatever is not a draft is data. */
export type Variables = Map<string, Value | Draft | (() => Value | undefined)>;

/** A source of variables, which may be far too many to list. */
export type Layer = Pick<Scope, "get" | "namesUnder">;

/** A draft has no meaning outside a scope, and is left out. */
export function layerOf(variables: Variables): Layer {
  const get = (name: string): Value | undefined => {
    const found = valueIn(variables, name);
    return found instanceof Draft ? undefined : found;
  };
  return { get, namesUnder: (prefix) => namesIn(variables, prefix) };
}

/** A scope in which `inner` hides the same names of `outer`. */
export function extendScope(outer: Scope, inner: Layer | Variables, standIn?: Scope["standIn"]): Scope {
  return new InnerScope(outer, inner, standIn ? (name) => standIn(name) ?? outer.standIn?.(name) : outer.standIn);
}

/** A handler's scope in which an output that has no value is an error, as it is anywhere else. */
export function withoutStandIns(scope: Scope): Scope {
  return scope.standIn ? new InnerScope(scope, new Map(), undefined) : scope;
}

export function watchingWithheld(scope: Scope, onWithheld: (error: WithheldError) => void): Scope {
  return Object.assign(new InnerScope(scope, new Map(), scope.standIn), { onWithheld });
}

/** A class, because each step under way holds five of these, and closures would take ten times the memory. */
class InnerScope implements Scope {
  readonly allowance: Scope["allowance"];
  readonly standIn: Scope["standIn"];
  readonly #outer: Scope;
  readonly #own: Layer | Variables;

  constructor(outer: Scope, own: Layer | Variables, standIn: Scope["standIn"]) {
    this.standIn = standIn;
    this.allowance = outer.allowance;
    this.#outer = outer;
    this.#own = own;
  }

  get(name: string): Value | undefined {
    const found = this.find(name);
    return found instanceof Draft ? new Resolver(this).read(name)?.value : found;
  }

  find(name: string): Value | Draft | undefined {
    const found = this.#own instanceof Map ? valueIn(this.#own, name) : this.#own.get(name);
    if (found !== undefined) return found;
    return this.#outer.find ? this.#outer.find(name) : this.#outer.get(name);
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

  onWithheld(error: WithheldError): void {
    this.#outer.onWithheld?.(error);
  }
}

function valueIn(variables: Variables, name: string): Value | Draft | undefined {
  const entry = variables.get(name);
  return typeof entry === "function" ? entry() : entry;
}

function* namesIn(variables: Variables, prefix: string): Iterable<string> {
  for (const name of variables.keys()) if (name.startsWith(`${prefix}.`)) yield name;
}
