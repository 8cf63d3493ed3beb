import type { Allowance } from "./allowance.ts";
import type { Value } from "./value.ts";

/** All that a tag or an expression can see. Names are flat, as in `steps.a.outputs.result`. */
export interface Scope {
  /** `null` is an absent value, such as a skipped step's output; `undefined` is an unknown name. */
  get(name: string): Value | undefined;
  /** The full names that start with `prefix` and a dot. Callers may stop after the first. */
  namesUnder(prefix: string): Iterable<string>;
  /** Milliseconds since the epoch. */
  now(): number;
  /** A number in [0, 1). */
  random(): number;
  /** Shared with whatever else the same run evaluates. */
  readonly allowance?: Allowance | undefined;
}
