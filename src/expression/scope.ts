import { ExpressionError } from "./errors.ts";
import type { Allowance, Budget } from "./limits.ts";
import type { Text } from "./text.ts";
import type { Value } from "./value.ts";

/** All that a tag or an expression can see. Names are flat, as in `steps.a.outputs.result`. */
export interface Scope {
  /** `null` is an absent value, such as a skipped step's output; `undefined` is an unknown name. */
  get(name: string): Value | undefined;
  /** Like `get`, but gives a variable that an author wrote as a draft. Any other is data. */
  find?(name: string): Value | Draft | undefined;
  /** The full names that start with `prefix` and a dot. Callers may stop after the first. */
  namesUnder(prefix: string): Iterable<string>;
  /** Milliseconds since the epoch. */
  now(): number;
  /** A number in [0, 1). */
  random(): number;
  /** Shared with whatever else the same run evaluates. */
  readonly allowance?: Allowance | undefined;
  /** Set for a handler, which must run although outputs that it reads have no value. */
  readonly standIn?: ((name: string) => StandIn | undefined) | undefined;
  /** Told when a handler goes on without an output that is withheld. */
  onWithheld?(error: WithheldError): void;
}

/** What takes the place of an output that has no value: nothing, or the tag that reads it. */
export type StandIn = "empty" | "tag";

/**
 * Says of an unknown name that it is an error, or nil where an expression has `guarded` it, as with `??`. A tag that reads
 * any other is left as written.
 */
export type IsRequired = (name: string, reading: "simple" | "expression" | "guarded") => boolean;

/** Replaces the tags that the author of a text wrote. */
export type Expand = (text: Text, isRequired?: IsRequired) => Text;

/** A variable that may hold tags, which are replaced in the scope of whoever reads it. */
export class Draft {
  readonly content: Text | ((expand: Expand, budget: Budget) => Text);

  constructor(content: Draft["content"]) {
    this.content = content;
  }
}

/** Thrown on reading a value that exists, and cannot be had whole. */
export class WithheldError extends ExpressionError {}

/** Variables are built from each other. */
export class CycleError extends ExpressionError {}
