// What an explanation is made from, and of. The backends gather the facts; nothing in this folder does I/O.
import type { Commands, Facts } from "../../model/run/facts.ts";
import type { NodeStatus, StoredRun } from "../../model/run/stored-run.ts";
import type { Explanation } from "../run-reader.ts";
import type { Outline } from "../steps/outline.ts";

export interface Lookup {
  readonly run: StoredRun;
  readonly outline: Outline;
  readonly facts: Facts;
  readonly commands: Commands;
}

export type Next = Explanation["next"];

export interface Answer {
  readonly sentences: readonly string[];
  readonly next: Next;
  readonly node?: NodeStatus | undefined;
  /** Set if the end of this node's log belongs to the answer. */
  readonly logOf?: NodeStatus | undefined;
}
